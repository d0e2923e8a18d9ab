"""Transactions: one at a time, with those that queue together sharing a commit."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

from bot.store.backup import back_up
from bot.store.database import (
    Chat,
    DamageAlarm,
    Database,
    DatabaseDamaged,
    Signal,
    Statement,
    StoreError,
    Topic,
)
from bot.store.migrate import migrate
from bot.store.session import Session
from bot.store.tables.audit import Audit, Event
from bot.store.tables.call import Call
from bot.store.tables.calls import Calls
from bot.store.tables.cards import Cards, Questions
from bot.store.tables.chats import Conversations, History, Memories
from bot.store.tables.erasure import Erasure
from bot.store.tables.facts import Facts, State
from bot.store.tables.figures import Figures
from bot.store.tables.grants import Grants
from bot.store.tables.inbox import DeferredCommands, Inbox
from bot.store.tables.known import Addresses, Links
from bot.store.tables.outbox import Outbox
from bot.store.tables.people import People
from bot.store.tables.tasks import SentReminders, Tasks
from bot.store.tables.tokens import Tokens
from bot.store.tables.usage import Usage

log = logging.getLogger(__name__)
T = TypeVar("T")
Numbered = TypeVar("Numbered", Call, Event)
Follower = Callable[[Chat], bool]  # says whether it has started a task
RETRY_SECONDS = 1
MOST_READERS = 8


class Transaction:
    """Every table, for the length of one transaction. It holds short SQL and nothing else."""

    def __init__(self, session: Session) -> None:
        self.session, self.signal = session, session.signal
        self.state = State(session)
        self.facts = Facts(self.state)
        self.audit = Audit(session, self.facts)
        self.deferred = DeferredCommands(session)
        self.people = People(session)
        self.conversations = Conversations(session)
        self.inbox = Inbox(session)
        self.history = History(session)
        self.memories = Memories(session)
        self.tasks = Tasks(session)
        self.sent_reminders = SentReminders(session)
        self.usage = Usage(session)
        self.erasure = Erasure(session, self.audit)
        self.figures = Figures(session)
        self.grants = Grants(session)
        self.tokens = Tokens(session, self.audit)
        self.addresses = Addresses(session)
        self.links = Links(session)
        self.questions = Questions(session)
        self.outbox = Outbox(session)
        self.cards = Cards(session, self.outbox)
        self.calls = Calls(session, self.audit, self.cards)


Writes = Callable[[Transaction], Awaitable[None]]  # what to record, once slow work is done
TakeOver = Callable[[], Awaitable[None]]  # slow work on what was read. It begins no transaction


@dataclass
class Batch:
    """The transactions that one COMMIT will make durable."""

    commit: asyncio.Task[None] = field(init=False)
    signals: set[Signal] = field(default_factory=set)
    lost: bool = False
    members: int = 0  # beyond the first

    def next_savepoint(self) -> str:
        """Name a new member's savepoint, so that its rollback can never take back another's."""
        self.members += 1
        return f"member_{self.members}"


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        # Runs whenever another process could have written since this one last did.
        self.catch_up: Callable[[Transaction], Awaitable[TakeOver | None]] | None = None
        self.damage = DamageAlarm()
        self.last_signal_at = time.monotonic()  # when there was last something to do
        self._lock = asyncio.Lock()
        self._queueing = 0  # transactions that wait for the lock
        self._batch: Batch | None = None
        self._readers = asyncio.Semaphore(MOST_READERS)
        self._listeners: dict[Topic, list[Callable[[Chat], None]]] = defaultdict(list)
        self._followers: dict[Topic, list[Follower]] = defaultdict(list)

    @classmethod
    async def open(cls, database: Database, file: Path) -> Self:
        """Migrate the database, after putting a backup of an older format beside `file`."""
        try:
            await migrate(
                database, lambda old: back_up(database, file.with_suffix(f".format-{old}.db"))
            )
        except BaseException:
            await database.aclose()
            raise
        return cls(database)

    async def aclose(self) -> None:
        async with self._lock:
            await self.database.aclose()

    def on(self, topic: Topic, listener: Callable[[Chat], None]) -> None:
        """Call `listener` after each commit that signals `topic`."""
        self._listeners[topic].append(listener)

    def before_commit(self, topic: Topic, follower: Follower) -> None:
        """Call `follower` when a transaction here that signals `topic` is about to commit.

        What it starts must read through `transaction`, and so can share that commit's wait for
        the disk. It never acts on rows that are then lost, since its own transaction fails too.
        """
        self._followers[topic].append(follower)

    def publish(self, topic: Topic, chat: Chat) -> None:
        self.last_signal_at = time.monotonic()
        for listener in self._listeners[topic]:
            listener(chat)

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        """Run a block whose writes are all on disk when it ends, or else none, and it raises."""
        self._queueing += 1
        try:
            await self._lock.acquire()
        finally:
            self._queueing -= 1
        shared, keeps_lock = self._batch, False
        opening = f"SAVEPOINT {shared.next_savepoint()}" if shared else self.database.begin
        session = Session(self.database, opening)
        try:
            transaction = Transaction(session)
            while self.catch_up and not shared and (take_over := await self.catch_up(transaction)):
                await self._undo(session, None)  # so that no other process waits meanwhile
                session = Session(self.database, opening)
                transaction = Transaction(session)
                await take_over()
            yield transaction
            await transaction.audit.flush()
            if session.is_unused:
                return
            await self._call_followers(session.signals)
            batch = shared or Batch()
            if shared or self._queueing:
                await session.flush()
            if not shared:
                # The lock is fair, so everyone who is queueing now comes before the commit.
                self._batch, keeps_lock = batch, not self._queueing
                unsent = [each.statement for each in session.take_unsent()]
                commit = self._commit(batch, unsent, has_lock=keeps_lock)
                batch.commit = asyncio.create_task(commit)
            batch.signals |= session.signals
        except BaseException:
            await self._undo(session, shared)
            raise
        finally:
            if not keeps_lock:
                self._lock.release()
        if shared or session.has_written or session.signals:  # else it saw only what is on disk
            await asyncio.shield(batch.commit)
            if batch.lost:
                raise StoreError("the transaction could not be committed")

    @contextlib.asynccontextmanager
    async def reading(self) -> AsyncIterator[Transaction]:
        """Give the tables on a connection of their own, for reads that may take long."""
        async with self._readers, contextlib.aclosing(await self.database.open_reader()) as reader:
            yield Transaction(Session(reader))

    async def between_transactions(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do what can't be done in a transaction. Every transaction waits meanwhile."""
        while True:
            async with self._lock:
                if not (open_batch := self._batch):
                    return await work()
            await asyncio.wait([open_batch.commit])

    async def retry_until_stored(self, work: Callable[[Transaction], Awaitable[T]]) -> T:
        """Record what has already happened, waiting out a full disk rather than forgetting it."""
        while True:
            try:
                async with self.transaction() as transaction:
                    return await work(transaction)
            except DatabaseDamaged as error:
                self.damage.report(error)
                raise
            except StoreError as error:
                log.error("Cannot write to the database (%s). Is the disk full?", error)
                await asyncio.sleep(RETRY_SECONDS)

    async def scan(
        self, page: Callable[[Transaction, int], Awaitable[list[Numbered]]]
    ) -> AsyncIterator[Numbered]:
        """Yield every row, with a short transaction for each page."""
        after = 0
        while True:
            async with self.transaction() as transaction:
                rows = await page(transaction, after)
            if not rows:
                return
            for row in rows:
                yield row
            after = rows[-1].seq

    async def _call_followers(self, signals: set[Signal]) -> None:
        started = [follower(chat) for topic, chat in signals for follower in self._followers[topic]]
        if any(started):
            await asyncio.sleep(0)  # the new tasks can now join the queue

    async def _commit(self, batch: Batch, unsent: list[Statement], has_lock: bool) -> None:
        if not has_lock:
            await self._lock.acquire()
        try:
            if batch.lost:
                return
            await self.database.commit(batch.signals, unsent)
            self._batch = None
        except StoreError as error:
            log.error("A commit failed: %s", error)
            await self._abandon(batch)
            if isinstance(error, DatabaseDamaged):
                raise
            return
        except Exception:  # a bug, which every member gets as it is
            await self._abandon(batch)
            raise
        finally:
            self._lock.release()
        for topic, chat in batch.signals:
            self.publish(topic, chat)

    async def _undo(self, session: Session, shared: Batch | None) -> None:
        """Take back one transaction, and leave those that share its commit if that can be done."""
        if not session.has_begun:
            return
        if not shared:
            await self._abandon(Batch())
            return
        try:
            await self.database.run(f"ROLLBACK TO member_{shared.members}")
        except Exception:  # the database has already dropped the whole transaction
            await self._abandon(shared)

    async def _abandon(self, batch: Batch) -> None:
        batch.lost, self._batch = True, None
        with contextlib.suppress(Exception):  # there may be no transaction left to roll back
            await self.database.run("ROLLBACK")
