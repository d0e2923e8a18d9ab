"""/memory, /export and /forget."""

import time
from collections.abc import AsyncIterator
from datetime import datetime

from bot.agent import turns
from bot.cards.card import names_of
from bot.store import Button, Outgoing
from bot.store.tables.cards import random_id
from bot.store.tables.erasure import MEMORY_TOOLS
from bot.telegram.commands.visit import Visit
from bot.text import visible

CONFIRM_SECONDS = 600
FILE_BYTES = 20_000_000


async def show(visit: Visit, _: str) -> None:
    memories = await visit.tx.memories.of(visit.chat)
    marked = {memory.id for memory in memories if memory.exposes(visit.person.id)}
    rows = [(f"{'⚠️ ' * (m.id in marked)}{visible(m.text)}", str(m.id)) for m in memories]
    note = visit.words("memory.marked") if marked else ""
    await visit.send_list(rows, "memory", "unremember", note)


async def delete(visit: Visit, number: str) -> str:
    memory = next((m for m in await visit.tx.memories.of(visit.chat) if str(m.id) == number), None)
    if not memory:
        return visit.words("tap.gone")
    if memory.author != visit.person.id and not visit.by_admin:
        return visit.words("tap.not_yours")
    await visit.tx.memories.remove(memory)
    await visit.dismiss()
    await show(visit, "")
    return visit.words("memory.deleted")


def file_name(part: int) -> str:
    return f"history-{part + 1}.txt" if part else "history.txt"


async def export(visit: Visit, _: str) -> None:
    if await visit.tx.outbox.holds(visit.chat, file_name(0)):
        return None  # one is on its way
    parts = [bytearray()]
    async for paragraph in transcript(visit):
        parts += [bytearray()] if len(parts[-1]) > FILE_BYTES else []
        parts[-1] += paragraph.encode()
    if not parts[0]:
        return await visit.say("memory.no_history")
    for number, part in enumerate(parts):
        await visit.send_file(file_name(number), bytes(part))
    return None


async def transcript(visit: Visit) -> AsyncIterator[str]:
    """Text is indented, so that none can pose as another speaker's."""
    after, zone, names = 0, visit.core.zone_of(visit.person), dict[int, str]()
    while page := await visit.tx.history.page(visit.chat, after):
        for entry in page:
            if entry.sender and entry.sender not in names:
                names[entry.sender] = await names_of(visit.tx, [entry.sender])
            who = names[entry.sender] if entry.sender else entry.details.get("name", "Signoff")
            calls = [f"→ {c['name']} {c['arguments']}" for c in entry.details.get("calls", [])]
            when = datetime.fromtimestamp(entry.created_at, zone)
            lines = "\n".join(filter(None, [entry.text, *calls])).splitlines()
            yield "\n    ".join([f"{when:%Y-%m-%d %H:%M} {who}", *lines]) + "\n\n"
        after = page[-1].id


def confirmation_key(visit: Visit) -> str:
    return f"forgetting:{visit.chat}:{visit.person.id}"


def may_erase(visit: Visit) -> bool:
    return visit.by_admin or not visit.chat.is_group


async def ask_to_forget(visit: Visit, _: str) -> None:
    if not may_erase(visit):
        return await visit.say("chat.admins_only")
    await visit.tx.state.set(confirmation_key(visit), [code := random_id(), time.time()])
    answers = {"memory.erase": f"erase:{code}", "edit.cancel": f"keep:{code}"}
    buttons = [Button(visit.words(label), data) for label, data in answers.items()]
    return await visit.send(visit.words("memory.confirm"), [buttons])


async def answers_question(visit: Visit, code: str) -> bool:
    asked, at = await visit.tx.state.get(confirmation_key(visit)) or (None, 0)
    if asked != code:
        return False
    await visit.tx.state.clear(confirmation_key(visit))
    await visit.dismiss()
    return bool(time.time() - at < CONFIRM_SECONDS)


async def keep(visit: Visit, code: str) -> str:
    return visit.words("edit.cancelled" if await answers_question(visit, code) else "tap.gone")


async def erase(visit: Visit, code: str) -> str:
    if not await answers_question(visit, code) or not may_erase(visit):
        return visit.words("tap.gone")
    await close_memory_calls(visit)
    await turns.start_afresh(visit.tx, visit.chat, visit.person.id)
    await visit.tx.erasure.of_chat(visit.chat, visit.person.id)
    visit.tx.signal("stop", visit.chat)  # an upload may be on its way in
    await visit.say("memory.erased")
    return ""


async def close_memory_calls(visit: Visit) -> None:
    """Once erased, a call can neither write its words back nor have its card redrawn."""
    tx = visit.tx
    for call in await tx.calls.unreported(visit.chat):
        if call.tool in MEMORY_TOOLS:
            if call.state == "running":
                await tx.calls.move(call, "unknown", visit.person.id)
            for card in await tx.cards.of(call.id):
                if card.message:
                    await tx.outbox.add(
                        Outgoing(chat=card.chat, kind="delete", text=str(card.message))
                    )
