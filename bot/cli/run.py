"""`signoff run`."""

import asyncio
import contextlib
import logging
import sys

from bot.cli import setup
from bot.gate import policy_file as policies
from bot.logs import configure_logging
from bot.policy import load_policy
from bot.runtime import clock, cluster, databases, housekeeping, wiring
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
    configure_logging(logging.INFO, settings.log_format == "json")
    asyncio.run(serve(settings))


async def serve(settings: Settings) -> None:
    tools = wiring.load_tools(settings)
    policy = load_policy(settings, tools)

    from bot.telegram.service import publish_menu, receive, telegram_side

    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        store = await enter(databases.open_as_owner(settings))
        core = await enter(wiring.open_core(settings, tools, policy, store))
        await wiring.take_charge(core)
        router = await enter(telegram_side(core))
        if settings.status_listen:
            from bot.runtime.status import status_endpoints

            await enter(status_endpoints(core, settings.status_listen))
        if settings.database_url:
            await cluster.become_front(core)
            duties = [cluster.hand_out_work(core)]
        else:
            await enter(wiring.working(core))
            duties = [wiring.check_model(core)]
        log.info("Running as @%s with %s.", router.bot.username, settings.model)
        for warning in policies.describe_warnings(policy):
            log.warning("%s", warning)
        if not policy.admins:
            link = router.strangers.pairing_link(router.bot.username)
            print(f"\nOpen this link within an hour to become the admin:\n  {link}\n", flush=True)
        await wiring.until_one_ends(
            wiring.until_signalled(),
            receive(router),
            clock.keep_time(core),
            policies.watch(core),
            housekeeping.keep_house(core),
            *map(wiring.then_wait, [publish_menu(router.bot), *duties]),
        )
