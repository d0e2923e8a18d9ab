"""The audit log: append-only, each row's hash covering the row before."""

import hashlib
import json
import secrets
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from bot.store.database import PAGE_ROWS, Chat, column
from bot.store.session import Query, Session
from bot.store.table import Table
from bot.store.tables.facts import Facts
from tools.common.secrets import redact_json

TOKEN_EVENTS = ("token_made", "token_ended")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


class Event(BaseModel):
    seq: int = 0
    time: str
    event: str
    tool: str | None
    actor: int | None
    chat: str | None
    call: str | None
    content: str | None  # None once erased
    content_hash: str
    hash: str = ""

    @property
    def agent(self) -> str | None:
        """The other agent whose call, grant or token this is about."""
        if self.event in TOKEN_EVENTS and self.content:
            return str(json.loads(self.content)["agent"])
        return (self.chat or "").partition("@")[2] or None

    def hash_after(self, previous: str) -> str:
        """Hash this row with the one before. Its erasable content counts by its hash."""
        facts = [self.seq, self.time, self.event, self.tool, self.actor, self.chat, self.call]
        return digest(json.dumps([previous, *facts, self.content_hash]))


FILTERS = {
    "event": "event = ?",
    "tool": "tool = ?",
    "chat": "(chat = ? OR chat LIKE ? || ':%')",
    "agent": (
        "(substr(chat, length(chat) - length(CAST(? AS TEXT))) = '@' || ? "
        f"OR (event IN {TOKEN_EVENTS} "
        """AND replace(content, '"agent": "' || ? || '"', '') <> content))"""
    ),
    "person": "(actor = ? OR call IN (SELECT id FROM calls WHERE requester = ?))",
    "since": "time >= ?",
    "until": "time < ?",
}


class Audit(Table[Event]):
    name, row, key = "audit", Event, "seq"

    def __init__(self, session: Session, facts: Facts) -> None:
        super().__init__(session)
        self.facts = facts
        self._added: list[Event] = []
        self._head_before: Query[tuple[int, str]] | None = None

    def add(
        self,
        event: str,
        actor: int | None,
        content: dict[str, Any] | None = None,
        *,
        tool: str | None = None,
        chat: Chat | None = None,
        call: str | None = None,
    ) -> None:
        self._head_before = self._head_before or self.head()  # it comes with any later read
        # The salt keeps erased content from being guessed from its hash.
        text = redact_json(column((content or {}) | {"salt": secrets.token_hex(16)}))
        self._added.append(
            Event(
                time=timestamp(datetime.now(UTC)),
                event=event,
                tool=column(tool),
                actor=actor,
                chat=column(chat),
                call=call,
                content=text,
                content_hash=digest(text),
            )
        )

    def head(self) -> Query[tuple[int, str]]:
        """Return the newest row's number and hash."""
        return self.facts.audit_head.get().then(lambda head: head or (0, ""))

    async def flush(self) -> None:
        """Chain and write this transaction's events, just before it commits."""
        if not self._head_before:
            return
        seq, last_hash = await self._head_before
        for event in self._added:
            event.seq = seq = seq + 1
            event.hash = last_hash = event.hash_after(last_hash)
            await self._insert(event)
        await self.facts.audit_head.set((seq, last_hash))

    async def page(self, after: int, **filters: Any) -> list[Event]:
        return await self._matching(filters, "seq > ? ORDER BY seq LIMIT ?", after, PAGE_ROWS)

    async def newest(self, limit: int, **filters: Any) -> list[Event]:
        """Return the newest matching events, oldest first."""
        return (await self._matching(filters, "1 = 1 ORDER BY seq DESC LIMIT ?", limit))[::-1]

    async def tools(self) -> list[str]:
        """List every tool that an event names. It is a long read."""
        rows = await self.session.run("SELECT DISTINCT tool FROM audit WHERE tool <> ''")
        return [row["tool"] for row in rows]

    async def _matching(self, filters: dict[str, Any], rest: str, *values: Any) -> list[Event]:
        used = {FILTERS[name]: value for name, value in filters.items() if value is not None}
        wanted = [value for clause, value in used.items() for _ in range(clause.count("?"))]
        return await self._select(" AND ".join([*used, rest]), *wanted, *values)
