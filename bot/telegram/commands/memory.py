"""/memory and /forget."""

import time

from bot.agent import forgetting
from bot.agent.forgetting import erase_chat, may_delete, may_erase
from bot.agent.turns import Turns
from bot.store import Button, Memory
from bot.store.tables.cards import random_id
from bot.store.tables.facts import OpenQuestion
from bot.telegram.commands.visit import Visit
from bot.text import visible

CONFIRM_SECONDS = 600


async def show(visit: Visit, _: str) -> None:
    rows, claims, person = [], [], visit.person.id
    for number, memory in enumerate(await visit.tx.memories.of(visit.chat), start=1):
        line = visible(memory.text)
        if memory.exposes(person):
            line = f"⚠️ {line}"
            claims.append(Button.to("claim", memory.id, visit.words("memory.claim", number=number)))
        rows.append((line, str(memory.id)))
    note = visit.words("memory.marked") if claims else ""
    await visit.send_list(rows, "memory", "unremember", note, claims)


async def find(visit: Visit, number: str) -> Memory | None:
    return next((m for m in await visit.tx.memories.of(visit.chat) if str(m.id) == number), None)


async def claim(visit: Visit, number: str) -> str:
    if not (memory := await find(visit, number)):
        return visit.words("tap.gone")
    if not await forgetting.claim(visit.tx, memory, visit.person.id, visit.by_admin):
        return visit.words("tap.not_yours")
    await visit.dismiss()
    await show(visit, "")
    return visit.words("memory.claimed")


async def delete(visit: Visit, number: str) -> str:
    memory = await find(visit, number)
    if not memory:
        return visit.words("tap.gone")
    if not may_delete(memory, visit.person.id, visit.by_admin):
        return visit.words("tap.not_yours")
    await visit.tx.memories.remove(memory)
    await visit.dismiss()
    await show(visit, "")
    return visit.words("memory.deleted")


async def ask_to_forget(visit: Visit, _: str) -> None:
    if not may_erase(visit.in_group, visit.by_admin):
        await visit.say("chat.admins_only")
        return
    question = OpenQuestion(code=random_id(), asked_at=time.time())
    await visit.tx.facts.erasure_question(visit.chat, visit.person.id).set(question)
    erase_button = Button.to("erase", question.code, visit.words("memory.erase"))
    keep_button = Button.to("keep", question.code, visit.words("edit.cancel"))
    await visit.send(visit.words("memory.confirm"), [[erase_button, keep_button]])


async def close_question(visit: Visit, code: str) -> bool:
    """Take away the question that this button belongs to, and say whether it was still open."""
    stored = visit.tx.facts.erasure_question(visit.chat, visit.person.id)
    question = await stored.get()
    if not question or question.code != code:
        return False
    await stored.clear()
    await visit.dismiss()
    return abs(time.time() - question.asked_at) < CONFIRM_SECONDS


async def keep(visit: Visit, code: str) -> str:
    return visit.words("edit.cancelled" if await close_question(visit, code) else "tap.gone")


async def erase(turns: Turns, visit: Visit, code: str) -> str:
    if not await close_question(visit, code) or not may_erase(visit.in_group, visit.by_admin):
        return visit.words("tap.gone")
    await erase_chat(visit.tx, turns, visit.chat, visit.person.id)
    return visit.words("memory.erasing")
