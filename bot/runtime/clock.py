"""Deadlines are columns. One task sleeps until the nearest."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable

from bot.agent import schedules
from bot.agent.source import Core, tell
from bot.gate import approvals
from bot.store import StoreError, Transaction

log = logging.getLogger(__name__)
LONGEST_SLEEP = 60  # the wall clock can jump, as after a suspend


async def pick_up(core: Core) -> None:
    """Wake every chat that has rows left to work on or to send."""
    async with core.store.transaction() as tx:
        busy = await tx.inbox.chats() | await tx.calls.chats_with_work()
        for chat in busy | await tx.conversations.in_a_turn():
            tx.signal("work", chat)
        for chat in await tx.outbox.chats():
            tx.signal("send", chat)


async def went_well(work: Awaitable[None]) -> bool:
    """One bad row must not stop the clock for everyone."""
    try:
        await work
    except StoreError:
        raise
    except Exception:
        log.exception("Could not act on a deadline")
        return False
    return True


async def tick(core: Core, tx: Transaction, now: float) -> float:
    """Act on what is due, and say when to look again."""
    for call in await tx.calls.overdue(now):
        await approvals.expire(tx, call)
    for call in await tx.calls.to_remind(now):
        await went_well(approvals.remind(core, tx, call))
    for task in await tx.tasks.due(now):
        if not await went_well(schedules.fire(core, tx, task, now)):
            await tx.tasks.remove(task)
            await tell(tx, task.chat, task.owner, "tasks.failed", text=task.text)
    await tx.inbox.release(now)
    deadlines = [await table.next_deadline() for table in (tx.calls, tx.inbox, tx.tasks)]
    return min(filter(None, [*deadlines, now + LONGEST_SLEEP]))


async def keep_time(core: Core) -> None:
    changed = asyncio.Event()
    core.store.on("deadline", lambda _: changed.set())
    while True:
        changed.clear()
        deadline = await core.store.insist(lambda tx: tick(core, tx, time.time()))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(deadline - time.time()):
                await changed.wait()
