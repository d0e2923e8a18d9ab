"""Which database a command uses, and making sure that only one bot does."""

import contextlib
import fcntl
import importlib.util
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from bot.settings import Settings
from bot.store import Store
from bot.store.sql import Database
from bot.store.sqlite import Sqlite
from tools.errors import SetupError

if TYPE_CHECKING:
    from bot.store.postgres import Postgres


@contextlib.contextmanager
def sole_use(file: Path) -> Iterator[None]:
    """The kernel drops the lock with the process, so a crash leaves none behind."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with file.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            home = file.parent.parent
            raise SetupError(f"Signoff is already running in {home}. Stop it first.") from None
        yield


async def open_postgres(settings: Settings) -> "Postgres":
    if not settings.database_url:
        raise SetupError("This needs PostgreSQL. Set SIGNOFF_DATABASE_URL in .env.")
    if not all(map(importlib.util.find_spec, ("psycopg", "procrastinate"))):
        raise SetupError('SIGNOFF_DATABASE_URL needs an extra. Run: pip install ".[cluster]"')
    from bot.store.postgres import Postgres

    return await Postgres.open(settings.database_url.get_secret_value())


async def open_existing(settings: Settings) -> Database:
    """The bot's database, whether or not the bot is running."""
    if settings.database_url and settings.database.exists():
        raise SetupError(
            f"SIGNOFF_DATABASE_URL is set, but the rows are still in {settings.database}. "
            "Run `signoff move`, or take that file away."
        )
    if settings.database_url:
        return await open_postgres(settings)
    if not settings.database.exists():
        raise SetupError(f"Nothing is recorded in {settings.home} yet. Is SIGNOFF_HOME right?")
    return await Sqlite.open(settings.database)


@contextlib.asynccontextmanager
async def open_records(settings: Settings) -> AsyncIterator[Store]:
    store = await Store.open(await open_existing(settings), settings.database)
    async with contextlib.aclosing(store):
        yield store


@contextlib.asynccontextmanager
async def open_own_file(file: Path) -> AsyncIterator[Store]:
    with sole_use(file):
        async with contextlib.aclosing(await Store.open(await Sqlite.open(file), file)) as store:
            yield store
