"""Deadlines are columns. One task sleeps until the nearest."""

import asyncio
import contextlib
import time
from zoneinfo import ZoneInfo

from bot.agent.schedules import Schedules
from bot.cards import agent_receipts
from bot.gate import Gate
from bot.runtime.corrections import follow_the_clock
from bot.runtime.yielding import RightOfWay
from bot.store import Store, Transaction

LONGEST_SLEEP = 60  # the wall clock can jump, as after a suspend


async def pick_up(store: Store) -> None:
    """Wake every chat that has rows left to work on or to send."""
    async with store.transaction() as tx:
        busy = await tx.inbox.chats() | await tx.calls.chats_with_work()
        busy |= await tx.calls.chats_owed_a_receipt()
        for chat in busy | await tx.conversations.in_a_turn():
            tx.signal("work", chat)
        for chat in await tx.errands.chats():
            tx.signal("errand", chat)
        for chat in await tx.outbox.chats():
            tx.signal("send", chat)


async def keep_time(store: Store, gate: Gate, schedules: Schedules, zone: ZoneInfo) -> None:
    """Act on each deadline when it comes, for good."""

    async def act_on_what_is_due(tx: Transaction) -> float:
        now = time.time()
        await follow_the_clock(tx, schedules, now)
        await gate.keep_deadlines(tx, now)
        await schedules.fire_due(tx, now)
        await agent_receipts.send_due(tx, zone, now)  # no deadline: a minute late will do
        await tx.inbox.release(now)
        deadlines = [await table.next_deadline() for table in (tx.calls, tx.inbox, tx.tasks)]
        return min(filter(None, [*deadlines, now + LONGEST_SLEEP]))

    changed = asyncio.Event()
    store.on("deadline", lambda _: changed.set())
    while True:
        changed.clear()
        right_of_way = RightOfWay(store)
        look_again_at = await store.retry_until_stored(act_on_what_is_due)
        if look_again_at <= time.time():  # a backlog, whose sends would crowd out the chats too
            await right_of_way.give()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(look_again_at - time.time(), LONGEST_SLEEP)):
                await changed.wait()
