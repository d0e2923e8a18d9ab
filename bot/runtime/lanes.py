"""Work that runs one at a time for each chat, and side by side across chats."""

import asyncio
import contextvars
import logging
import signal
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from bot.logs import log_about
from bot.stalls import Stalls
from bot.store import Chat, DatabaseDamaged, Store, StoreError

log = logging.getLogger(__name__)
PAUSE_AFTER_ERROR = 1
Work = Callable[[Chat], Awaitable[None]]


def supervised(work: Work, store: Store, stalls: Stalls, cause: str) -> Work:
    """Count a chat as stalled from a failure until its work next ends well, and report damage."""

    async def watched(chat: Chat) -> None:
        try:
            await work(chat)
        except Exception as error:
            stalls.begin(cause, chat)
            if isinstance(error, DatabaseDamaged):
                store.damage.report(error)
            raise
        stalls.end(cause, chat)

    return watched


class Lanes:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._tasks: dict[Chat, asyncio.Task[None]] = {}
        self._woken: set[Chat] = set()
        self._closed = False

    def wake(self, chat: Chat) -> None:
        """Have the work run at least once more, from its start."""
        self._woken.add(chat)
        if chat not in self._tasks and not self._closed:
            apart = contextvars.Context()  # a tool's commit may wake us, but this is not its work
            self._tasks[chat] = asyncio.create_task(self._drive(chat), context=apart)

    def start(self, chat: Chat) -> bool:
        """Wake the chat if it is idle, and say whether it was.

        This is safe before a commit: work whose writes keep failing can't wake itself with it.
        """
        if is_idle := chat not in self._tasks:
            self.wake(chat)
        return is_idle

    async def run(self, chat: Chat) -> None:
        """Wake the chat and wait for it. Cancelling this leaves the work going."""
        self.wake(chat)
        if task := self._tasks.get(chat):
            await asyncio.wait([task])

    async def settle(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks.values())

    async def close(self, grace: float = 0) -> None:
        self._closed = True
        if tasks := list(self._tasks.values()):
            await asyncio.wait(tasks, timeout=grace)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _drive(self, chat: Chat) -> None:
        log_about(chat=chat)
        try:
            while chat in self._woken:
                self._woken.discard(chat)
                try:
                    await self._work(chat)
                except DatabaseDamaged as error:
                    log.error("Chat %s cannot go on: %s", chat, error)
                    return
                except StoreError as error:
                    if self._closed:
                        return
                    log.error("Chat %s is held up: %s", chat, error)
                    self._woken.add(chat)
                    await asyncio.sleep(PAUSE_AFTER_ERROR)
                except Exception:  # a bug, which trying again at once would not cure
                    log.exception("Chat %s is held up until it is next woken", chat)
        finally:
            del self._tasks[chat]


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
