"""`signoff worker`: takes the turns of a cluster's chats."""

import asyncio
import contextlib
import itertools
import logging
from functools import partial
from typing import TYPE_CHECKING

from bot.agent.source import Core
from bot.gate import tool_changes as servers
from bot.logs import configure_logging
from bot.policy import Policy, parse_policy
from bot.runtime import clock, databases, wiring
from bot.runtime.cluster import LOOK_SECONDS, build_of, postgres_of
from bot.runtime.lanes import Work
from bot.settings import Settings
from bot.store import Chat, Store, Transaction
from bot.store.migrate import MIGRATIONS, format_version
from tools.errors import SetupError
from tools.registry import Registry

if TYPE_CHECKING:
    from bot.telegram.addresses import Addresses

log = logging.getLogger(__name__)
LOCK_RETRY_SECONDS = 0.5
TRIES_PER_WARNING = 60


def worker() -> None:
    """Take turns for the bot that `signoff run` runs on the same PostgreSQL database."""
    settings = wiring.read_settings()
    if not settings.database_url:
        raise SetupError("Workers need SIGNOFF_DATABASE_URL. On SQLite, `signoff run` does it all.")
    configure_logging(logging.INFO, settings.log_format == "json")
    asyncio.run(work(settings))


async def work(settings: Settings) -> None:
    tools = wiring.load_tools(settings)
    async with contextlib.aclosing(Store(await databases.open_existing(settings))) as store:
        from bot.store.jobs import open_jobs
        from bot.telegram.service import in_reach

        while not (policy := await policy_of_front(settings, tools, store)):
            log.info(
                "Waiting for `signoff run` on this database, with this version and these tools."
            )
            await asyncio.sleep(LOOK_SECONDS)
        async with (
            wiring.open_core(settings, tools, policy, store) as core,
            in_reach(core) as live,
            open_jobs(postgres_of(store)) as jobs,
            postgres_of(store).listening(store.publish) as relay,
            wiring.agent_at_work(core, partial(holding_the_chat, store)) as lanes,
        ):
            store.catch_up = partial(catch_up, core)
            await wiring.check_model(core)
            log.info("Working with %s.", settings.model)
            ends = wiring.until_signalled(), until_outdated(core, live.addresses)
            try:
                await wiring.until_one_ends(*ends, relay, jobs.work(lanes.run))
            except BaseException:
                await lanes.close()  # our locks may be gone, so nothing more may happen here
                raise
            await clock.pick_up(core)  # others queue for the chats that we are about to leave


async def policy_of_front(settings: Settings, tools: Registry, store: Store) -> Policy | None:
    """None until a front that is like this worker has started."""
    if not await postgres_of(store).has_tables():
        return None
    if await format_version(store.database) < len(MIGRATIONS):
        return None
    async with store.transaction() as tx:
        front, text = await tx.state.get("front"), await tx.state.get("policy")
    mark = settings.data / databases.HOME_MARK
    if front and not (mark.exists() and mark.read_text() == front["home"]):
        raise SetupError(
            f"{settings.home} is not the home that `signoff run` uses, so files would differ "
            "from turn to turn. Mount that home here, and name it in SIGNOFF_HOME."
        )
    return parse_policy(text) if front and front["build"] == build_of(tools) else None


async def catch_up(core: Core, tx: Transaction) -> None:
    """The front stores what it puts into force, so no worker ever decides by an older policy."""
    if (text := await tx.state.get("policy")) != core.policy.text:
        core.policy = parse_policy(text)
    await servers.recall(core, tx)


async def until_outdated(core: Core, addresses: "Addresses") -> None:
    build = build_of(core.tools)
    while (await core.store.insist(lambda tx: tx.state.get("front")))["build"] == build:
        await core.store.insist(addresses.load)
        await asyncio.sleep(LOOK_SECONDS)
    log.warning("The front has started with another version or other tools. Start this again.")


def holding_the_chat(store: Store, advance: Work) -> Work:
    """A missed heartbeat doesn't prove a crash. Only a closed connection frees this lock."""
    database = postgres_of(store)

    async def guarded(chat: Chat) -> None:
        for tries in itertools.count(1):
            if await database.claim(f"chat {chat}"):
                break
            if tries % TRIES_PER_WARNING == 0:
                log.warning("A silent worker still holds this chat. If it is frozen, kill it.")
            await asyncio.sleep(LOCK_RETRY_SECONDS)
        try:
            await advance(chat)
        finally:
            await database.release(f"chat {chat}")

    return guarded
