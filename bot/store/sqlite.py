"""The default database: one SQLite file."""

import sqlite3
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, Self

import aiosqlite

from bot.store.migrate import format_version
from bot.store.sql import PAGE_ROWS, Rows, Signal, StoreError
from tools.errors import SetupError

OLDEST_SQLITE = (3, 35)  # for RETURNING
NOT_OUR_MISTAKE = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOLFS,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}
FOLDED = "replace(replace({0}.text, 'ё', 'е'), 'Ё', 'Е')"
SPOKEN = "{0}.role IN ('user', 'assistant')"
SEARCH_INDEX = f"""
CREATE VIRTUAL TABLE words USING fts5(text, content='', tokenize='unicode61 remove_diacritics 2');
INSERT INTO words (rowid, text)
    SELECT id, {FOLDED.format("messages")} FROM messages WHERE {SPOKEN.format("messages")};
CREATE TRIGGER words_added AFTER INSERT ON messages WHEN {SPOKEN.format("new")} BEGIN
    INSERT INTO words (rowid, text) VALUES (new.id, {FOLDED.format("new")}); END;
CREATE TRIGGER words_erased AFTER DELETE ON messages WHEN {SPOKEN.format("old")} BEGIN
    INSERT INTO words (words, rowid, text) VALUES ('delete', old.id, {FOLDED.format("old")}); END"""


class Sqlite:
    begin = "BEGIN IMMEDIATE"

    def __init__(self, path: Path, connection: aiosqlite.Connection) -> None:
        self.path, self.connection = path, connection
        self.fragments = {
            "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
            "blob": "BLOB",
            "search_index": SEARCH_INDEX,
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
        database = cls(path, await aiosqlite.connect(path, isolation_level=None, timeout=10))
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

    async def run(self, sql: str, values: Sequence[Any] = ()) -> Rows:
        try:
            return [dict(row) for row in await self.connection.execute_fetchall(sql, values)]
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF not in NOT_OUR_MISTAKE:
                raise  # a bug, which waiting will not cure
            raise StoreError(f"{self.path.name}: {error}") from error

    def search(self, stems: list[str]) -> tuple[str, str]:
        return (
            "SELECT messages.* FROM words JOIN messages ON id = words.rowid "
            "WHERE words MATCH ? AND chat = ? AND id < ? ORDER BY rank, id DESC",
            " OR ".join(f'"{stem}"*' for stem in stems),
        )

    async def scrub(self) -> None:
        await self.run("INSERT INTO words (words) VALUES ('optimize')")
        await self.run("VACUUM")  # secure_delete misses copies left where pages were rebalanced
        await self.run("PRAGMA wal_checkpoint(TRUNCATE)")

    async def commit(self, signals: set[Signal]) -> None:
        await self.run("COMMIT")

    async def pages(self, table: str) -> AsyncIterator[Rows]:
        async with self.connection.execute(f"SELECT * FROM {table}") as cursor:
            while rows := await cursor.fetchmany(PAGE_ROWS):
                yield [dict(row) for row in rows]

    async def copy_to(self, target: Path) -> None:
        await self.run("VACUUM INTO ?", [str(target)])

    async def aclose(self) -> None:
        await self.connection.close()
