"""The database's interface, and how values become columns."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, Self

from pydantic import BeforeValidator
from pydantic_core import to_jsonable_python

from bot.text import well_formed

Topic = Literal["work", "send", "posted", "deadline", "stop", "erased", "deferred"]
Rows = list[dict[str, Any]]
Statement = tuple[str, tuple[Any, ...]]  # SQL and its parameters
PAGE_ROWS = 500  # long reads go in pages, so that they never hold up the bot
SAID_IN_THE_CHAT = "(run = '' OR role = 'assistant')"  # a run's opening is not, but its report is
write_json = json.JSONEncoder(ensure_ascii=False, default=to_jsonable_python).encode


class StoreError(Exception):
    """The database cannot be used just now, as when the disk is full. Never a mistake in SQL."""


class Database(Protocol):
    """A connection, and what differs between SQL dialects."""

    begin: str  # opens a transaction that no other writer overlaps
    fragments: dict[str, str]  # SQL that each writes its own way

    async def run(self, sql: str, values: Sequence[Any] = ()) -> Rows: ...

    async def run_all(self, statements: Sequence[Statement]) -> list[Rows]:
        """Run the statements in order, stopping at the first that fails. Return each one's rows."""

    async def open_reader(self) -> "Database":
        """Open another connection, which can only read."""

    async def commit(self, signals: "set[Signal]", first: Sequence[Statement] = ()) -> None:
        """Commit, and pass the signals on to other processes if there can be any."""

    def search(self, stems: list[str]) -> tuple[str, str]:
        """Return SQL for a chat's best messages before an id, and its first parameter."""

    def pages(self, table: str) -> AsyncIterator[Rows]: ...

    async def copy_to(self, target: Path) -> None:
        """Copy the rows into an empty SQLite file, consistently whoever writes meanwhile."""

    async def aclose(self) -> None: ...


@dataclass(frozen=True)
class Chat:
    """Where calls come from and messages go: an id and, in a forum, a topic.

    With an `agent`, it is the thread of that agent's calls for the person with this id.
    """

    id: int
    topic: int = 0
    agent: str = ""

    @classmethod
    @lru_cache  # every row of a history names the same chat
    def parse(cls, text: str) -> Self:
        place, _, agent = text.partition("@")
        chat_id, _, topic = place.partition(":")
        return cls(int(chat_id), int(topic or 0), agent)

    @property
    def home(self) -> "Chat":
        """The chat in which people read about this thread's calls."""
        return Chat(self.id) if self.agent else self

    def __str__(self) -> str:
        if self.agent:
            return f"{self.id}@{self.agent}"
        return f"{self.id}:{self.topic}" if self.topic else str(self.id)


Signal = tuple[Topic, Chat]
ChatColumn = Annotated[Chat, BeforeValidator(lambda v: Chat.parse(v) if isinstance(v, str) else v)]
FromJson = BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)


def column(value: Any) -> Any:
    """Convert a value to what both databases take as a parameter."""
    if isinstance(value, (str, Chat)):
        return well_formed(str(value))
    if isinstance(value, bool):
        return int(value)
    if value is None or isinstance(value, (int, float, bytes)):
        return value
    return well_formed(write_json(value))


class DatabaseDamaged(StoreError):
    """The database holds something that it cannot read back."""


class DamageAlarm:
    """Carries damage from whichever task met it to the job that stops the process."""

    def __init__(self) -> None:
        self._found: asyncio.Queue[DatabaseDamaged] = asyncio.Queue(1)

    def report(self, error: DatabaseDamaged) -> None:
        if self._found.empty():
            self._found.put_nowait(error)

    async def watch(self) -> None:
        """Wait until damage is reported, and raise it."""
        raise await self._found.get()
