"""What commands do about other agents: /stop's offer to cancel their calls, and /people's list."""

from bot.cards.phrases import listed, names_of
from bot.gate import Gate
from bot.policy import Policy
from bot.store import Button, Call
from bot.telegram.commands.visit import Visit

MOST_AGENTS = 20
TOOLS_NAMED = 3


async def waiting_calls(visit: Visit) -> list[Call]:
    """List the calls of this person's agents that have yet to begin. A group is told of none."""
    if visit.in_group:
        return []
    threads = [
        each for each in await visit.tx.calls.threads_of_agents() if each.id == visit.person.id
    ]
    return [
        call for each in threads for call in await visit.tx.calls.unreported(each) if call.stoppable
    ]


async def offer_to_cancel(visit: Visit, count: int) -> None:
    cancel = Button.to("stop_agents", "", visit.words("agent.cancel_button"))
    await visit.send(visit.words("agent.still_waiting", count=count), [[cancel]])


async def cancel_calls(gate: Gate, visit: Visit, _: str) -> str:
    count = await gate.withdraw(visit.tx, await waiting_calls(visit), visit.person.id)
    await visit.dismiss()
    return visit.words("chat.withdrawn", count=count) if count else visit.words("tap.gone")


async def describe_agents(visit: Visit, policy: Policy) -> list[str]:
    """List the agents, the busiest first, with the tools that they wait to use."""
    if not (agents := policy.file.agents):
        return []
    words, waiting = visit.words, await visit.tx.calls.waiting_by_agent()
    with_token = {token.agent for token in await visit.tx.tokens.all()}
    counts = {name: sum(waiting.get(name, {}).values()) for name in agents}
    lines = ["", words("agent.heading", count=len(agents))]
    for name in sorted(agents, key=lambda name: (-counts[name], name))[:MOST_AGENTS]:
        person = await names_of(visit.tx, [agents[name].person])
        facts = [words("agent.line", agent=name, name=person)]
        if name not in with_token:
            facts.append(words("agent.no_token"))
        if counts[name]:
            tools = listed(list(waiting[name]), TOOLS_NAMED)
            facts.append(words("agent.waiting", count=counts[name], tools=tools))
        lines.append("; ".join(facts))
    if len(agents) > MOST_AGENTS:
        lines.append(words("receipt.more", count=len(agents) - MOST_AGENTS))
    return lines
