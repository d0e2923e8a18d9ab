"""Putting the parts together."""

import asyncio
import contextlib
import fcntl
import logging
import os
from collections.abc import AsyncIterator, Coroutine, Iterator
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from bot.agent import clock, own_tools, policies, servers
from bot.agent.core import Core
from bot.agent.loop import Agent
from bot.agent.window import instructions
from bot.lanes import Lanes
from bot.logs import configure_logging
from bot.policy import Policy
from bot.providers import Models
from bot.settings import Settings, load_settings
from bot.store import Store
from bot.store.sqlite import Sqlite
from tools.errors import SetupError
from tools.redaction import keep_secret
from tools.registry import Registry


def read_settings() -> Settings:
    """From here on, secrets are kept out of logs, chats and the model's view."""
    settings = load_settings()
    keep_secret(value.get_secret_value() for _, value in settings if isinstance(value, SecretStr))
    return settings


def load_tools(settings: Settings) -> Registry:
    for name, variable in Settings.variables().items():
        if isinstance(getattr(settings, name), SecretStr):
            os.environ.pop(variable, None)  # or a tool's child process would inherit it
    os.environ["SIGNOFF_HOME"] = str(settings.home)
    registry = Registry(settings)
    registry.add_builtins()
    registry.add_builtins(own_tools)
    registry.add_custom(settings.home / "custom_tools")
    registry.add_servers()
    return registry


def survey_tools(settings: Settings) -> Registry:
    """For a command that looks at the tools and runs none."""
    registry = load_tools(settings)
    configure_logging(logging.ERROR)
    asyncio.run(registry.survey())
    return registry


@contextlib.contextmanager
def sole_use(database: Path) -> Iterator[None]:
    """The kernel drops the lock with the process, so a crash leaves none behind."""
    database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with database.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            home = database.parent.parent
            raise SetupError(f"Signoff is already running in {home}. Stop it first.") from None
        yield


@contextlib.asynccontextmanager
async def open_store(database: Path) -> AsyncIterator[Store]:
    async with contextlib.aclosing(await Store.open(await Sqlite.open(database))) as store:
        yield store


def open_records(settings: Settings) -> contextlib.AbstractAsyncContextManager[Store]:
    """The bot's database, whether or not the bot is running."""
    if not settings.database.exists():
        raise SetupError(f"Nothing is recorded in {settings.home} yet. Is SIGNOFF_HOME right?")
    return open_store(settings.database)


@contextlib.asynccontextmanager
async def open_core(
    settings: Settings, tools: Registry, policy: Policy, database: Path
) -> AsyncIterator[Core]:
    # A mistake in either should stop the start, rather than a turn.
    _ = instructions(settings), settings.zone
    with sole_use(database):
        async with open_store(database) as store, contextlib.aclosing(Models(settings)) as models:
            core = Core(settings, store, tools, models, policy)
            async with store.transaction() as tx:
                await servers.recall(core, tx)
                await policies.adopt(core, tx, policy)
            yield core


@contextlib.asynccontextmanager
async def working(core: Core) -> AsyncIterator[Lanes]:
    """The agent at work on every chat. On the way out, running tools get time to finish."""
    agent = Agent(core)
    lanes = Lanes(agent.advance)
    core.store.on("work", lanes.wake)
    async with servers.connected(core):
        await clock.pick_up(core)
        try:
            yield lanes
        finally:
            agent.wind_down()
            await lanes.close(core.settings.shutdown_grace)


async def until_one_ends(*jobs: Coroutine[Any, Any, Any]) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        ended.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
