"""Statements that wait for a later trip never show anything but what the database holds."""

import asyncio
import contextlib
import random
import sqlite3
from unittest import mock

import pytest

from bot.store import Chat
from tests.store.test_erasing import opened


async def read(tx):
    return (await tx.conversations.find(Chat(1))).steps, await tx.state.get("steps") or 0


async def test_reads_follow_writes_rollbacks_and_another_connection(store, open_store):
    chance, kept = random.Random(0), [0]

    async def add_one(through, fails):
        with contextlib.suppress(KeyError):
            async with through.transaction() as tx:
                steps, copy = await read(tx)
                assert steps == copy
                await tx.conversations.update(await tx.conversations.find(Chat(1)), steps=steps + 1)
                await tx.state.set("steps", steps + 1)
                if chance.random() < 0.5:
                    assert await read(tx) == (steps + 1, steps + 1)
                if fails:
                    raise KeyError
            kept[0] += 1

    async with open_store() as other:
        for _ in range(40):
            together = range(chance.randint(1, 4))
            through = chance.choice([store, store, other])
            await asyncio.gather(*(add_one(through, chance.random() < 0.3) for _ in together))
            assert await store.retry_until_stored(read) == (kept[0], kept[0])


async def test_reads_asked_together_share_a_trip_and_each_sees_only_earlier_writes(store):
    with mock.patch.object(store.database, "run_all", wraps=store.database.run_all) as trips:
        async with store.transaction() as tx:
            before = tx.state.get("n")
            await tx.state.set("n", 1)
            between = tx.state.get("n")
            await tx.state.set("n", 2)
            assert (await tx.state.get("n"), await between, await before) == (2, 1, None)
            assert trips.call_count == 1


async def test_a_read_whose_trip_failed_gives_no_answer(store):
    with pytest.raises(RuntimeError, match="has failed or ended"):
        async with store.transaction() as tx:
            lost = tx.state.get("n")
            with pytest.raises(Exception, match="no_such_column"):
                await tx.session.run("SELECT no_such_column FROM people")
            await lost


async def test_a_mistake_in_a_write_that_waited_is_its_own_transactions_alone(store):
    async def write(key, is_wrong):
        async with store.transaction() as tx:
            await tx.state.set(key, 1)
            if is_wrong:
                await tx.session.run("UPDATE people SET no_such_column = 1")

    outcomes = await asyncio.gather(
        write("k:a", False), write("k:b", True), write("k:c", False), return_exceptions=True
    )
    assert [bool(outcome) for outcome in outcomes] == [False, True, False]
    with pytest.raises(Exception, match="no_such_column"):
        await write("k:d", True)
    assert await store.retry_until_stored(lambda tx: tx.state.under("k:")) == {"a": 1, "c": 1}


async def test_a_long_read_takes_no_turn_and_cannot_write(store):
    await store.retry_until_stored(lambda tx: tx.state.set("n", 1))
    async with store.transaction() as tx, store.reading() as beside:
        await tx.state.set("n", 2)
        assert (await tx.state.get("n"), await beside.state.get("n")) == (2, 1)
        with pytest.raises(Exception, match=r"read-?only"):
            await beside.state.set("n", 3)


async def test_a_transaction_is_on_the_disk_when_its_block_ends(tmp_path):
    async with opened(path := tmp_path / "signoff.db") as alone:
        await alone.retry_until_stored(lambda tx: tx.state.set("n", 1))
        with contextlib.closing(sqlite3.connect(path)) as other:
            assert other.execute("SELECT value FROM state WHERE key = 'n'").fetchall() == [("1",)]
