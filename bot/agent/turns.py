"""How turns begin and end, and how results join the history. Rows only: no model, no tool."""

import json

from bot.agent.source import notify, words_of
from bot.store import Call, Chat, Conversation, Entry, Incoming, Transaction
from bot.store.tables.cards import random_id
from bot.text import shorten
from tools.redaction import redact

AWAITING = "Not run yet: awaiting approval. Its result will come later. Don't send it again."
STILL_RUNNING = "Still running. Its result will come later."


async def begin(tx: Transaction, conversation: Conversation, item: Incoming) -> None:
    text = redact(item.text)
    if conversation.chat.is_group:
        name = json.dumps((await tx.people.find(item.sender)).name, ensure_ascii=False)
        # Only a speaker's label begins a line, so that none can write another's.
        text = "\n  ".join(f"[{name}, id {item.sender}] {text}".splitlines())
    await hand_over(tx, conversation, random_id(), item.sender)
    if item.untrusted:
        await expose(tx, conversation, item.untrusted)
    details = {"images": item.images} if item.images else {}
    entry = Entry(chat=item.chat, role="user", sender=item.sender, text=text, details=details)
    await record(tx, conversation, entry)
    await tx.links.add(item.chat, item.sender, item.links)
    await tx.inbox.remove(item)


async def resume(tx: Transaction, conversation: Conversation, late: list[Call]) -> None:
    """Late results continue their own turn, with its requester's rights."""
    await hand_over(tx, conversation, late[0].turn, late[0].requester)
    for call in late:
        if call.turn == conversation.turn:
            await report_as_event(tx, conversation, call)


async def hand_over(tx: Transaction, conversation: Conversation, turn: str, person: int) -> None:
    speakers = conversation.speakers
    await tx.conversations.update(
        conversation,
        turn=turn,
        requester=person,
        steps=0,
        speakers=speakers if person in speakers else [*speakers, person],
        # One speaker's words are untrusted text for the next.
        exposures=conversation.exposures + (person != conversation.requester),
    )


def exposure_for(conversation: Conversation) -> str:
    """Where untrusted text in the context came from, as the current requester must see it."""
    others = set(conversation.speakers) - {conversation.requester}
    return conversation.exposure or ("speaker" if others else "")


async def expose(tx: Transaction, conversation: Conversation, source: str) -> None:
    exposures = conversation.exposures + 1
    await tx.conversations.update(conversation, exposure=source, exposures=exposures)


async def record(tx: Transaction, conversation: Conversation, entry: Entry) -> Entry:
    entry.untrusted = exposure_for(conversation)
    return await tx.history.add(entry)


async def report(tx: Transaction, conversation: Conversation, call: Call, entry: Entry) -> None:
    if call.untrusted:
        await expose(tx, conversation, f"tool:{call.tool}")
    elif {*call.editors, *([call.decided_by] if call.ending == "reason" else [])} - {
        call.requester
    }:
        await expose(tx, conversation, "speaker")  # an approver's edit, or reason for rejecting
    elif call.exposure and not exposure_for(conversation):  # it has outlived a /new
        await expose(tx, conversation, call.exposure)
    if call.requester not in conversation.speakers:
        await tx.conversations.update(
            conversation, speakers=[*conversation.speakers, call.requester]
        )
    if call.editors:
        edit = f"An approver changed the arguments to {shorten(call.arguments, 4000)}"
        entry.text = f"{edit}\n{entry.text}"
    await record(tx, conversation, entry)


async def report_as_event(tx: Transaction, conversation: Conversation, call: Call) -> None:
    text = f"The earlier call with {shorten(call.arguments, 300)} has ended.\n{call.result}"
    event = Entry(chat=call.chat, role="event", text=text, details={"name": call.tool})
    await report(tx, conversation, call, event)
    await tx.calls.update(call, report="done")


async def answer_calls(tx: Transaction, conversation: Conversation, calls: list[Call]) -> None:
    """Give each call of the newest reply a result, so that the history is always well paired."""
    for call in calls:
        if call.report != "reply":
            continue
        text = call.result if call.ended else AWAITING if call.stoppable else STILL_RUNNING
        details = {"id": call.slot, "name": call.tool}
        entry = Entry(chat=call.chat, role="tool", text=text, details=details)
        await report(tx, conversation, call, entry)
        await tx.calls.update(call, report="done" if call.ended else "late")


async def end(tx: Transaction, conversation: Conversation, key: str = "", **values: object) -> None:
    """End the turn, with a notice if `key` names one. Waiting cards stay live."""
    await answer_calls(tx, conversation, await tx.calls.unreported(conversation.chat))
    await tx.conversations.update(conversation, turn="")
    if key:
        words = await words_of(tx, conversation.requester)
        await notify(tx, conversation.chat, words(key, **values))


async def withdraw(tx: Transaction, calls: list[Call], by: int | None) -> int:
    """Cancel what hasn't begun, and let none of these resume a turn. Returns the number."""
    stoppable = [call for call in calls if call.stoppable]
    for call in stoppable:
        await tx.calls.move(call, "cancelled", by, result="Cancelled. It did not run.")
    for call in calls:
        if call.report == "late":
            await tx.calls.update(call, report="quiet")
    return len(stoppable)


async def interrupt(
    tx: Transaction, conversation: Conversation, by: int | None, whose: int | None = None
) -> int:
    """Stop the turn and withdraw the calls of one person, or of everyone."""

    async def theirs() -> list[Call]:
        calls = await tx.calls.unreported(conversation.chat)
        return [call for call in calls if whose in (None, call.requester)]

    cancelled = await withdraw(tx, await theirs(), by)
    if conversation.turn and whose in (None, conversation.requester):
        await end(tx, conversation)
        await withdraw(tx, await theirs(), by)  # one that is running has only now become late
        tx.signal("stop", conversation.chat)
    tx.signal("work", conversation.chat)
    return cancelled


async def drop_queued(tx: Transaction, conversation: Conversation, person: int) -> int:
    theirs = [item for item in await tx.inbox.queued(conversation.chat) if item.sender == person]
    for item in theirs:
        await tx.inbox.remove(item)
    if theirs and not conversation.turn:  # the files of one may be on their way in
        tx.signal("stop", conversation.chat)
    return len(theirs)


async def start_afresh(tx: Transaction, chat: Chat, by: int) -> int:
    """Empty the context; the stored history stays. Returns how many calls were cancelled."""
    conversation = await tx.conversations.find(chat)
    cancelled = await interrupt(tx, conversation, by)
    for call in await tx.calls.unreported(chat):
        if call.ended:
            await report_as_event(tx, conversation, call)
    newest = await tx.history.newest(chat, conversation.starts_after, 1)
    await tx.conversations.update(
        conversation,
        starts_after=newest[0].id if newest else conversation.starts_after,
        summary="",
        exposure="",
        speakers=[],
        loaded_tools=[],
    )
    await tx.links.clear(chat)
    await tx.state.clear(f"restored:{chat}")
    return cancelled
