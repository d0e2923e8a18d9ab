"""Raising cards, and keeping them in line with the policy and the clock."""

import time
from collections import defaultdict

from bot.agent.source import Core, notify
from bot.cards.card import title_of
from bot.gate import judge as gate
from bot.gate.runner import preview_of
from bot.locales import words_for
from bot.store import Call, Card, Chat, Transaction
from tools import Context, Preview, ToolError

LONGEST_NOTICE = 3600  # of the reminder, before a card expires
MAX_SHOWN_AGAIN = 20


async def raise_cards(core: Core, pending: list[tuple[Call, Context]]) -> None:
    """Previews are made first, outside the transaction, since they run a tool's own code."""
    previews: dict[str, Preview | ToolError | None] = {}
    for call, context in pending:
        try:
            previews[call.id] = call.preview or await preview_of(core, call, context)
        except ToolError as error:
            previews[call.id] = error
    async with core.store.transaction() as tx:
        raised = []
        for call_id, preview in previews.items():
            current = await tx.calls.get(call_id)
            if not current or current.state != "pending":
                continue
            if isinstance(preview, ToolError):
                failure = f"Error: {preview} Nothing ran."
                tool = core.tools.known.get(current.tool)
                await tx.calls.update(
                    current, untrusted=bool(tool and core.policy.marks(tool).untrusted)
                )
                await tx.calls.move(current, "denied", ending="invalid", result=failure)
            else:
                await tx.calls.update(current, preview=preview, asked_at=time.time())
                await review(core, tx, current)
                raised.append(current)
        await offer_approve_all(tx, [call for call in raised if call.state == "pending"])


async def offer_approve_all(tx: Transaction, calls: list[Call]) -> None:
    """The last of a reply's cards in each chat gets the button, so all are shown before it."""
    shown: dict[tuple[int, Chat], list[Card]] = defaultdict(list)
    for call in calls if len(calls) > 1 else ():
        for card in await tx.cards.of(call.id):
            if call.reply and card.reader in call.verdict.approvers and not card.message:
                shown[call.reply, card.chat].append(card)
    for cards in shown.values():
        if len(cards) > 1:
            await tx.cards.update(cards[-1], covers=[card.id for card in cards])


async def review(core: Core, tx: Transaction, call: Call) -> gate.Judgement:
    """Bring a waiting call and its cards in line with the policy as it is now."""
    judgement = await gate.judge(core, tx, call)
    if judgement.action == "deny":
        await gate.deny(tx, call, judgement)
        return judgement
    assert call.asked_at
    timeout = judgement.decision.timeout
    expires_at = min(call.asked_at + timeout, call.expires_at or float("inf"))
    same_but_for_version = {"policy": call.verdict.policy, "line": call.verdict.line}
    if expires_at != call.expires_at:
        reminded = call.expires_at and not call.remind_at
        remind_at = None if reminded else expires_at - min(LONGEST_NOTICE, timeout / 4)
        await tx.calls.update(call, expires_at=expires_at, remind_at=remind_at)
        tx.signal("deadline", call.chat)
    elif judgement.verdict.model_copy(update=same_but_for_version) == call.verdict:
        return judgement
    if judgement.verdict != call.verdict:
        await tx.calls.update(call, verdict=judgement.verdict)
        tx.calls.note(call, "reviewed", None, decision=call.verdict)
    await tx.cards.refresh(call.id)
    # The requester always gets a copy: it has buttons only if they may approve.
    places = {Chat(person): person for person in judgement.approvers - {call.requester}}
    shown = {card.chat for card in await tx.cards.of(call.id)}
    for chat, reader in ({call.chat: call.requester} | places).items():
        if chat not in shown:
            await tx.cards.add(Card(call=call.id, chat=chat, reader=reader))
    return judgement


async def expire(tx: Transaction, call: Call) -> None:
    result = "Expired: nobody approved it in time. It did not run. Don't send it again unasked."
    await tx.calls.move(call, "expired", result=result)


async def remind(core: Core, tx: Transaction, call: Call) -> None:
    await tx.calls.update(call, remind_at=None)
    for chat, person in (await undecided_readers(tx, call)).items():
        reader = await tx.people.find(person)
        words = words_for(reader.language)
        when = words.moment(call.expires_at or 0, core.zone_of(reader))
        await notify(tx, chat, words("card.reminder", title=title_of(call, words), when=when))


async def undecided_readers(tx: Transaction, call: Call) -> dict[Chat, int]:
    undecided = set(call.verdict.approvers) - set(call.votes)
    cards = await tx.cards.of(call.id)
    return {c.chat: c.reader for c in cards if c.reader in undecided and not c.unreachable}


async def show_again(tx: Transaction, chat: Chat, person: int) -> int:
    """Fresh copies of the cards that wait for this person. A group sees only its own."""
    calls = [
        call
        for call in await tx.calls.waiting()
        if person in (*call.verdict.approvers, call.requester)
        and (call.chat == chat or not chat.is_group)
    ]
    for call in calls[:MAX_SHOWN_AGAIN]:
        stale = [card for card in await tx.cards.of(call.id) if card.chat == chat]
        for card in stale:
            if card.unreachable:
                await tx.cards.remove(card)
                await tx.cards.refresh(call.id)
        if all(card.message or card.unreachable for card in stale):  # else one is on its way
            await tx.cards.add(Card(call=call.id, chat=chat, reader=person))
    return len(calls)
