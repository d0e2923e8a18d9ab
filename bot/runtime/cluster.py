"""`signoff run` as the front of a cluster: it hands chats to workers, and watches over them."""

import asyncio
import json
import logging
import secrets
import time
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, cast

from bot.agent.source import Core
from bot.gate import tool_changes as servers
from bot.runtime import clock, databases, wiring
from bot.runtime.lanes import Lanes
from bot.store import Store
from bot.store.tables.audit import digest
from tools.registry import Registry

if TYPE_CHECKING:
    from bot.store.jobs import Jobs
    from bot.store.postgres import Postgres

log = logging.getLogger(__name__)
LOOK_SECONDS = 2
SWEEP_SECONDS = 60


def postgres_of(store: Store) -> "Postgres":
    return cast("Postgres", store.database)


async def become_front(core: Core) -> None:
    from bot.store.jobs import create_tables

    if not (mark := core.settings.data / databases.HOME_MARK).exists():
        mark.write_text(secrets.token_hex(16))
    async with core.store.transaction() as tx:
        await create_tables(postgres_of(core.store))
        await tx.state.set("front", {"home": mark.read_text(), "build": build_of(core.tools)})
    core.store.catch_up = partial(servers.recall, core)


def build_of(tools: Registry) -> str:
    """What the front and its workers must have alike, and can't read from the rows."""
    own = [
        (name, t.parameters, str(t.marks))
        for name, t in sorted(tools.known.items())
        if not t.server
    ]
    versions = [version("signoff"), version("procrastinate")]
    return digest(json.dumps([versions, own, sorted(tools.servers)]))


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
    from bot.telegram.outgoing.live import remove_leftovers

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
