"""What only admins can do from Telegram."""

from datetime import datetime

from bot.agent.source import tell, tell_admins
from bot.cards.card import names_of, one_line
from bot.gate import policy_file as policies
from bot.gate import tool_changes as servers
from bot.store import Chat
from bot.telegram.commands.visit import Visit

MEMBER = "member"
EVENTS_SHOWN = 20


async def policy(visit: Visit, _: str) -> None:
    in_force, words = visit.core.policy, visit.words
    people = ", ".join(f"{role} {len(ids)}" for role, ids in in_force.file.roles.items())
    lines = [words("policy.in_force", version=in_force.version, people=people)]
    lines += [words("policy.is_paused")] if await visit.tx.state.get("paused") else []
    await visit.send("\n".join(lines + policies.describe_warnings(in_force)))
    await visit.send_file("policy.yaml", in_force.text.encode())


async def audit(visit: Visit, tool: str) -> None:
    lines, zone = [], visit.core.zone_of(visit.person)
    for event in await visit.tx.audit.newest(EVENTS_SHOWN, tool=tool or None):
        when = visit.words.moment(datetime.fromisoformat(event.time).timestamp(), zone)
        who = await names_of(visit.tx, filter(None, [event.actor]))
        named = one_line(event.tool or "", 64)  # a model can make up any name
        lines.append(" · ".join(filter(None, [when, named, event.event, who])))
    await visit.send("\n".join(lines) or visit.words("policy.no_events"))


async def pause(visit: Visit, _: str) -> None:
    await policies.set_paused(visit.core, visit.tx, True, visit.person.id)
    await tell_admins(visit.core, visit.tx, "policy.paused", name=await visit.name())
    if running := await visit.tx.calls.count_running():
        await visit.say("policy.still_running", count=running)


async def resume(visit: Visit, _: str) -> None:
    await policies.set_paused(visit.core, visit.tx, False, visit.person.id)
    await tell_admins(visit.core, visit.tx, "policy.resumed", name=await visit.name())


async def add_member(visit: Visit, person: str) -> str:
    if visit.core.policy.roles_of(int(person)):
        await visit.dismiss()
        return visit.words("policy.already")
    if await add_to_policy(visit, ("roles", MEMBER), int(person), "policy.member_added"):
        await tell(visit.tx, Chat(int(person)), int(person), "chat.welcome")
    return ""


async def add_to_policy(visit: Visit, place: tuple[str, ...], added: int, key: str) -> bool:
    if problem := await policies.extend(visit.core, visit.tx, place, added, visit.person.id):
        await visit.say("policy.broken", errors=problem)
        return False
    await visit.dismiss()
    await tell_admins(visit.core, visit.tx, key, name=await visit.name(), id=added)
    return True


async def accept_tools(visit: Visit, subject: str) -> str:
    server, _, version = subject.partition(":")
    changed = await servers.unaccepted(visit.tx, visit.core.tools.of_server(server))
    if not changed or servers.version_of(changed) != version:
        return visit.words("tap.gone")
    await servers.accept(visit.tx, list(changed), visit.person.id)
    await tell_admins(
        visit.core, visit.tx, "servers.accepted", name=await visit.name(), server=server
    )
    return ""
