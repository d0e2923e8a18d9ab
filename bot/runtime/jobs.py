"""Running a process's standing jobs side by side, until one ends or a signal comes."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from typing import Any

log = logging.getLogger(__name__)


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
    """Do a chore and then wait for good, so that only its failure ends `until_one_ends`."""
    await chore
    await asyncio.Event().wait()
