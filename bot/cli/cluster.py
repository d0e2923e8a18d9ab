"""Beyond one machine: `signoff run` is the front, and `signoff worker` processes take turns."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import AsyncIterator
from functools import partial
from typing import TYPE_CHECKING, cast

from bot.agent import clock, servers
from bot.agent.core import Core
from bot.cli import databases, wiring
from bot.lanes import Lanes, Work
from bot.logs import configure_logging
from bot.policy import Policy, parse_policy
from bot.settings import Settings
from bot.store import Chat, Store, Transaction
from tools.errors import SetupError

if TYPE_CHECKING:
    from bot.store.jobs import Jobs
    from bot.store.postgres import Postgres

log = logging.getLogger(__name__)
LOOK_SECONDS = 2
SWEEP_SECONDS = 60
LOCK_RETRY_SECONDS = 0.5
HOME_MARK = "home-id"


def postgres_of(store: Store) -> "Postgres":
    return cast("Postgres", store.database)


@contextlib.asynccontextmanager
async def open_as_front(settings: Settings) -> AsyncIterator[Store]:
    settings.data.mkdir(mode=0o700, exist_ok=True)
    async with databases.open_records(settings) as store:
        from bot.store.jobs import create_tables

        async with store.transaction() as tx:
            if not await postgres_of(store).claim("front"):
                raise SetupError("Signoff is already running on this database. Stop it first.")
            await create_tables(postgres_of(store))
            if not (mark := settings.data / HOME_MARK).exists():
                mark.write_text(secrets.token_hex(16))
            await tx.state.set(HOME_MARK, mark.read_text())
        yield store


async def hand_out_work(core: Core) -> None:
    from bot.store.jobs import open_jobs

    database = postgres_of(core.store)
    async with (
        open_jobs(database) as jobs,
        database.listening(core.store.publish) as relay,
        servers.connected(core),
    ):
        waking = Lanes(jobs.wake)
        core.store.on("work", waking.wake)
        try:
            await wiring.until_one_ends(relay, watch_workers(core, jobs))
        finally:
            await waking.close()


async def watch_workers(core: Core, jobs: "Jobs") -> None:
    from bot.telegram.live import remove_leftovers

    workers, swept_at = None, 0.0
    while True:
        if stalled := await jobs.drop_stalled():
            log.warning("A worker has gone silent. Others get its chats once it lets go of them.")
            await core.store.insist(remove_leftovers)
        if stalled or time.time() - swept_at > SWEEP_SECONDS:
            swept_at = time.time()
            await clock.pick_up(core)
        if workers != (workers := await jobs.count_workers()):
            log.info("Workers: %d.%s", workers, "" if workers else " Start one: signoff worker")
            async with core.store.transaction() as tx:
                await tx.state.set("workers", workers)
        await asyncio.sleep(LOOK_SECONDS)


def worker() -> None:
    """Take turns for the bot that `signoff run` runs on the same PostgreSQL database."""
    settings = wiring.read_settings()
    if not settings.database_url:
        raise SetupError("Workers need SIGNOFF_DATABASE_URL. On SQLite, `signoff run` does it all.")
    configure_logging(logging.INFO, settings.log_format == "json")
    asyncio.run(work(settings))


async def work(settings: Settings) -> None:
    tools = wiring.load_tools(settings)
    async with databases.open_records(settings) as store:
        from bot.store.jobs import open_jobs
        from bot.telegram.service import in_reach

        database, policy = postgres_of(store), await wait_for_front(settings, store)
        async with (
            wiring.open_core(settings, tools, policy, store) as core,
            in_reach(core),
            open_jobs(database) as jobs,
            database.listening(store.publish) as relay,
            wiring.agent_at_work(core, partial(holding_the_chat, store)) as lanes,
        ):
            store.catch_up = partial(follow_policy, core)
            await wiring.check_model(core)
            log.info("Working with %s.", settings.model)
            try:
                await wiring.until_one_ends(wiring.until_signalled(), relay, jobs.work(lanes.run))
            except BaseException:
                await lanes.close()  # our locks may be gone, so nothing more may happen here
                raise
            await clock.pick_up(core)  # others queue for the chats that we are about to leave


async def wait_for_front(settings: Settings, store: Store) -> Policy:
    from bot.store.jobs import has_tables

    while True:
        async with store.transaction() as tx:
            text, home = await tx.state.get("policy"), await tx.state.get(HOME_MARK)
            has_queue = await has_tables(postgres_of(store))
        if text and home and has_queue:
            break
        log.info("Waiting for `signoff run` to start on this database.")
        await asyncio.sleep(LOOK_SECONDS)
    if not (mark := settings.data / HOME_MARK).exists() or mark.read_text() != home:
        raise SetupError(
            f"{settings.home} is not the home that `signoff run` uses, so files would differ "
            "from turn to turn. Mount that home here, and name it in SIGNOFF_HOME."
        )
    return parse_policy(text)


async def follow_policy(core: Core, tx: Transaction) -> None:
    """The front stores what it puts into force, so no worker ever decides by an older policy."""
    if (text := await tx.state.get("policy")) != core.policy.text:
        core.policy = parse_policy(text)


def holding_the_chat(store: Store, advance: Work) -> Work:
    """A missed heartbeat doesn't prove a crash. Only a closed connection frees this lock."""
    database = postgres_of(store)

    async def guarded(chat: Chat) -> None:
        while not await database.claim(f"chat {chat}"):
            await asyncio.sleep(LOCK_RETRY_SECONDS)
        try:
            await advance(chat)
        finally:
            await database.release(f"chat {chat}")

    return guarded
