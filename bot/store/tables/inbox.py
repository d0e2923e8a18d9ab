"""What has been confirmed to Telegram and waits for its turn."""

import time
from typing import Annotated, Literal, TypedDict, Unpack

from pydantic import BaseModel

from bot.store.database import PAGE_ROWS, Chat, ChatColumn, FromJson
from bot.store.session import Query
from bot.store.table import Table
from tools.core.run_limits import RunLimits

UPDATES_KEPT_SECONDS = 48 * 3600  # Telegram delivers an update for at most half as long


class Attachment(BaseModel):
    kind: Literal["picture", "voice", "audio", "document"]  # a voice is the sender's own
    file_id: str
    name: str  # as the sender gave it


class Incoming(BaseModel):
    id: int = 0
    chat: ChatColumn
    sender: int
    text: str
    typed: str = ""  # the part of it that the sender wrote or spoke
    links: Annotated[list[str], FromJson] = []  # addresses that the sender typed
    attachments: Annotated[list[Attachment], FromJson] = []  # still to be fetched
    images: Annotated[list[str], FromJson] = []  # paths in the workspace
    untrusted: str = ""
    task: str = ""  # the id of the task that is due, if no person sent it
    limits: Annotated[RunLimits, FromJson] = RunLimits()  # of that task
    replayed: bool = False  # it is from a backup, and may have been acted on since
    ready_at: float = 0  # in the future while more pieces may come


class IncomingChanges(TypedDict, total=False):
    text: str
    typed: str
    links: list[str]
    attachments: list[Attachment]
    images: list[str]
    untrusted: str
    ready_at: float


class Inbox(Table[Incoming]):
    name, row, serial = "inbox", Incoming, "id"

    async def update(self, row: Incoming, **changes: Unpack[IncomingChanges]) -> None:
        await self._update(row, changes)

    async def first_sight(self, update: int) -> bool:
        sql = "INSERT INTO updates VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING id"
        return bool(await self.session.run(sql, update, time.time()))

    async def forget_old_updates(self, now: float) -> bool:
        """Drop one page of the ids that can't come again, and say whether there were any."""
        some = "SELECT id FROM updates WHERE received_at < ? LIMIT ?"
        sql = f"DELETE FROM updates WHERE id IN ({some}) RETURNING id"
        return bool(await self.session.run(sql, now - UPDATES_KEPT_SECONDS, PAGE_ROWS))

    async def add(self, item: Incoming) -> None:
        await self._insert(item, needs_serial=False)
        self.session.signal("deadline" if item.ready_at else "work", item.chat)

    async def queued(self, chat: Chat) -> list[Incoming]:
        return await self._select("chat = ? ORDER BY id", chat)

    def head(self, chat: Chat) -> Query[Incoming | None]:
        return self._first("chat = ? ORDER BY id", chat)

    async def chats(self) -> set[Chat]:
        return await self._chats("1 = 1")

    async def mark_all_as_replayed(self) -> None:
        await self.session.run("UPDATE inbox SET replayed = 1")

    async def release(self, now: float) -> None:
        """Stop waiting for more pieces where the time is up."""
        for item in await self._select("ready_at > 0 AND ready_at <= ?", now):
            await self.update(item, ready_at=0)
            self.session.signal("work", item.chat)

    async def next_deadline(self) -> float | None:
        item = await self._first("ready_at > 0 ORDER BY ready_at")
        return item.ready_at if item else None


class DeferredCommand(BaseModel):
    """The slow part of a command or tap, done after the transaction that took its update."""

    id: int = 0
    chat: ChatColumn
    person: int
    kind: str
    words: Annotated[list[str], FromJson] = []  # its arguments
    tapped: int | None = None  # the message whose button began it


class DeferredCommands(Table[DeferredCommand]):
    name, row, serial = "errands", DeferredCommand, "id"

    async def add(self, deferred: DeferredCommand) -> None:
        await self._insert(deferred)
        self.session.signal("deferred", deferred.chat)

    async def oldest(self, chat: Chat) -> DeferredCommand | None:
        return await self._first("chat = ? ORDER BY id", chat)

    async def holds(self, chat: Chat, kind: str) -> bool:
        return await self._count("chat = ? AND kind = ?", chat, kind) > 0

    async def chats(self) -> set[Chat]:
        return await self._chats("1 = 1")

    async def remove_all(self) -> None:
        await self._delete("1 = 1")
