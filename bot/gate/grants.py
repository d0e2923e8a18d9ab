"""Who may see and revoke a grant."""

from bot.gate.events import Announce, GrantsEnded
from bot.gate.source import Places
from bot.policy import PolicyInForce
from bot.store import Chat, Grant, Transaction


class Grants:
    def __init__(self, policy: PolicyInForce, places: Places, announce: Announce) -> None:
        self._policy, self._places, self._announce = policy, places, announce

    async def listed_for(self, tx: Transaction, chat: Chat, person: int) -> list[Grant]:
        """List the live grants that this person may revoke, and this chat may see."""
        return [
            grant
            for grant in await tx.grants.live()
            if self._is_theirs(grant, person) and self._places.shows(chat, grant.chat)
        ]

    async def revoke(self, tx: Transaction, grant_id: str, by: int) -> bool:
        """End a grant, if it exists and is this person's to end."""
        grant = await tx.grants.get(grant_id)
        if not grant or not self._is_theirs(grant, by):
            return False
        await tx.grants.remove(grant)
        tx.audit.add("revoked", by, {"grant": grant.id}, tool=grant.tool, chat=grant.chat)
        if by != grant.requester:
            await self._announce(tx, GrantsEnded([grant], "revoked"))
        return True

    def _is_theirs(self, grant: Grant, person: int) -> bool:
        return person in (grant.requester, grant.given_by) or self._policy.current.is_admin(person)
