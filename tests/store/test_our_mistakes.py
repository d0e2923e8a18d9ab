"""A programming error fails at once, on both databases."""

import asyncio
import sqlite3

import psycopg
import pytest
from pydantic import ValidationError

from bot.store import Call
from tests.store.test_store import a_call
from tools.errors import SetupError


async def test_only_move_changes_a_calls_state(store):
    call = await a_call(store)
    with pytest.raises(ValidationError, match="frozen"):
        call.state = "approved"
    async with store.transaction() as tx:
        with pytest.raises(TypeError, match="only `move`"):
            await tx.calls.update(call, state="approved")
        with pytest.raises(ValueError, match="begins as pending"):
            await tx.calls.add(Call(**dict(call) | {"id": "other", "state": "approved"}))
        assert [row.state for row in (call, *await tx.calls.page(0))] == ["pending"] * 2


@pytest.mark.parametrize(
    "sql",
    [
        "SELEC 1",
        "SELECT no_such_column FROM calls",
        "SELECT 1 FROM no_such_table",
        "INSERT INTO calls SELECT * FROM calls",
    ],
)
async def test_a_mistake_in_sql_is_not_retried_as_if_the_disk_were_full(store, sql):
    call, tries = await a_call(store), []

    async def work(tx):
        tries.append(sql)
        await tx.calls.update(call, result="half done")
        await store.database.run(sql)

    with pytest.raises((sqlite3.Error, psycopg.Error, SetupError)):  # the last for a table
        async with asyncio.timeout(10):
            await store.retry_until_stored(work)
    async with store.transaction() as tx:
        assert (len(tries), (await tx.calls.get(call.id)).result) == (1, "")
