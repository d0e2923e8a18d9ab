"""Button presses. Their data can be made up, so it only ever names a row; the rows decide."""

from bot.agent import approvals
from bot.store import Card
from bot.telegram.visit import Visit


async def on_tap(visit: Visit, data: str, message: int | None) -> str:
    """Returns what to tell the person."""
    core, tx, person = visit.core, visit.tx, visit.person.id
    action, _, card_id = data.partition(":")
    card = await tx.cards.get(card_id)
    call = card and await tx.calls.get(card.call)
    if not card or not call or action not in ("approve", "reject"):
        return visit.words("tap.gone")
    if message and card.chat == visit.chat and not await tx.cards.at(visit.chat, message):
        # A send that timed out and was repeated left this copy. It closes with the others.
        twin = Card(call=call.id, chat=card.chat, reader=card.reader, message=message)
        await tx.cards.add(twin)
    if action == "approve":
        return await approvals.approve(core, tx, call, person)
    return await approvals.reject(core, tx, call, person)
