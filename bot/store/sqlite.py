"""The default database: one SQLite file."""

import sqlite3
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, Self

import aiosqlite

from bot.store import search as word_index
from bot.store.database import (
    PAGE_ROWS,
    SAID_IN_THE_CHAT,
    DatabaseDamaged,
    Rows,
    Signal,
    Statement,
    StoreError,
)
from bot.store.migrate import format_version
from tools.errors import SetupError

OLDEST_SQLITE = (3, 35)  # for RETURNING
BUSY_SECONDS = 10  # of waiting for another process
DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}
NOT_OUR_MISTAKE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOLFS,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}


class Sqlite:
    begin = "BEGIN IMMEDIATE"

    def __init__(self, path: Path, connection: aiosqlite.Connection) -> None:
        self.path, self.connection = path, connection
        self.fragments = {
            "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
            "blob": "BLOB",
            "search_index": word_index.SEARCH_INDEX,
            "drop_unused_search": word_index.DROP_UNUSED,
            "highest_serial": "SELECT MAX(seq) AS highest FROM sqlite_sequence",
            "set_serials": "INSERT INTO sqlite_sequence SELECT name, ? FROM sqlite_master "
            "WHERE sql LIKE '%AUTOINCREMENT%'",
        }

    @classmethod
    async def open(cls, path: Path) -> Self:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise SetupError("Signoff needs SQLite 3.35 or later. Install a newer Python.")
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():  # closing a second handle on an open database would drop its locks
            path.touch(mode=0o600)
        database = cls(
            path, await aiosqlite.connect(path, isolation_level=None, timeout=BUSY_SECONDS)
        )
        database.connection.row_factory = sqlite3.Row
        try:
            # FULL, because "running" must be on the disk itself before a tool starts.
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"):
                await database.run(f"PRAGMA {pragma}")
        except StoreError:
            await database.aclose()
            raise
        return database

    @classmethod
    async def examine(cls, path: Path) -> int:
        """Check the whole file without migrating it. Returns its format."""
        database = await cls.open(path)
        try:
            [verdict] = (await database.run("PRAGMA quick_check(1)"))[0].values()
            if verdict != "ok":
                raise StoreError(f"{path.name} is damaged: {verdict}")
            return await format_version(database)
        except sqlite3.OperationalError as error:  # some other program's database
            raise StoreError(f"{path.name}: {error}") from error
        finally:
            await database.aclose()

    async def open_reader(self) -> "Sqlite":
        reader = await self.open(self.path)
        await reader.run("PRAGMA query_only = ON")
        return reader

    async def run(self, sql: str, values: Sequence[Any] = ()) -> Rows:
        [rows] = await self.run_all([(sql, tuple(values))])
        return rows

    async def run_all(self, statements: Sequence[Statement]) -> list[Rows]:
        try:
            # aiosqlite has no public call that runs several statements in one trip to its thread.
            answers: list[Rows] = await self.connection._execute(
                fetch_each, self.connection._conn, statements
            )  # type: ignore[no-untyped-call]
        except sqlite3.DatabaseError as error:
            if (code := getattr(error, "sqlite_errorcode", 0) & 0xFF) in DAMAGE:
                raise DatabaseDamaged(f"{self.path.name} is damaged: {error}") from error
            if code not in NOT_OUR_MISTAKE:
                raise  # a bug, which waiting will not cure
            raise StoreError(f"{self.path.name}: {error}") from error
        return answers

    def search(self, stems: list[str]) -> tuple[str, str]:
        return (
            "SELECT messages.* FROM words JOIN messages ON id = words.rowid "
            f"WHERE words MATCH ? AND {SAID_IN_THE_CHAT} AND chat = ? AND id < ? "
            "ORDER BY rank, id DESC",
            " OR ".join(f'"{stem}"*' for stem in stems),
        )

    async def vacuum(self) -> None:
        """Write the search index and the file afresh, without what was deleted.

        `secure_delete` zeroes a deleted row, but not the copies left when it moved between pages.
        """
        try:
            await self.run_all([(sql, ()) for sql in (self.begin, *word_index.REBUILD, "COMMIT")])
        except StoreError:
            await self.connection.rollback()
            raise
        await self.run("VACUUM")

    async def empty_log(self) -> bool:
        """Move the write-ahead log into the file, unless someone is reading. Say whether it did."""
        try:
            no_waiting = ("PRAGMA busy_timeout = 0", ())  # or every chat would wait too
            _, [outcome] = await self.run_all([no_waiting, ("PRAGMA wal_checkpoint(TRUNCATE)", ())])
        finally:
            await self.run(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")
        return not outcome["busy"]

    async def commit(self, signals: set[Signal], first: Sequence[Statement] = ()) -> None:
        await self.run_all([*first, ("COMMIT", ())])

    async def pages(self, table: str) -> AsyncIterator[Rows]:
        async with self.connection.execute(f"SELECT * FROM {table}") as cursor:
            while rows := list(await cursor.fetchmany(PAGE_ROWS)):
                yield as_dicts(rows)

    async def copy_to(self, target: Path) -> None:
        await self.run("VACUUM INTO ?", [str(target)])

    async def aclose(self) -> None:
        await self.connection.close()


def fetch_each(connection: sqlite3.Connection, statements: Sequence[Statement]) -> list[Rows]:
    return [as_dicts(connection.execute(sql, values).fetchall()) for sql, values in statements]


def as_dicts(rows: Sequence[sqlite3.Row]) -> Rows:
    names = rows[0].keys() if rows else []  # `dict(row)` would search for each column by name
    return [dict(zip(names, row, strict=True)) for row in rows]
