"""One contract for both databases."""

import asyncio
import contextlib
import sqlite3
import time
from datetime import date
from unittest import mock

import pytest

from bot.runtime.erasing import finish_erasures
from bot.store import (
    Call,
    Card,
    Chat,
    DeferredCommand,
    Entry,
    Grant,
    Incoming,
    Memory,
    Outgoing,
    Spending,
    Store,
    StoreError,
    Task,
    chain,
)
from bot.store.backup import back_up, copy_rows
from bot.store.migrate import MIGRATIONS, migrate, tables
from bot.store.sqlite import Sqlite
from bot.store.tables.cards import Question
from bot.store.tables.tasks import SentReminder
from tests.store.test_erasing import erase_before
from tools.errors import SetupError

HERE, THERE = Chat(-5, 7), Chat(9)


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


async def signal_and_follow(store, failure=None):
    """Write and signal. Return how that ended, and then what each follower came to read."""
    following = []

    async def read():
        async with store.transaction() as tx:
            seen = await tx.state.get("n")
            await tx.state.set("followed", True)
        return seen

    async def write():
        async with store.transaction() as tx:
            await tx.state.set("n", 1)
            tx.signal("work", HERE)
            if failure:
                raise failure

    def follow(_):
        following.append(asyncio.create_task(read()))
        return True

    store.before_commit("work", follow)
    written = await asyncio.gather(write(), return_exceptions=True)
    return written + await asyncio.gather(*following, return_exceptions=True)


async def test_a_follower_sees_the_rows_and_shares_their_commit(store):
    with mock.patch.object(store.database, "commit", wraps=store.database.commit) as commits:
        assert await signal_and_follow(store) == [None, 1]
    assert commits.call_count == 1


async def test_a_follower_never_gets_to_act_on_rows_whose_commit_is_lost(store):
    with mock.patch.object(store.database, "commit", side_effect=StoreError("the disk is full")):
        assert [type(each) for each in await signal_and_follow(store)] == [StoreError, StoreError]
    async with store.transaction() as tx:
        assert (await tx.state.get("n"), await tx.state.get("followed")) == (None, None)


async def test_a_transaction_that_fails_calls_no_follower(store):
    assert await signal_and_follow(store, failure := KeyError()) == [failure]


@pytest.mark.parametrize("text", ["'); DROP TABLE people; --", "50% ? $1 %s {x}", "Ёж 🦔"])
async def test_text_stays_text(store, text):
    async with store.transaction() as tx:
        await tx.people.meet(1, text, "en")
        assert (await tx.people.find(1)).name == text


async def test_a_database_from_a_newer_version_is_refused(store, open_store):
    await store.database.run("INSERT INTO migrations VALUES (999)")
    with pytest.raises(SetupError, match="format 999, from a newer Signoff"):
        await open_store().__aenter__()


async def a_row_in_every_table(store):
    call = await a_call(store)
    async with store.transaction() as tx:
        await tx.inbox.first_sight(2**40)
        await tx.people.meet(2**40, "Ёж", "ru")
        await tx.conversations.find(HERE)
        await tx.inbox.add(Incoming(chat=HERE, sender=1, text="waits"))
        await tx.history.add(Entry(chat=HERE, role="user", text="Купил ёлку и книги"))
        await tx.cards.add(Card(call=call.id, chat=HERE, reader=1))
        await tx.outbox.add(Outgoing(chat=HERE, kind="file", text="a", content=b"\0\xff"))
        await tx.deferred.add(DeferredCommand(chat=HERE, person=1, kind="undo", words=["a"]))
        await tx.questions.add(Question(call=call.id, card="c", asker=1, chat=HERE))
        await tx.erasure.of_all_before(0)
        await tx.tokens.make("ci")
        await tx.links.add(HERE, 1, ["https://example.com"] * 2)
        await tx.addresses.add(HERE, 2**40, "typed", ["a", "b"])
        await tx.memories.add(Memory(chat=HERE, author=1, text="tea"))
        await tx.tasks.add(Task(chat=HERE, owner=1, text="go", acts=True, due_at=1e9 + 0.25))
        await tx.sent_reminders.add(
            SentReminder(chat=HERE, owner=2**40, text="go", shown="⏰ go", rang_at=1e9)
        )
        given = {"tool": "pay", "rule": "r", "times_exposed": 0, "given_by": 1, "expires_at": 4e9}
        await tx.grants.add(Grant(chat=HERE, requester=2**40, **given))
        used = {"day": "2030-01-01", "model": "m", "input_tokens": 2**31, "output_tokens": 1}
        for _ in range(2):
            await tx.usage.add(Spending(person=1, chat=HERE, **used))
    return call


async def test_a_sent_reminder_is_news_once_and_goes_when_it_is_old(store):
    await a_row_in_every_table(store)
    async with store.transaction() as tx:
        assert not await tx.sent_reminders.take_news(
            HERE, 1, 0
        ) and await tx.sent_reminders.has_news(HERE, 0)
        assert [
            reminder.text for reminder in await tx.sent_reminders.take_news(HERE, 2**40, 0)
        ] == ["go"]
        assert not await tx.sent_reminders.has_news(
            HERE, 0
        ) and not await tx.sent_reminders.forget_before(1e9)
        assert await tx.sent_reminders.forget_before(2e9) and not await tx.sent_reminders.before(
            HERE, 2e9, 1
        )


async def test_every_table_answers_its_questions(store):
    call = await a_row_in_every_table(store)
    async with store.transaction() as tx:
        await tx.calls.update(call, asked_at=5, remind_at=7, expires_at=9, started_at=3)
        assert not await tx.inbox.first_sight(2**40) and await tx.inbox.chats() == {HERE}
        assert await tx.calls.waiting() == await tx.calls.overdue(9) == [call]
        assert await tx.calls.next_deadline() == 7 and await tx.calls.to_remind(6) == []
        assert await tx.calls.started_since(call.model_copy(update={"id": "other"}), 2) == 1
        assert len(await tx.cards.open_in(HERE, 5)) == len(await tx.grants.live()) == 1
        assert await tx.grants.rules_for(call) == {"r"}
        assert await tx.links.holds(HERE, 1, "https://example.com/")
        assert (await tx.outbox.get((await tx.outbox.queued(HERE))[1].id)).content == b"\0\xff"
        assert await tx.tasks.next_deadline() == 1e9 + 0.25
        assert await tx.usage.tokens_of(1, date(2030, 1, 1)) == 2**32 + 2
        assert (await tx.figures.all())["calls"] == [{"state": "pending", "value": 1}]
        assert len(await tx.audit.newest(5, chat="-5", person=2**40, tool="pay")) == 1


async def test_an_address_is_kept_from_when_it_was_last_seen(store):
    async with store.transaction() as tx:
        await tx.addresses.add(HERE, 2**40, "typed", ["old", "again"])
    await store.database.run("UPDATE addresses SET seen_at = 1")
    async with store.transaction() as tx:
        for origin in ("typed", "approved"):
            await tx.addresses.add(HERE, 2**40, origin, ["again"])
    await erase_before(store, 2)
    async with store.transaction() as tx:
        known = await tx.addresses.origins(2**40, ["old", "again"])
        assert known == {"again": ("approved", "typed")}


@pytest.mark.parametrize("stem, hits", [("елк", 1), ("купил", 1), ("example", 1), ("пил", 0)])
async def test_search_matches_the_beginnings_of_words_in_one_chat(store, stem, hits):
    async with store.transaction() as tx:
        for chat in (HERE, THERE):
            await tx.history.add(
                Entry(chat=chat, role="user", text="Купил Ёлку на www.example.com")
            )
        assert len(await tx.history.search(HERE, [stem, "nothing"], 99, 9)) == hits


async def test_erasing_leaves_the_audit_chain_whole(store):
    call = await a_row_in_every_table(store)
    async with store.transaction() as tx:
        await tx.calls.move(call, "rejected", report="done")
        await tx.history.add(Entry(chat=THERE, role="user", text="old"))
    async with store.transaction() as tx:
        await tx.erasure.of_chat(HERE, 1)
    await finish_erasures(store)
    async with store.reading() as tx:
        assert await tx.history.search(HERE, ["книг"], 99, 9) == []
    await erase_before(store, time.time() + 1)
    async with store.transaction() as tx:
        assert await tx.history.page(THERE, 0) == [] == await tx.cards.of(call.id)
    assert not (await chain.verify(store)).problem


async def test_two_connections_take_turns(store, open_store):
    async def count(store):
        for _ in range(30):
            async with store.transaction() as tx:
                await tx.state.set("n", (await tx.state.get("n") or 0) + 1)
                tx.audit.add("paused", 1)

    async with open_store() as other:
        await asyncio.gather(count(store), count(other))
    assert await store.retry_until_stored(lambda tx: tx.state.get("n")) == 60
    assert (await chain.verify(store)).events == 60


async def test_a_backup_copied_back_has_every_row_and_reuses_no_id(store, tmp_path):
    await a_row_in_every_table(store)
    async with store.transaction() as tx:
        await tx.history.remove(
            gone := await tx.history.add(Entry(chat=HERE, role="user", text="x"))
        )
    await back_up(store.database, tmp_path / "copy.db")
    async with (
        contextlib.aclosing(await Sqlite.open(tmp_path / "copy.db")) as copy,
        contextlib.aclosing(Store(await Sqlite.open(tmp_path / "again.db"))) as again,
    ):
        await copy_rows(copy, again.database)
        await again.database.run("DELETE FROM state WHERE key = ?", ["backup_made_at"])
        for table in tables(len(MIGRATIONS)):
            sql = f"SELECT * FROM {table} ORDER BY 1"
            assert await again.database.run(sql) == await store.database.run(sql) != []
        async with again.transaction() as tx:
            assert (await tx.history.add(gone.model_copy())).id > gone.id
            assert len(await tx.history.search(HERE, ["книг"], 99, 9)) == 1
        with pytest.raises(SetupError, match="in use"):
            await copy_rows(copy, store.database)


async def test_an_older_format_is_backed_up_and_then_migrated(connect, open_store, tmp_path):
    async with contextlib.aclosing(await connect()) as old:
        await migrate(old, up_to=1)
        await old.run("INSERT INTO people VALUES (1, 'Ann', 'en', '')")
    async with open_store() as store, store.transaction() as tx:
        assert (await tx.people.find(1)).name == "Ann" and await tx.tasks.of(1) == []
    with contextlib.closing(sqlite3.connect(tmp_path / "signoff.format-1.db")) as copy:
        assert copy.execute("SELECT version, name FROM migrations, people").fetchall() == [
            (1, "Ann")
        ]
