"""What the tables share: the database's interface, and rows as typed objects."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Literal, Protocol, Self, TypeVar

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field
from pydantic_core import to_jsonable_python

from bot.text import well_formed

Topic = Literal["work", "send", "deadline", "stop", "erased", "errand"]
Rows = list[dict[str, Any]]
PAGE_ROWS = 500  # long reads go in pages, so that they never hold up the bot


class StoreError(Exception):
    """The database cannot be used just now, as when the disk is full. Never a mistake in SQL."""


class Database(Protocol):
    """A connection, and what differs between SQL dialects."""

    begin: str  # opens a transaction that no other writer overlaps
    fragments: dict[str, str]  # SQL that each writes its own way

    async def run(self, sql: str, values: Sequence[Any] = ()) -> Rows: ...

    async def commit(self, signals: "set[Signal]") -> None:
        """Commit, and pass the signals on to other processes if there can be any."""

    def search(self, stems: list[str]) -> tuple[str, str]:
        """Return SQL for a chat's best messages before an id, and its first parameter."""

    def pages(self, table: str) -> AsyncIterator[Rows]: ...

    async def scrub(self) -> None:
        """Drop what is left of erased rows."""

    async def copy_to(self, target: Path) -> None:
        """Copy the rows into an empty SQLite file, consistently whoever writes meanwhile."""

    async def aclose(self) -> None: ...


@dataclass(frozen=True)
class Chat:
    """Where calls come from and messages go: an id and, in a forum, a topic."""

    id: int
    topic: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*map(int, text.split(":")))

    @property
    def is_group(self) -> bool:
        """Read the id as Telegram does. For outside programs: Signoff itself asks `Places`."""
        return self.id < 0

    def __str__(self) -> str:
        return f"{self.id}:{self.topic}" if self.topic else str(self.id)


Signal = tuple[Topic, Chat]
ChatColumn = Annotated[Chat, BeforeValidator(lambda v: Chat.parse(v) if isinstance(v, str) else v)]
FromJson = BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)


class CountsExposure(BaseModel):
    """A row that notes how often untrusted text had arrived in its chat."""

    times_exposed: int = Field(
        default=0, validation_alias=AliasChoices("times_exposed", "exposures")
    )

    @property
    def exposures(self) -> int:
        """Another name for `times_exposed`, which outside programs use."""
        return self.times_exposed


def column(value: Any) -> Any:
    """Convert a value to what both databases take as a parameter."""
    if isinstance(value, str | Chat):
        return well_formed(str(value))
    if isinstance(value, bool):
        return int(value)
    if value is None or isinstance(value, int | float | bytes):
        return value
    return well_formed(json.dumps(value, ensure_ascii=False, default=to_jsonable_python))


@dataclass
class Session:
    """One transaction's access to the database, and whom to tell once it has committed."""

    database: Database
    signals: set[Signal] = field(default_factory=set)

    async def run(self, sql: str, *values: Any) -> Rows:
        return await self.database.run(sql, [column(value) for value in values])

    async def value(self, sql: str, *values: Any) -> Any:
        rows = await self.run(sql, *values)
        return next(iter(rows[0].values())) if rows else None

    def signal(self, topic: Topic, chat: Chat) -> None:
        self.signals.add((topic, chat))


Row = TypeVar("Row", bound=BaseModel)


class Table(Generic[Row]):
    """One table's SQL. Names in it come from the code alone, and values travel as parameters."""

    name: ClassVar[str]
    key: ClassVar[str] = "id"
    serial: ClassVar[str | None] = None  # the column that the database numbers
    row: type[Row]

    def __init__(self, session: Session) -> None:
        self.session = session

    async def get(self, key: Any) -> Row | None:
        return await self._first(f"{self.key} = ?", key)

    async def remove(self, row: Row) -> None:
        await self._delete(f"{self.key} = ?", getattr(row, self.key))

    async def _select(self, where: str, *values: Any) -> list[Row]:
        rows = await self.session.run(f"SELECT * FROM {self.name} WHERE {where}", *values)
        return [self.row.model_validate(row) for row in rows]

    async def _first(self, where: str, *values: Any) -> Row | None:
        return next(iter(await self._select(f"{where} LIMIT 1", *values)), None)

    async def _count(self, where: str, *values: Any) -> int:
        sql = f"SELECT COUNT(*) FROM {self.name} WHERE {where}"
        return int(await self.session.value(sql, *values))

    async def _chats(self, where: str, *values: Any) -> set[Chat]:
        sql = f"SELECT DISTINCT chat FROM {self.name} WHERE {where}"
        return {Chat.parse(row["chat"]) for row in await self.session.run(sql, *values)}

    async def _delete(self, where: str, *values: Any) -> None:
        await self.session.run(f"DELETE FROM {self.name} WHERE {where}", *values)

    async def _insert(self, row: Row) -> Row:
        fields = {name: value for name, value in row if name != self.serial}
        marks = ", ".join("?" * len(fields))
        sql = f"INSERT INTO {self.name} ({', '.join(fields)}) VALUES ({marks})"
        if self.serial:
            number = await self.session.value(f"{sql} RETURNING {self.serial}", *fields.values())
            setattr(row, self.serial, number)
        else:
            await self.session.run(sql, *fields.values())
        return row

    async def _update_where(self, row: Row, changes: Mapping[str, Any], **expected: Any) -> bool:
        """Change the row and its object, if the row still holds what is expected."""
        expected[self.key] = getattr(row, self.key)
        changed = await self.session.run(
            f"UPDATE {self.name} SET {', '.join(f'{name} = ?' for name in changes)} "
            f"WHERE {' AND '.join(f'{name} = ?' for name in expected)} RETURNING {self.key}",
            *changes.values(),
            *expected.values(),
        )
        if changed:
            row.__dict__.update(
                changes
            )  # past the guard on frozen fields, which only SQL may change
        return bool(changed)
