"""/grants: listing and revoking."""

from bot.cards.phrases import names_of
from bot.gate.grants import Grants
from bot.telegram.commands.visit import Visit


class GrantCommands:
    def __init__(self, grants: Grants) -> None:
        self._grants = grants

    async def show(self, visit: Visit, _: str) -> None:
        rows = []
        for grant in await self._grants.listed_for(visit.tx, visit.chat, visit.person.id):
            line = visit.words(
                "grants.line",
                tool=grant.tool,
                name=await names_of(visit.tx, [grant.requester]),
                when=visit.words.moment(grant.expires_at, visit.zone),
            )
            rows.append((line, grant.id))
        await visit.send_list(rows, "grants", "revoke")

    async def revoke(self, visit: Visit, grant_id: str) -> str:
        if not await self._grants.revoke(visit.tx, grant_id, visit.person.id):
            return visit.words("tap.gone")
        await visit.dismiss()
        await self.show(visit, "")
        return visit.words("grants.revoked")
