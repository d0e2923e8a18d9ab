"""A chat's rows: where it stands, its messages and its memories."""

import time
from typing import Annotated, Any, Literal, TypedDict, Unpack

from pydantic import BaseModel, Field

from bot.store.database import PAGE_ROWS, SAID_IN_THE_CHAT, Chat, ChatColumn, FromJson
from bot.store.session import Query
from bot.store.table import Table
from tools.core.run_limits import RunLimits

LOOK_BACK = 50  # messages that may have come while the turn waited for a card


class Entry(BaseModel):
    id: int = 0
    chat: ChatColumn
    role: Literal["user", "assistant", "tool", "event"]  # a late result, a report or a reminder
    sender: int | None = None
    turn: str = ""
    requester: int | None = None  # of that turn
    run: str = ""  # that turn, if it is a task's run, whose entries are outside the chat's context
    text: str
    typed: str = ""  # the part of a message that its sender wrote or spoke
    details: Annotated[dict[str, Any], FromJson] = {}  # calls, the provider's payload, images
    untrusted: str = ""  # the source of any untrusted text in it, or that shaped it
    created_at: float = Field(default_factory=time.time)


class History(Table[Entry]):
    name, row, serial = "messages", Entry, "id"

    async def add(self, entry: Entry) -> Entry:
        return await self._insert(entry)

    async def append(self, entry: Entry) -> None:
        """Add an entry without waiting to learn its id."""
        await self._insert(entry, needs_serial=False)

    async def newest(self, chat: Chat, after: int, limit: int, run: str = "") -> list[Entry]:
        """Return the newest entries of the chat or of one run after an id, oldest first."""
        where = "chat = ? AND run = ? AND id > ? ORDER BY id DESC LIMIT ?"
        return (await self._select(where, chat, run, after, limit))[::-1]

    async def page(self, chat: Chat, after: int) -> list[Entry]:
        return await self._select("chat = ? AND id > ? ORDER BY id LIMIT ?", chat, after, PAGE_ROWS)

    async def spoken_before(self, chat: Chat, role: str, when: float, limit: int) -> list[Entry]:
        """Return what one side had said by a given time, newest first."""
        where = "chat = ? AND role = ? AND created_at <= ? ORDER BY id DESC LIMIT ?"
        return await self._select(where, chat, role, when, limit)

    async def latest_said(self, chat: Chat, before: int, limit: int) -> list[Entry]:
        """Return what people and the assistant said before an id, newest first."""
        said = f"role IN ('user', 'assistant') AND {SAID_IN_THE_CHAT}"
        where = f"chat = ? AND {said} AND id < ? ORDER BY id DESC LIMIT ?"
        return await self._select(where, chat, before, limit)

    async def opening_of(self, chat: Chat, turn: str, before: int) -> Entry | None:
        """Find the message that began a turn, among the chat's last ones before an id."""
        where = "chat = ? AND role = 'user' AND id < ? ORDER BY id DESC LIMIT ?"
        recent = await self._select(where, chat, before, LOOK_BACK)
        return next((entry for entry in recent if entry.turn == turn), None)

    async def search(self, chat: Chat, stems: list[str], before: int, limit: int) -> list[Entry]:
        """Find the entries with words that begin with these letters and digits, best first."""
        sql, query = self.session.database.search(stems)
        rows = await self.session.run(f"{sql} LIMIT ?", query, chat, before, limit)
        return [Entry.model_validate(row) for row in rows]


class Research(BaseModel):
    """Research that has the chat, and the turn that it has set aside."""

    call: str
    outer_turn: str
    outer_steps: int
    outer_limits: RunLimits
    began_at: float = Field(default_factory=time.time)


class Conversation(BaseModel):
    chat: ChatColumn
    title: str = ""  # a group's name
    turn: str = ""  # empty between turns
    requester: int = 0
    steps: int = 0
    limits: Annotated[RunLimits, FromJson] = RunLimits()  # of the turn
    research: Annotated[Research | None, FromJson] = None
    owes_receipt: bool = False  # saves every other turn a look at its calls
    has_rung: bool = False  # likewise a look at its reminders
    starts_after: int = 0  # messages up to this id are summarised, or from before /new
    new_after: int = 0  # messages up to this id are from before /new
    cleared_until: int = 0  # up to this id, the model sees only one person's own text
    cleared_for: int = 0  # that person
    shortened_until: int = 0  # tool results up to this id reach the model shortened
    summary: str = ""
    exposure: str = ""  # the source of any untrusted text in the summary
    speakers: Annotated[list[int], FromJson] = []
    model: str = ""
    loaded_tools: Annotated[list[str], FromJson] = []
    times_exposed: int = 0  # how often untrusted text had arrived in its chat


class ConversationChanges(TypedDict, total=False):
    title: str
    turn: str
    requester: int
    steps: int
    limits: RunLimits
    research: Research | None
    owes_receipt: bool
    has_rung: bool
    starts_after: int
    new_after: int
    cleared_until: int
    cleared_for: int
    shortened_until: int
    summary: str
    exposure: str
    times_exposed: int
    speakers: list[int]
    model: str
    loaded_tools: list[str]


class Conversations(Table[Conversation]):
    name, row, key = "conversations", Conversation, "chat"

    async def update(self, row: Conversation, **changes: Unpack[ConversationChanges]) -> None:
        await self._update(row, changes)

    async def find(self, chat: Chat) -> Conversation:
        return await self.get(chat) or await self._insert(Conversation(chat=chat))

    async def in_a_turn(self) -> set[Chat]:
        """Return the chats with a turn that is not merely waiting for a card."""
        return await self._chats(
            "turn <> '' AND NOT EXISTS (SELECT 1 FROM calls WHERE calls.turn = conversations.turn "
            "AND report = 'reply' AND state = 'pending')"
        )


class Memory(BaseModel):
    id: int = 0
    chat: ChatColumn
    author: int
    text: str
    untrusted: str = ""  # the source of any untrusted text that shaped it

    def exposes(self, requester: int) -> bool:
        return bool(self.untrusted) or self.author != requester


class Memories(Table[Memory]):
    name, row, serial = "memories", Memory, "id"

    async def add(self, memory: Memory) -> None:
        await self._insert(memory)

    async def claim(self, memory: Memory, person: int) -> None:
        """Make a memory this person's own words."""
        await self._update(memory, {"author": person, "untrusted": ""})

    def of(self, chat: Chat) -> Query[list[Memory]]:
        return self._select("chat = ? ORDER BY id", chat)
