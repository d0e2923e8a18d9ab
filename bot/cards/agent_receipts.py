"""What other agents did without a card, in so few messages that a loop can't bury a phone.

These receipts have no Undo: that is a call in the assistant's chat, whose model would hear of it.
"""

from zoneinfo import ZoneInfo

from bot.cards.phrases import action_of
from bot.cards.receipts import RECEIPT_LINES, lines_for
from bot.locales import Words, words_for
from bot.store import Call, Chat, Outgoing, Transaction

SECONDS_BETWEEN = 600  # two receipts of one agent
KEPT_IN_THE_TRASH = ("changed", "deleted")


async def send_due(tx: Transaction, default_zone: ZoneInfo, now: float) -> None:
    """Send a receipt for each agent that is owed one and has had none lately."""
    for thread in await tx.calls.chats_owed_a_receipt():
        if not thread.agent:
            continue
        last_sent = tx.facts.receipt_sent_at(thread)
        if abs(now - (await last_sent.get() or 0)) < SECONDS_BETWEEN:  # a clock can be set back
            continue
        calls, count = await tx.calls.take_for_receipt(thread, RECEIPT_LINES)
        if calls:
            await send(tx, thread, calls, count - len(calls), default_zone)
            await last_sent.set(now)


async def send(
    tx: Transaction, thread: Chat, calls: list[Call], more: int, default_zone: ZoneInfo
) -> None:
    reader = await tx.people.find(thread.id)
    words, zone = words_for(reader.language), reader.zone_or(default_zone)
    listed = dict.fromkeys(line for call in calls for line in lines_of(call, words, zone))
    lines = [words("agent.receipt", agent=thread.agent), *(f"• {line}" for line in listed)]
    if more:
        lines.append(words("receipt.more", count=more))
    if any(change.kind in KEPT_IN_THE_TRASH for call in calls for change in call.changes):
        lines += ["", words("agent.receipt_undo")]
    await tx.outbox.add(Outgoing(chat=thread, kind="notice", text="\n".join(lines), silent=True))


def lines_of(call: Call, words: Words, zone: ZoneInfo) -> list[str]:
    if call.changes:
        return lines_for(call.changes, [], words, zone)
    title = action_of(call, words)
    if call.state == "unknown":
        return [words("agent.receipt_unknown", title=title)]
    return [words("agent.receipt_reported", title=title) if call.caller_runs else title]
