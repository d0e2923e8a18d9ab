"""Sending a plan's card, and redrawing it only now and then while its steps run."""

import time
from collections.abc import Awaitable, Callable
from functools import partial

from bot.cards.card import CardWriter
from bot.cards.plan import PlanView, view_of_plan
from bot.gate.copies import is_in_a_burst
from bot.gate.order import is_held_up
from bot.gate.plans import steps_of
from bot.store import Card, Outgoing, Transaction
from bot.store.store import Writes
from bot.telegram.outgoing import plans

PROGRESS_SECONDS = 10


class PlanSender:
    def __init__(
        self,
        writer: CardWriter,
        send_file: Callable[..., Awaitable[None]],
        write: Callable[..., Awaitable[int]],
    ) -> None:
        self._writer, self._send_file, self._write = writer, send_file, write
        self._progress_shown: dict[str, float] = {}  # when, by plan

    async def prepare(
        self, tx: Transaction, card: Card, covered: list[Outgoing]
    ) -> Callable[[], Awaitable[Writes]]:
        """Draw the plan that this card is a step of, and return what sends it."""
        if card.unreachable or (card.message and await self._can_wait(tx, card.plan)):
            return partial(self._send, covered, card, None, silent=True)
        steps = await steps_of(tx, card.plan)
        silent = not card.message and await is_in_a_burst(tx, *steps[0])
        view = await view_of_plan(tx, self._writer, steps)
        return partial(self._send, covered, card, view, silent)

    async def _can_wait(self, tx: Transaction, plan: str) -> bool:
        """Say whether to leave this change out: progress was just shown, and more will follow."""
        now = time.monotonic()
        self._progress_shown = {
            key: at for key, at in self._progress_shown.items() if at > now - PROGRESS_SECONDS
        }
        if not await is_under_way(tx, plan):
            return False
        if plan in self._progress_shown:
            return True
        self._progress_shown[plan] = now
        return False

    async def _send(
        self, covered: list[Outgoing], card: Card, view: PlanView | None, silent: bool
    ) -> Writes:
        message, attached = card.message, card.attached
        if view:
            # A new policy's reasons can make a plan outgrow the message that it has.
            if not attached and (view.choices or not message) and not plans.fits(view):
                # If this fails, so does the card: nothing can be approved unseen.
                content = view.in_full().encode()
                await self._send_file(card.chat, "steps.txt", content, urgent=True, silent=True)
                attached = True
            text, buttons = plans.lay_out(view, attached), plans.keyboard_of(view, card.plan)
            message = await self._write(card.chat, text, buttons, message, True, silent=silent)

        async def record(tx: Transaction) -> None:
            if message and (message, attached) != (card.message, card.attached):
                tx.signal("posted", card.chat)
                await tx.cards.place_plan(card.plan, message, attached)
            for item in covered:
                await tx.outbox.remove(item)

        return record


async def is_under_way(tx: Transaction, plan: str) -> bool:
    """Say whether a step is running or about to, so that its end will redraw the card."""
    call = await tx.calls.next_in_plan(plan)
    if not call or call.state == "running":
        return bool(call)
    return not is_held_up(call, await tx.calls.first_to_wait_for(call))
