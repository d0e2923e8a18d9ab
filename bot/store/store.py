"""Transactions: one at a time, with those that queue together sharing a commit."""

import asyncio
import contextlib
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

from bot.store.copies import back_up
from bot.store.migrate import migrate
from bot.store.sql import Chat, Database, Session, Signal, StoreError, Topic
from bot.store.tables.addresses import Addresses
from bot.store.tables.audit import Audit, Event
from bot.store.tables.calls import Call, Calls
from bot.store.tables.cards import Cards
from bot.store.tables.conversations import Conversations
from bot.store.tables.erasure import Erasure
from bot.store.tables.errands import Errands
from bot.store.tables.facts import Facts
from bot.store.tables.figures import Figures
from bot.store.tables.grants import Grants
from bot.store.tables.history import History
from bot.store.tables.inbox import Inbox
from bot.store.tables.links import Links
from bot.store.tables.memories import Memories
from bot.store.tables.outbox import Outbox
from bot.store.tables.people import People
from bot.store.tables.questions import Questions
from bot.store.tables.state import State
from bot.store.tables.tasks import Tasks
from bot.store.tables.usage import Usage

log = logging.getLogger(__name__)
T = TypeVar("T")
Numbered = TypeVar("Numbered", Call, Event)
RETRY_SECONDS = 1


class Transaction:
    """Every table, for the length of one transaction. It holds short SQL and nothing else."""

    def __init__(self, session: Session) -> None:
        self.signal = session.signal
        self.state = State(session)
        self.facts = Facts(self.state)
        self.audit = Audit(session, self.facts)
        self.errands = Errands(session)
        self.people = People(session)
        self.conversations = Conversations(session)
        self.inbox = Inbox(session)
        self.history = History(session)
        self.memories = Memories(session)
        self.tasks = Tasks(session)
        self.usage = Usage(session)
        self.erasure = Erasure(session, self.audit)
        self.figures = Figures(session)
        self.grants = Grants(session)
        self.addresses = Addresses(session)
        self.links = Links(session)
        self.questions = Questions(session)
        self.outbox = Outbox(session)
        self.cards = Cards(session, self.outbox)
        self.calls = Calls(session, self.audit, self.cards)


Writes = Callable[[Transaction], Awaitable[None]]  # what to record, once slow work is done


@dataclass
class Batch:
    """The transactions that one COMMIT will make durable."""

    commit: asyncio.Task[None] = field(init=False)
    signals: set[Signal] = field(default_factory=set)
    lost: bool = False


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        # Runs whenever another process could have written since this one last did.
        self.catch_up: Callable[[Transaction], Awaitable[None]] | None = None
        self._lock = asyncio.Lock()
        self._batch: Batch | None = None
        self._listeners: dict[Topic, list[Callable[[Chat], None]]] = defaultdict(list)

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

    def publish(self, topic: Topic, chat: Chat) -> None:
        for listener in self._listeners[topic]:
            listener(chat)

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        """Run a block whose writes are all on disk when it ends, or else none, and it raises."""
        async with self._lock:
            batch, joined = self._batch or Batch(), self._batch is not None
            if not joined:
                # The lock is fair, so this commit comes after everyone who is queueing now.
                self._batch, batch.commit = batch, asyncio.create_task(self._commit(batch))
            session = Session(self.database)
            try:
                await self.database.run("SAVEPOINT member" if joined else self.database.begin)
            except BaseException:
                await self._abandon(batch)
                raise
            try:
                transaction = Transaction(session)
                if self.catch_up and not joined:
                    await self.catch_up(transaction)
                yield transaction
                await transaction.audit.flush()
            except BaseException:
                await (self._undo_member(batch) if joined else self._abandon(batch))
                raise
            batch.signals |= session.signals
        await asyncio.shield(batch.commit)
        if batch.lost:
            raise StoreError("the transaction could not be committed")

    async def retry_until_stored(self, work: Callable[[Transaction], Awaitable[T]]) -> T:
        """Record what has already happened, waiting out a full disk rather than forgetting it."""
        while True:
            try:
                async with self.transaction() as transaction:
                    return await work(transaction)
            except StoreError as error:
                log.error("Cannot write to the database (%s). Is the disk full?", error)
                await asyncio.sleep(RETRY_SECONDS)

    insist = retry_until_stored  # the name that outside programs use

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

    async def _commit(self, batch: Batch) -> None:
        async with self._lock:
            if batch.lost:
                return
            try:
                await self.database.commit(batch.signals)
            except StoreError as error:
                log.error("A commit failed: %s", error)
                await self._abandon(batch)
                return
            except Exception:  # a bug, which every member gets as it is
                await self._abandon(batch)
                raise
            self._batch = None
            if any(topic == "erased" for topic, _ in batch.signals):
                with contextlib.suppress(StoreError):  # the rows are gone either way
                    await self.database.scrub()
        for topic, chat in batch.signals:
            self.publish(topic, chat)

    async def _undo_member(self, batch: Batch) -> None:
        try:
            await self.database.run("ROLLBACK TO member")
        except Exception:  # the database has already dropped the whole transaction
            await self._abandon(batch)

    async def _abandon(self, batch: Batch) -> None:
        batch.lost, self._batch = True, None
        with contextlib.suppress(Exception):  # there may be no transaction left to roll back
            await self.database.run("ROLLBACK")
