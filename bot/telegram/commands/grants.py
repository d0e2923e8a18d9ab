"""/grants: listing and revoking."""

from bot.cards.card import names_of
from bot.store import Grant
from bot.telegram.commands.visit import Visit


def is_theirs(visit: Visit, grant: Grant) -> bool:
    return visit.by_admin or visit.person.id in (grant.requester, grant.given_by)


async def show(visit: Visit, _: str) -> None:
    rows, zone = [], visit.core.zone_of(visit.person)
    for grant in await visit.tx.grants.live():
        if is_theirs(visit, grant) and (grant.chat == visit.chat or not visit.chat.is_group):
            line = visit.words(
                "grants.line",
                tool=grant.tool,
                name=await names_of(visit.tx, [grant.requester]),
                when=visit.words.moment(grant.expires_at, zone),
            )
            rows.append((line, grant.id))
    await visit.send_list(rows, "grants", "revoke")


async def revoke(visit: Visit, grant_id: str) -> str:
    grant = await visit.tx.grants.get(grant_id)
    if not grant or not is_theirs(visit, grant):
        return visit.words("tap.gone")
    await visit.tx.grants.remove(grant)
    visit.tx.audit.add(
        "revoked", visit.person.id, {"grant": grant.id}, tool=grant.tool, chat=grant.chat
    )
    await visit.dismiss()
    await show(visit, "")
    return visit.words("grants.revoked")
