"""Tool calls and their states."""

import time
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from bot.store.sql import PAGE_ROWS, Chat, ChatColumn, FromJson, Session, Table
from bot.store.tables.audit import Audit
from bot.store.tables.cards import Cards, random_id
from tools import Preview

CallState = Literal[
    "pending",
    "approved",
    "running",
    "done",
    "failed",
    "unknown",
    "denied",
    "rejected",
    "expired",
    "cancelled",
]
MOVES: dict[CallState, set[CallState]] = {
    "pending": {"approved", "denied", "rejected", "expired", "cancelled"},
    "approved": {"running", "pending", "denied", "cancelled"},
    "running": {"done", "failed", "unknown", "approved"},  # back only to retry a read-only tool
}


class Verdict(BaseModel):
    """The latest decision on a call, as far as its card and the audit log need it."""

    action: str = "deny"
    why: str = "invalid"
    reason: str = ""
    line: int = 0
    policy: str = ""
    approvers: list[int] = []
    quorum: int = 0
    grant: float = 0  # seconds on offer
    setback: str = ""  # these two as in the policy's Situation, for replaying the decision
    known_address: bool = False


class Call(BaseModel):
    seq: int = 0
    id: str = Field(default_factory=random_id)
    chat: ChatColumn
    turn: str
    reply: int = 0  # the assistant message that asked for it
    position: int = 0
    slot: str = ""  # the id under which the model expects the result
    tool: str
    arguments: str  # JSON; validated and normalised unless the call was invalid
    requester: int
    editors: Annotated[list[int], FromJson] = []
    exposure: str = ""  # these two as they were when the model proposed the call
    exposures: int = 0
    state: CallState = "pending"
    effects: bool = True
    verdict: Annotated[Verdict, FromJson] = Verdict()
    preview: Annotated[Preview | None, FromJson] = None
    votes: Annotated[list[int], FromJson] = []
    decided_by: int | None = None
    ending: str = ""  # why it was denied or cancelled, or that a rejection gave a reason
    result: str = ""
    untrusted: bool = False
    # How the result reaches the model: in its slot, as an event that resumes the turn, or as an
    # event that doesn't.
    report: Literal["reply", "late", "quiet", "done"] = "reply"
    attempts: int = 0
    created_at: float = Field(default_factory=time.time)
    asked_at: float | None = None  # when its card was raised
    remind_at: float | None = None
    expires_at: float | None = None
    started_at: float | None = None

    @property
    def ended(self) -> bool:
        return self.state not in MOVES

    @property
    def stoppable(self) -> bool:
        return self.state in ("pending", "approved")


class Calls(Table[Call]):
    name, row, serial = "calls", Call, "seq"

    def __init__(self, session: Session, audit: Audit, cards: Cards) -> None:
        super().__init__(session)
        self.audit, self.cards = audit, cards

    async def add(self, call: Call) -> None:
        await self._insert(call)
        actor = call.editors[-1] if call.editors else call.requester
        self.note(call, "pending", actor, arguments=call.arguments, decision=call.verdict)

    async def move(self, call: Call, to: CallState, by: int | None = None, **changes: Any) -> None:
        """The only way in which a call's state changes. Its audit row and cards follow."""
        if to not in MOVES.get(call.state, ()):
            raise ValueError(f"a call cannot go from {call.state} to {to}")
        if not await self._update_where(call, changes | {"state": to}, state=call.state):
            raise ValueError(f"call {call.id} is no longer {call.state}")
        recorded = {"result": "result", "ending": "ending", "verdict": "decision"}
        self.note(call, to, by, **{recorded[k]: v for k, v in changes.items() if k in recorded})
        if call.asked_at:
            await self.cards.refresh(call.id)
        self.session.signal("work", call.chat)

    def note(self, call: Call, event: str, actor: int | None, **content: Any) -> None:
        self.audit.add(event, actor, content, tool=call.tool, chat=call.chat, call=call.id)

    async def unreported(self, chat: Chat) -> list[Call]:
        """Every call that is open, or whose end the model has not heard of."""
        calls = await self._select("chat = ? AND report <> 'done'", chat)
        return sorted(calls, key=lambda call: (call.reply, call.position, call.seq))

    async def unreported_anywhere(self) -> list[Call]:
        return await self._select("report <> 'done'")

    async def of_turn(self, turn: str) -> list[Call]:
        return await self._select("turn = ?", turn)

    async def waiting(self) -> list[Call]:
        return await self._select("state = 'pending' AND expires_at > 0 ORDER BY expires_at")

    async def overdue(self, now: float) -> list[Call]:
        return await self._select("state = 'pending' AND expires_at <= ?", now)

    async def to_remind(self, now: float) -> list[Call]:
        return await self._select("state = 'pending' AND remind_at <= ?", now)

    async def next_deadline(self) -> float | None:
        soonest = "SELECT MIN({0}) FROM calls WHERE state = 'pending' AND {0} IS NOT NULL"
        times = [await self.session.value(soonest.format(c)) for c in ("expires_at", "remind_at")]
        return min(filter(None, times), default=None)

    async def chats_with_work(self) -> set[Chat]:
        return await self._chats("report <> 'done' AND (state <> 'pending' OR expires_at IS NULL)")

    async def count_running(self) -> int:
        return await self._count("report <> 'done' AND state = 'running' AND effects = 1")

    async def page(self, after: int) -> list[Call]:
        return await self._select("seq > ? ORDER BY seq LIMIT ?", after, PAGE_ROWS)

    async def started_since(self, call: Call, since: float) -> int:
        """How many other calls of this tool its requester has begun."""
        where = "requester = ? AND tool = ? AND started_at > ? AND id <> ?"
        return await self._count(where, call.requester, call.tool, since, call.id)
