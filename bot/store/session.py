"""One transaction's SQL. Statements queue up, and go in one trip when an answer is awaited."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from bot.store.database import Chat, Database, Rows, Signal, Statement, Topic, column

T = TypeVar("T")
U = TypeVar("U")


@dataclass
class Queued:
    statement: Statement
    rows: Rows | None = None  # until the database has answered


@dataclass
class Query(Generic[T]):
    """A read that has its place in the queue. It sees the writes before that, and no later one."""

    session: "Session"
    queued: Queued
    convert: Callable[[Rows], T]

    def then(self, convert: Callable[[T], U]) -> "Query[U]":
        """Return the same read, with its answer converted."""
        return Query(self.session, self.queued, lambda rows: convert(self.convert(rows)))

    def __await__(self) -> Generator[Any, None, T]:
        if self.queued.rows is None:
            yield from self.session.flush().__await__()
        if self.queued.rows is None:
            raise RuntimeError("this query's transaction has failed or ended")
        return self.convert(self.queued.rows)


@dataclass
class Session:
    """One transaction's access to the database, and whom to tell once it has committed."""

    database: Database
    opening: str = ""  # begins the transaction. Without it, each statement stands alone
    signals: set[Signal] = field(default_factory=set)
    has_begun: bool = False
    has_written: bool = False
    _unsent: list[Queued] = field(default_factory=list)

    def query(self, sql: str, *values: Any) -> Query[Rows]:
        """Queue a statement. Ask for several before awaiting any, and they share a trip."""
        self.has_written |= not sql.startswith("SELECT")
        self._unsent.append(queued := Queued((sql, tuple(map(column, values)))))
        return Query(self, queued, lambda rows: rows)

    async def run(self, sql: str, *values: Any) -> Rows:
        """Run a statement. In a transaction, a write that returns nothing is only queued."""
        query = self.query(sql, *values)
        is_plain_write = sql.startswith(("INSERT", "UPDATE", "DELETE")) and "RETURNING" not in sql
        return [] if self.opening and is_plain_write else await query

    def value(self, sql: str, *values: Any) -> Query[Any]:
        """Ask for the first column of the first row, or None."""
        query = self.query(sql, *values)
        return query.then(lambda rows: next(iter(rows[0].values())) if rows else None)

    def signal(self, topic: Topic, chat: Chat) -> None:
        self.signals.add((topic, chat))

    @property
    def is_unused(self) -> bool:
        return not (self.has_begun or self.has_written or self.signals)

    def take_unsent(self) -> list[Queued]:
        """Hand over the statements that the database has yet to get."""
        unsent, self._unsent = self._unsent, []
        if self.opening and not self.has_begun:
            unsent.insert(0, Queued((self.opening, ())))
            self.has_begun = True
        return unsent

    async def flush(self) -> None:
        """Send what is queued, so that any mistake in it shows now."""
        if unsent := self.take_unsent():
            answers = await self.database.run_all([each.statement for each in unsent])
            for each, rows in zip(unsent, answers, strict=True):
                each.rows = rows
