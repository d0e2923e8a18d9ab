"""Erasing what people have said: one chat's on request, and everyone's when it is old enough."""

from datetime import UTC, datetime
from typing import Any

from bot.store.sql import PAGE_ROWS, Chat, Session
from bot.store.tables.audit import Audit, timestamp

# Their arguments and results are nothing but the chat's own words.
MEMORY_TOOLS = ("remember", "forget", "search_history")
# No turn needs these any more. A quiet one would otherwise wait for its chat's next message.
SETTLED = "report IN ('done', 'quiet') AND state NOT IN ('pending', 'approved', 'running')"


class Erasure:
    def __init__(self, session: Session, audit: Audit) -> None:
        self.session, self.audit = session, audit

    async def of_chat(self, chat: Chat, by: int) -> None:
        """Erase a chat's words. What its other calls did stays: nobody erases their own tracks."""
        for table in ("messages", "memories", "inbox", "errands", "addresses"):
            await self.session.run(f"DELETE FROM {table} WHERE chat = ?", chat)
        own_words = f"chat = ? AND tool IN {MEMORY_TOOLS}"
        while await self._calls(own_words, chat) or await self._events(by, own_words, chat):
            pass
        self.audit.add("forgotten", by, chat=chat)
        self.session.signal("erased", chat)

    async def page_before(self, cutoff: float) -> bool:
        """Erase one page of what is older than the cutoff. Return whether there was any."""
        old = "created_at < ? AND chat NOT IN (SELECT chat FROM conversations WHERE turn <> '')"
        rows = await self._page("DELETE FROM messages", "messages", "id", old, cutoff)
        for chat in {row["chat"] for row in rows}:  # a summary may retell what has just gone
            await self.session.run("UPDATE conversations SET summary = '' WHERE chat = ?", chat)
        calls = await self._calls("created_at < ?", cutoff)
        rows += await self._addresses(cutoff)
        before = timestamp(datetime.fromtimestamp(cutoff, UTC))
        in_use = "SELECT 1 FROM calls WHERE id = audit.call AND report <> 'done'"
        old = f"chat IS NOT NULL AND time < ? AND NOT EXISTS ({in_use})"
        return await self._events(None, old, before) or calls or bool(rows)

    async def _calls(self, where: str, value: Any) -> bool:
        """Blank one page of calls. The rows stay, since rate limits and totals count them."""
        blank = (
            "UPDATE calls SET arguments = '{}', result = '', preview = NULL, verdict = '{}', "
            "changes = '[]', task_changes = '[]', "
            "given = '', decimals = '[]', addresses = '[]', ending = 'erased', report = 'done'"
        )
        where = f"{SETTLED} AND ending <> 'erased' AND {where}"
        rows = await self._page(blank, "calls", "id", where, value)
        for row in rows:
            for table in ("cards", "questions"):
                await self.session.run(f"DELETE FROM {table} WHERE call = ?", row["id"])
        return bool(rows)

    async def _addresses(self, cutoff: float) -> list[dict[str, Any]]:
        key = "person, digest, origin, chat"
        some = f"SELECT {key} FROM addresses WHERE seen_at < ? LIMIT {PAGE_ROWS}"
        sql = f"DELETE FROM addresses WHERE ({key}) IN ({some}) RETURNING chat"
        return await self.session.run(sql, cutoff)

    async def _events(self, by: int | None, where: str, value: Any) -> bool:
        where = f"content IS NOT NULL AND {where}"
        if rows := await self._page(
            "UPDATE audit SET content = NULL", "audit", "seq", where, value
        ):
            self.audit.add("erased", by, {"rows": sorted(row["seq"] for row in rows)})
        return bool(rows)

    async def _page(
        self, change: str, table: str, key: str, where: str, value: Any
    ) -> list[dict[str, Any]]:
        some = f"SELECT {key} FROM {table} WHERE {where} LIMIT {PAGE_ROWS}"
        return await self.session.run(
            f"{change} WHERE {key} IN ({some}) RETURNING {key}, chat", value
        )
