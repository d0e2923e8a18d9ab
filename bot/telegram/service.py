"""The Telegram side as a whole: listening and sending, for as long as the block lasts."""

import contextlib
import logging
from collections.abc import AsyncIterator
from functools import partial

from telegram import Bot
from telegram.error import TelegramError

from bot.agent.source import Core
from bot.locales import FALLBACK, FILES, words_for
from bot.runtime.lanes import Lanes
from bot.telegram.addresses import Addresses
from bot.telegram.api import connect
from bot.telegram.commands.chat import MENU
from bot.telegram.incoming.attachments import download
from bot.telegram.incoming.polling import poll
from bot.telegram.incoming.router import Router
from bot.telegram.outgoing.live import Live, remove_leftovers
from bot.telegram.outgoing.pacing import Pacer
from bot.telegram.outgoing.sender import Sender

log = logging.getLogger(__name__)
LAST_SENDS_SECONDS = 3


@contextlib.asynccontextmanager
async def in_reach(core: Core) -> AsyncIterator[Live]:
    """What a turn needs of Telegram directly: uploads, and showing its progress."""
    async with connect(core.settings, patient=True) as bot:
        addresses = Addresses(core)
        await core.store.insist(addresses.load)
        core.progress = live = Live(core, bot, addresses, Pacer(core.settings.send_limits))
        core.download = partial(download, bot)
        async with contextlib.aclosing(live):
            yield live


@contextlib.asynccontextmanager
async def telegram_side(core: Core) -> AsyncIterator[Router]:
    async with in_reach(core) as live:
        sending = Lanes(Sender(core, live.bot, live.addresses, live.pacer).drain)
        core.store.on("send", sending.wake)
        await core.store.insist(remove_leftovers)
        try:
            yield Router(core, live.bot, live.addresses)
        finally:
            await sending.close(LAST_SENDS_SECONDS)


async def receive(router: Router) -> None:
    if router.core.settings.webhook_url:
        from bot.telegram.incoming.webhook import listen

        await listen(router)
    else:
        await poll(router)


async def publish_menu(bot: Bot) -> None:
    try:
        for language in (name for name in FILES if len(name) == 2):  # all that Telegram takes
            menu = [(name, words_for(language)(f"menu.{name}")) for name in MENU]
            await bot.set_my_commands(
                menu, language_code=None if language == FALLBACK else language
            )
    except TelegramError as error:
        log.warning("Could not set the command menu: %s", error)
