"""Throwing out what has been kept for long enough."""

import asyncio
import time

from bot.agent.core import Core
from tools.trash import empty_old

EVERY_SECONDS = 3600


async def keep_house(core: Core) -> None:
    while True:
        await asyncio.to_thread(empty_old, core.settings.trash)
        await core.store.insist(lambda tx: tx.inbox.forget_old_updates(time.time()))
        await asyncio.sleep(EVERY_SECONDS)
