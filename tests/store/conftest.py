import contextlib

import pytest

from bot.store import Store
from bot.store.postgres import Postgres
from bot.store.sqlite import Sqlite
from tests.standins.cluster import scratch_database


@pytest.fixture(params=["sqlite", "postgres"])
def connect(request, tmp_path):
    if request.param == "sqlite":
        yield lambda: Sqlite.open(tmp_path / "signoff.db")
    else:
        with scratch_database(request.getfixturevalue("postgres_server")) as url:
            yield lambda: Postgres.open(url)


@pytest.fixture
def open_store(connect, tmp_path):
    @contextlib.asynccontextmanager
    async def opened():
        store = await Store.open(await connect(), tmp_path / "signoff.db")
        async with contextlib.aclosing(store):
            yield store

    return opened


@pytest.fixture
async def store(open_store):
    async with open_store() as store:
        yield store
