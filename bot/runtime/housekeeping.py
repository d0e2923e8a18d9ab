"""Throwing out what has been kept for long enough."""

import asyncio
import time

from bot.settings import Settings
from bot.store import Chat, Store
from tools.trash import empty_old

EVERY_SECONDS = 3600
DAY = 86400


async def keep_house(settings: Settings, store: Store) -> None:
    erased_until = 0.0
    while True:
        await asyncio.to_thread(empty_old, settings.trash)
        await store.retry_until_stored(lambda tx: tx.inbox.forget_old_updates(time.time()))
        if days := settings.retention_days:
            cutoff = (time.time() // DAY - days) * DAY  # whole days, so the work is done once a day
            if cutoff > erased_until:
                await erase_before(store, erased_until := cutoff)
        await asyncio.sleep(EVERY_SECONDS)


async def erase_before(store: Store, cutoff: float) -> None:
    pages = 0
    while await store.retry_until_stored(lambda tx: tx.erasure.page_before(cutoff)):
        pages += 1
    if pages:
        async with store.transaction() as tx:
            tx.signal("erased", Chat(0))
