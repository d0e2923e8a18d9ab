"""/export: a chat's history as a text file."""

from collections.abc import AsyncIterator
from datetime import datetime

from bot.cards.notices import send_file
from bot.cards.phrases import names_of
from bot.telegram.commands.visit import Visit

FILE_BYTES = 20_000_000


def file_name(part: int) -> str:
    return f"history-{part + 1}.txt" if part else "history.txt"


async def export(visit: Visit, _: str) -> None:
    if await visit.tx.outbox.holds(visit.chat, file_name(0)):
        return  # one is on its way
    parts = [bytearray()]
    async for paragraph in transcript(visit):
        if len(parts[-1]) > FILE_BYTES:
            parts.append(bytearray())
        parts[-1] += paragraph.encode()
    if not parts[0]:
        await visit.say("memory.no_history")
        return
    for number, part in enumerate(parts):
        await send_file(visit.tx, visit.chat, file_name(number), bytes(part))


async def transcript(visit: Visit) -> AsyncIterator[str]:
    """Yield a paragraph for each entry, indented so that no text can pose as another speaker's."""
    after, names = 0, dict[int, str]()
    while page := await visit.tx.history.page(visit.chat, after):
        for entry in page:
            if entry.sender and entry.sender not in names:
                names[entry.sender] = await names_of(visit.tx, [entry.sender])
            who = names[entry.sender] if entry.sender else entry.details.get("name", "Signoff")
            calls = [f"→ {c['name']} {c['arguments']}" for c in entry.details.get("calls", [])]
            when = datetime.fromtimestamp(entry.created_at, visit.zone)
            lines = "\n".join(filter(None, [entry.text, *calls])).splitlines()
            yield "\n    ".join([f"{when:%Y-%m-%d %H:%M} {who}", *lines]) + "\n\n"
        after = page[-1].id
