"""/export: a chat's history as a text file."""

from collections.abc import AsyncIterator
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from bot.cards.phrases import names_of
from bot.store import Chat, Errand, Outgoing, Person, Store, Transaction
from bot.store.spool import Spool
from bot.telegram.commands.visit import Reply, Visit

FILE_BYTES = 20_000_000


def file_name(part: int) -> str:
    return f"history-{part + 1}.txt" if part else "history.txt"


class Export:
    def __init__(self, store: Store, spool: Spool, default_zone: ZoneInfo) -> None:
        self._store, self._spool, self._default_zone = store, spool, default_zone

    async def begin(self, visit: Visit, _: str) -> None:
        is_being_made = await visit.tx.errands.holds(visit.chat, "export")
        if not is_being_made and not await visit.tx.outbox.holds(visit.chat, file_name(0)):
            await visit.leave_errand("export")

    async def do_export(self, errand: Errand, person: Person) -> Reply:
        spooled, part = [], bytearray()
        async with self._store.reading() as tx:
            async for page in transcript(tx, errand.chat, person.zone_or(self._default_zone)):
                for paragraph in page:
                    if len(part) > FILE_BYTES:
                        spooled.append(await self._spool.put(bytes(part)))
                        part.clear()
                    part += paragraph.encode()
            if part:
                spooled.append(await self._spool.put(bytes(part)))
            if not await tx.errands.get(errand.id):  # the chat was erased meanwhile
                for name in spooled:
                    await self._spool.remove(name)
        return partial(send_parts, spooled)


async def send_parts(spooled: list[str], visit: Visit) -> None:
    if not spooled:
        await visit.say("memory.no_history")
    for number, name in enumerate(spooled):
        file = Outgoing(chat=visit.chat, kind="file", text=file_name(number), spooled=name)
        await visit.tx.outbox.add(file)


async def transcript(tx: Transaction, chat: Chat, zone: ZoneInfo) -> AsyncIterator[list[str]]:
    """Yield pages of paragraphs, indented so that no text can pose as another speaker's."""
    after, names = await tx.erasure.erasing_until(chat), dict[int, str]()
    while page := await tx.history.page(chat, after):
        paragraphs = []
        for entry in page:
            if entry.sender and entry.sender not in names:
                names[entry.sender] = await names_of(tx, [entry.sender])
            who = names[entry.sender] if entry.sender else entry.details.get("name", "Signoff")
            calls = [f"→ {c['name']} {c['arguments']}" for c in entry.details.get("calls", [])]
            when = datetime.fromtimestamp(entry.created_at, zone)
            lines = "\n".join(filter(None, [entry.text, *calls])).splitlines()
            paragraphs.append("\n    ".join([f"{when:%Y-%m-%d %H:%M} {who}", *lines]) + "\n\n")
        yield paragraphs
        after = page[-1].id
