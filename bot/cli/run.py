"""`signoff run`."""

import asyncio
import logging
import signal
import sys

from bot.agent import clock, housekeeping, policies
from bot.agent.core import Core
from bot.cli import setup, wiring
from bot.logs import configure_logging
from bot.policy import load_policy
from bot.providers import ModelError
from bot.settings import Settings
from tools.errors import SetupError

log = logging.getLogger(__name__)


def run() -> None:
    """Run the bot. The first time, on a terminal, this guides the set-up."""
    settings = wiring.read_settings()
    if lacking := setup.what_is_missing(settings):
        if not sys.stdin.isatty():
            raise SetupError("\n".join([*lacking, "Or run `signoff init` on a terminal."]))
        settings = setup.guide(settings)
    configure_logging(logging.INFO)
    asyncio.run(serve(settings))


async def serve(settings: Settings) -> None:
    tools = wiring.load_tools(settings)
    policy = load_policy(settings, tools)

    from bot.telegram.polling import poll
    from bot.telegram.service import publish_menu, telegram_side

    async with (
        wiring.open_core(settings, tools, policy, settings.database) as core,
        telegram_side(core) as router,
        wiring.working(core),
    ):
        log.info("Running as @%s with %s.", router.bot.username, settings.model)
        for warning in policies.describe_warnings(policy):
            log.warning("%s", warning)
        if not policy.admins:
            link = router.strangers.pairing_link(router.bot.username)
            print(f"\nOpen this link within an hour to become the admin:\n  {link}\n", flush=True)
        chores = asyncio.gather(publish_menu(router.bot), check_model(core))
        try:
            await wiring.until_one_ends(
                until_signalled(),
                poll(router),
                clock.keep_time(core),
                policies.watch(core),
                housekeeping.keep_house(core),
            )
        finally:
            chores.cancel()
            await asyncio.gather(chores, return_exceptions=True)


async def until_signalled() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()
    log.info("Stopping. Running tools get time to finish.")


async def check_model(core: Core) -> None:
    """Also loads the provider's SDK, so that the first message needn't wait for it."""
    try:
        await (await core.models.provider(core.settings.model)).abilities()
    except ModelError as error:
        log.warning("The model is not ready: %s. `signoff doctor` says what to do.", error)
