"""Addresses that a person typed or a web search listed. Fetching one can leak nothing new."""

from collections.abc import Iterable

from bot.store.session import Session
from bot.store.sql import Chat
from bot.store.tables.audit import digest


def key_of(address: str) -> str:
    return digest(address.removesuffix("/"))


class Links:
    def __init__(self, session: Session) -> None:
        self.session = session

    async def add(self, chat: Chat, person: int, addresses: Iterable[str]) -> None:
        sql = "INSERT INTO links VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        for address in addresses:
            await self.session.run(sql, chat, person, key_of(address))

    async def holds(self, chat: Chat, person: int, address: str) -> bool:
        sql = "SELECT 1 FROM links WHERE chat = ? AND person = ? AND digest = ?"
        return bool(await self.session.run(sql, chat, person, key_of(address)))

    async def clear(self, chat: Chat) -> None:
        await self.session.run("DELETE FROM links WHERE chat = ?", chat)
