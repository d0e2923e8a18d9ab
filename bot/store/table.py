"""What the tables share: rows as typed objects."""

from collections.abc import Mapping
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel

from bot.store.database import Chat
from bot.store.session import Query, Session

Row = TypeVar("Row", bound=BaseModel)


class Table(Generic[Row]):
    """One table's SQL. Names in it come from the code alone, and values travel as parameters."""

    name: ClassVar[str]
    key: ClassVar[str] = "id"
    serial: ClassVar[str | None] = None  # the column that the database numbers
    row: type[Row]

    def __init__(self, session: Session) -> None:
        self.session = session

    def get(self, key: Any) -> Query[Row | None]:
        return self._first(f"{self.key} = ?", key)

    async def remove(self, row: Row) -> None:
        await self._delete(f"{self.key} = ?", getattr(row, self.key))

    def _select(self, where: str, *values: Any) -> Query[list[Row]]:
        query = self.session.query(f"SELECT * FROM {self.name} WHERE {where}", *values)
        return query.then(lambda rows: [self.row.model_validate(row) for row in rows])

    def _first(self, where: str, *values: Any) -> Query[Row | None]:
        return self._select(f"{where} LIMIT 1", *values).then(lambda rows: next(iter(rows), None))

    async def _count(self, where: str, *values: Any) -> int:
        sql = f"SELECT COUNT(*) FROM {self.name} WHERE {where}"
        return int(await self.session.value(sql, *values))

    async def _chats(self, where: str, *values: Any) -> set[Chat]:
        sql = f"SELECT DISTINCT chat FROM {self.name} WHERE {where}"
        return {Chat.parse(row["chat"]) for row in await self.session.run(sql, *values)}

    async def _delete(self, where: str, *values: Any) -> None:
        await self.session.run(f"DELETE FROM {self.name} WHERE {where}", *values)

    async def _insert(self, row: Row, needs_serial: bool = True) -> Row:
        fields = {name: value for name, value in row if name != self.serial}
        marks = ", ".join("?" * len(fields))
        sql = f"INSERT INTO {self.name} ({', '.join(fields)}) VALUES ({marks})"
        if self.serial and needs_serial:
            number = await self.session.value(f"{sql} RETURNING {self.serial}", *fields.values())
            setattr(row, self.serial, number)
        else:
            await self.session.run(sql, *fields.values())
        return row

    async def _update(self, row: Row, changes: Mapping[str, Any]) -> None:
        """Change the row and its object."""
        sql = f"UPDATE {self.name} SET {assignments(changes, ', ')} WHERE {self.key} = ?"
        await self.session.run(sql, *changes.values(), getattr(row, self.key))
        vars(row).update(changes)

    async def _update_where(self, row: Row, changes: Mapping[str, Any], **expected: Any) -> bool:
        """Change the row and its object if the row still holds what is expected, and say so."""
        expected[self.key] = getattr(row, self.key)
        changed = await self.session.run(
            f"UPDATE {self.name} SET {assignments(changes, ', ')} "
            f"WHERE {assignments(expected, ' AND ')} RETURNING {self.key}",
            *changes.values(),
            *expected.values(),
        )
        if changed:
            vars(row).update(changes)  # past the guard on frozen fields, which only SQL may change
        return bool(changed)


def assignments(values: Mapping[str, Any], between: str) -> str:
    return between.join(f"{name} = ?" for name in values)
