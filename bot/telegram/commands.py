"""The commands. They act at once, and never queue behind a turn."""

from collections.abc import Awaitable, Callable

from bot.agent import approvals, turns
from bot.agent.overview import describe_tools
from bot.telegram.visit import Visit

Command = Callable[[Visit, str], Awaitable[None]]
MENU = ("new", "pending", "tools", "help")


async def start(visit: Visit, _: str) -> None:
    await visit.say("chat.welcome")


async def show_help(visit: Visit, _: str) -> None:
    lines = [f"/{name} – {visit.words(f'menu.{name}')}" for name in MENU]
    await visit.send("\n".join([visit.words("chat.help"), "", *lines]))


async def new(visit: Visit, _: str) -> None:
    cancelled = await turns.start_afresh(visit.tx, visit.chat, visit.person.id)
    note = visit.words("chat.withdrawn", count=cancelled) if cancelled else ""
    await visit.send(f"{visit.words('chat.new')} {note}".strip())


async def tools(visit: Visit, _: str) -> None:
    await visit.send(describe_tools(visit.core, visit.person.id, visit.words))


async def pending(visit: Visit, _: str) -> None:
    if not await approvals.show_again(visit.tx, visit.chat, visit.person.id):
        await visit.say("chat.no_pending")


COMMANDS: dict[str, Command] = {
    "start": start,
    "help": show_help,
    "new": new,
    "tools": tools,
    "pending": pending,
}


async def obey(visit: Visit, name: str, argument: str) -> None:
    if command := COMMANDS.get(name):
        await command(visit, argument)
    else:
        await visit.say("chat.unknown_command")
