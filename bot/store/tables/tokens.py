"""The agents' tokens, of which only a hash is kept."""

import secrets
import time

from pydantic import BaseModel, Field

from bot.store.session import Session
from bot.store.table import Table
from bot.store.tables.audit import Audit, digest

PREFIX = "signoff_"  # so that a secret scanner can be told what to look for


class Token(BaseModel):
    agent: str
    digest: str
    made_at: float = Field(default_factory=time.time)


class Tokens(Table[Token]):
    name, row, key = "tokens", Token, "agent"

    def __init__(self, session: Session, audit: Audit) -> None:
        super().__init__(session)
        self.audit = audit

    async def make(self, agent: str) -> str:
        """Return a new token for the agent, in the place of any earlier one."""
        secret = PREFIX + secrets.token_urlsafe(32)
        await self._delete("agent = ?", agent)
        await self._insert(Token(agent=agent, digest=digest(secret)))
        self.audit.add("token_made", None, {"agent": agent})
        return secret

    async def matching(self, secret: str) -> Token | None:
        return await self._first("digest = ?", digest(secret))

    async def all(self) -> list[Token]:
        return await self._select("1 = 1 ORDER BY agent")

    async def end(self, token: Token) -> None:
        await self.remove(token)
        self.audit.add("token_ended", None, {"agent": token.agent})
