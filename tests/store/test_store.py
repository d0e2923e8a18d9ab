import asyncio
import contextlib

import pytest

from bot.store import Call, Chat, Store
from bot.store.sqlite import Sqlite
from tools.errors import SetupError


@pytest.fixture
def connect(tmp_path):
    return lambda: Sqlite.open(tmp_path / "data" / "signoff.db")


@pytest.fixture
async def store(connect):
    async with contextlib.aclosing(await Store.open(await connect())) as store:
        yield store


async def a_call(store):
    call = Call(chat=Chat(-5, 7), turn="t", tool="pay", arguments="{}", requester=2**40)
    async with store.transaction() as tx:
        await tx.calls.add(call)
    return call


async def test_a_row_comes_back_as_it_went_in(store):
    call = await a_call(store)
    async with store.transaction() as tx:
        assert await tx.calls.get(call.id) == call


async def test_of_two_moves_from_one_state_only_the_first_is_made(store):
    call = await a_call(store)
    stale = call.model_copy()
    async with store.transaction() as tx:
        await tx.calls.move(call, "rejected")
    with pytest.raises(ValueError, match="no longer pending"):
        async with store.transaction() as tx:
            await tx.calls.move(stale, "approved")


async def test_a_call_cannot_run_without_being_approved(store):
    call = await a_call(store)
    with pytest.raises(ValueError, match="cannot go from pending to running"):
        async with store.transaction() as tx:
            await tx.calls.move(call, "running")


async def test_a_failure_undoes_only_its_own_part_of_a_shared_commit(store):
    signalled = []
    store.on("work", signalled.append)

    async def write(number):
        async with store.transaction() as tx:
            await tx.state.set(f"n:{number}", number)
            tx.signal("work", Chat(number))
            if number % 3 == 0:
                raise KeyError(number)

    await asyncio.gather(*map(write, range(7)), return_exceptions=True)
    async with store.transaction() as tx:
        assert sorted((await tx.state.under("n:")).values()) == [1, 2, 4, 5]
    assert sorted(chat.id for chat in signalled) == [1, 2, 4, 5]


@pytest.mark.parametrize("text", ["'); DROP TABLE people; --", "50% ? $1 %s {x}", "Ёж 🦔"])
async def test_text_stays_text(store, text):
    async with store.transaction() as tx:
        await tx.people.meet(1, text, "en")
        assert (await tx.people.find(1)).name == text


async def test_a_database_from_a_newer_version_is_refused(store, connect):
    await store.database.run("INSERT INTO migrations VALUES (999)")
    with pytest.raises(SetupError, match="format 999, from a newer Signoff"):
        await Store.open(await connect())
