"""The commands. They act at once, and never queue behind a turn."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from bot.agent import turns
from bot.agent import undo as undoing
from bot.cards.card import title_of
from bot.cards.tool_list import describe_tools
from bot.gate import approvals
from bot.store import Chat
from bot.telegram.commands import admin, grants, memory, tasks, usage
from bot.telegram.commands import models as choosing_models
from bot.telegram.commands.visit import Visit

Command = Callable[[Visit, str], Awaitable[None]]
MENU = ("new", "stop", "pending", "tasks", "memory", "tools", "help")


async def start(visit: Visit, _: str) -> None:
    await visit.say("chat.welcome")


async def show_help(visit: Visit, _: str) -> None:
    names = [name for name in COMMANDS if name != "start"]
    names += ADMINS_COMMANDS if visit.by_admin else []
    lines = [f"/{name} – {visit.words(f'menu.{name}')}" for name in names]
    await visit.send("\n".join([visit.words("chat.help"), "", *lines]))


async def new(visit: Visit, _: str) -> None:
    cancelled = await turns.start_afresh(visit.tx, visit.chat, visit.person.id)
    note = visit.words("chat.withdrawn", count=cancelled) if cancelled else ""
    await visit.send(f"{visit.words('chat.new')} {note}".strip())


async def stop(visit: Visit, _: str) -> None:
    tx, person, words = visit.tx, visit.person.id, visit.words
    conversation = await tx.conversations.find(visit.chat)
    had_turn = bool(conversation.turn) and conversation.requester == person
    earlier = await tx.calls.of_turn(conversation.turn) if had_turn else []
    done = [title_of(call, words) for call in earlier if call.effects and call.state == "done"]
    dropped = await turns.drop_queued(tx, conversation, person)
    cancelled = await turns.interrupt(tx, conversation, person, whose=person)
    calls = await tx.calls.unreported(visit.chat)
    begun = [c for c in calls if c.state == "running" and c.effects and c.requester == person]
    lines = [words("chat.stopped")] if (had_turn or dropped or cancelled) and not begun else []
    lines += [words("chat.cannot_stop", title=title_of(call, words)) for call in begun]
    lines += [words("chat.already_done", titles="; ".join(done))] if done else []
    lines += [words("chat.withdrawn", count=cancelled)] if cancelled else []
    lines += [words("chat.dropped", count=dropped)] if dropped else []
    await visit.send(" ".join(lines) or words("chat.nothing_to_stop"))


async def tools(visit: Visit, _: str) -> None:
    await visit.send(describe_tools(visit.core, visit.person.id, visit.words))


async def pending(visit: Visit, _: str) -> None:
    if not (count := await approvals.show_again(visit.tx, visit.chat, visit.person.id)):
        await visit.say("chat.no_pending")
    elif count > approvals.MAX_SHOWN_AGAIN:
        await visit.say("chat.more_pending", count=count - approvals.MAX_SHOWN_AGAIN)


async def undo(visit: Visit, path: str) -> None:
    await undoing.undo(visit.core, visit.tx, visit.chat, visit.person.id, path)


COMMANDS: dict[str, Command] = {
    "start": start,
    "help": show_help,
    "new": new,
    "stop": stop,
    "pending": pending,
    "tasks": tasks.show,
    "memory": memory.show,
    "tools": tools,
    "undo": undo,
    "grants": grants.show,
    "timezone": tasks.set_timezone,
    "model": choosing_models.show,
    "usage": usage.show,
    "export": memory.export,
    "forget": memory.ask_to_forget,
}
ADMINS_COMMANDS: dict[str, Command] = {
    "policy": admin.policy,
    "audit": admin.audit,
    "pause": admin.pause,
    "resume": admin.resume,
}


async def obey(visit: Visit, name: str, argument: str) -> None:
    if command := COMMANDS.get(name):
        await command(visit, argument)
    elif name not in ADMINS_COMMANDS:
        await visit.say("chat.unknown_command")
    elif not visit.by_admin:
        await visit.say("chat.admins_only")
    else:
        # The answers are no business of a group's.
        await ADMINS_COMMANDS[name](replace(visit, chat=Chat(visit.person.id)), argument)
        if visit.chat.is_group:
            await visit.say("chat.answered_privately")
