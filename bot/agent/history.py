"""How messages and calls' results join a chat's history, each with its mark if it is untrusted."""

from bot.gate.origins import expose, exposure_for
from bot.store import Call, Conversation, Entry, Transaction
from bot.text import shorten

AWAITING = "Not run yet: awaiting approval. Its result will come later. Don't send it again."
STILL_RUNNING = "Still running. Its result will come later."


async def record(tx: Transaction, conversation: Conversation, entry: Entry) -> Entry:
    entry.turn, entry.untrusted = conversation.turn, exposure_for(conversation)
    return await tx.history.add(entry)


async def answer_calls(tx: Transaction, conversation: Conversation, calls: list[Call]) -> None:
    """Give each call of the newest reply a result, so that the history is always well paired."""
    for call in calls:
        if call.report != "reply":
            continue
        placeholder = AWAITING if call.stoppable else STILL_RUNNING
        text = call.result if call.ended else placeholder
        details = {"id": call.slot, "name": call.tool}
        entry = Entry(chat=call.chat, role="tool", text=text, details=details)
        await record_result(tx, conversation, call, entry)
        await tx.calls.update(call, report="done" if call.ended else "late")


async def record_late_result(tx: Transaction, conversation: Conversation, call: Call) -> None:
    """Add the result of a call whose place in the history already says that it would come later."""
    text = f"The earlier call with {shorten(call.arguments, 300)} has ended.\n{call.result}"
    event = Entry(chat=call.chat, role="event", text=text, details={"name": call.tool})
    await record_result(tx, conversation, call, event)
    await tx.calls.update(call, report="done")


async def record_result(
    tx: Transaction, conversation: Conversation, call: Call, entry: Entry
) -> None:
    if call.untrusted:
        await expose(tx, conversation, f"tool:{call.tool}")
    elif holds_an_approvers_words(call):
        await expose(tx, conversation, "speaker")
    elif call.exposure and not exposure_for(conversation):  # it has outlived a /new
        await expose(tx, conversation, call.exposure)
    if call.requester not in conversation.speakers:
        speakers = [*conversation.speakers, call.requester]
        await tx.conversations.update(conversation, speakers=speakers)
    if call.editors:
        edit = f"An approver changed the arguments to {shorten(call.arguments, 4000)}"
        entry.text = f"{edit}\n{entry.text}"
    await record(tx, conversation, entry)


def holds_an_approvers_words(call: Call) -> bool:
    """Say whether anyone but the requester edited the call, or wrote why they rejected it."""
    writers: set[int | None] = set(call.editors)
    if call.ending == "reason":
        writers.add(call.decided_by)
    return bool(writers - {call.requester})
