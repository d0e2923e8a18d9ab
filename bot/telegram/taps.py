"""Button presses. Their data can be made up, so it only ever names a row; the rows decide."""

import re
from collections.abc import Awaitable, Callable

from bot.agent import approvals
from bot.store import Card
from bot.telegram import admin
from bot.telegram.visit import Visit

Tap = Callable[[Visit, str], Awaitable[str]]  # returns what to tell the person
ADMINS_TAPS: dict[str, tuple[str, Tap]] = {"add_member": (r"[1-9][0-9]{0,17}", admin.add_member)}


async def on_tap(visit: Visit, data: str) -> str:
    action, _, subject = data.partition(":")
    if action in ADMINS_TAPS and re.fullmatch(ADMINS_TAPS[action][0], subject):
        if not visit.by_admin:
            return visit.words("chat.admins_only")
        return await ADMINS_TAPS[action][1](visit, subject)
    core, tx, person = visit.core, visit.tx, visit.person.id
    card = await tx.cards.get(subject)
    call = card and await tx.calls.get(card.call)
    if not card or not call or action not in ("approve", "reject"):
        return visit.words("tap.gone")
    if visit.tapped and card.chat == visit.chat and not await tx.cards.at(visit.chat, visit.tapped):
        # A send that timed out and was repeated left this copy. It closes with the others.
        twin = Card(call=call.id, chat=card.chat, reader=card.reader, message=visit.tapped)
        await tx.cards.add(twin)
    if action == "approve":
        return await approvals.approve(core, tx, call, person)
    return await approvals.reject(core, tx, call, person)
