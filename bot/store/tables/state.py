"""JSON values by key. Signoff reads and writes them through `Facts`, which knows their types."""

import json
from typing import Any

from bot.store.session import Session

BY_KEY = "SELECT value FROM state WHERE key = ?"


class State:
    def __init__(self, session: Session) -> None:
        self.session = session

    async def get(self, key: str) -> Any:
        value = await self.session.value(BY_KEY, key, key=key)
        return None if value is None else json.loads(value)

    async def set(self, key: str, value: Any) -> None:
        text = json.dumps(value)
        await self.session.run(
            "INSERT INTO state VALUES (?, ?) "
            "ON CONFLICT (key) DO UPDATE SET value = excluded.value",
            key,
            text,
            key=key,
        )
        self.session.expect([{"value": text}], BY_KEY, key, key=key)

    async def clear(self, key: str) -> None:
        await self.session.run("DELETE FROM state WHERE key = ?", key, key=key)

    async def under(self, prefix: str) -> dict[str, Any]:
        """Return every value whose key has this prefix, by the rest of its key."""
        rows = await self.session.run("SELECT * FROM state WHERE key LIKE ?", f"{prefix}%")
        return {row["key"].removeprefix(prefix): json.loads(row["value"]) for row in rows}
