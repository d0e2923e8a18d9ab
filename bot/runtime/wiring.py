"""Putting the parts together."""

import asyncio
import contextlib
import logging
import os
import signal
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from pydantic import SecretStr

from bot.agent import tools as own_tools
from bot.agent.context.window import instructions
from bot.agent.loop import Agent
from bot.agent.source import Core
from bot.gate import policy_file as policies
from bot.gate import recovery as restoring
from bot.gate import tool_changes as servers
from bot.logs import configure_logging
from bot.policy import Policy
from bot.providers import ModelError, Models
from bot.providers.models import require_extra
from bot.runtime import clock
from bot.runtime.lanes import Lanes, Work
from bot.settings import Settings, load_settings
from bot.store import Store
from tools.redaction import keep_secret
from tools.registry import Registry

log = logging.getLogger(__name__)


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


@contextlib.asynccontextmanager
async def open_core(
    settings: Settings, tools: Registry, policy: Policy, store: Store
) -> AsyncIterator[Core]:
    # A mistake in any of these should stop the start, rather than a turn.
    _ = instructions(settings), settings.zone
    for model in filter(None, [settings.model, settings.fallback_model, *settings.models]):
        require_extra(model)
    async with contextlib.aclosing(Models(settings)) as models:
        core = Core(settings, store, tools, models, policy)
        async with store.transaction() as tx:
            await servers.recall(core, tx)
        yield core


async def take_charge(core: Core) -> None:
    """For the one process that reads the policy file."""
    async with core.store.transaction() as tx:
        await restoring.ask_again(core, tx)
        await policies.adopt(core, tx, core.policy)


@contextlib.asynccontextmanager
async def agent_at_work(
    core: Core, guard: Callable[[Work], Work] = lambda work: work
) -> AsyncIterator[Lanes]:
    """On the way out, running tools get time to finish."""
    agent = Agent(core)
    lanes = Lanes(guard(agent.advance))
    async with servers.connected(core):
        try:
            yield lanes
        finally:
            agent.wind_down()
            await lanes.close(core.settings.shutdown_grace)


@contextlib.asynccontextmanager
async def working(core: Core) -> AsyncIterator[Lanes]:
    """This process works on every chat."""
    async with agent_at_work(core) as lanes:
        core.store.on("work", lanes.wake)
        await clock.pick_up(core)
        yield lanes


async def until_signalled() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()
    log.info("Stopping. Running tools get time to finish.")


async def until_one_ends(*jobs: Coroutine[Any, Any, Any]) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        ended.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def then_wait(chore: Coroutine[Any, Any, None]) -> None:
    """For a job of `until_one_ends` whose success ends nothing."""
    await chore
    await asyncio.Event().wait()


async def check_model(core: Core) -> None:
    """Also loads the provider's SDK, so that the first message needn't wait for it."""
    try:
        await (await core.models.provider(core.settings.model)).abilities()
    except ModelError as error:
        log.warning("The model is not ready: %s. `signoff doctor` says what to do.", error)
