"""Deciding recorded calls again, under another policy. Nothing runs."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass

from bot.gate.judge import parse_arguments, rule_on
from bot.policy import Policy, Situation
from bot.store import Call, Store, Verdict
from tools import Context, Tool, ToolError
from tools.base import Json
from tools.registry import Registry

NOT_BY_THE_FILE = ("invalid", "error", "paused", "changed")


@dataclass(frozen=True)
class Replayed:
    call: Call
    tool: Tool
    arguments: Json
    verdict: Verdict  # under the other policy

    @property
    def was(self) -> str:
        """A grant is a person's answer to a card, so the policy itself asked."""
        return "ask" if self.call.verdict.why == "grant" else self.call.verdict.action

    @property
    def differs(self) -> bool:
        old, new = self.call.verdict, self.verdict
        other_people = (old.approvers, old.quorum) != (new.approvers, new.quorum)
        return self.was != new.action or (old.action == "ask" and other_people)

    @property
    def would_have_run(self) -> bool:
        """People are taken to answer a card as they did."""
        if self.verdict.action == "allow" and self.was != "allow":
            return True
        return self.verdict.action != "deny" and bool(self.call.started_at)


async def replay(
    store: Store, policy: Policy, tools: Registry, context: Context
) -> AsyncIterator[Replayed | None]:
    """None for a call whose tool is gone, or no longer takes its arguments."""
    starts: dict[tuple[int, str], list[float]] = defaultdict(list)
    async for call in store.scan(lambda tx, after: tx.calls.page(after)):
        earlier = starts[call.requester, call.tool]
        if call.ending == "erased" and call.started_at:
            insort(earlier, call.started_at)  # it still counts towards a rate limit
        if call.ending == "erased" or call.verdict.why in NOT_BY_THE_FILE:
            continue
        try:
            tool = tools.known[call.tool]
            arguments = tool.validate(parse_arguments(call.arguments), context)
        except (KeyError, ToolError):
            yield None
            continue
        then = Situation(
            policy.roles_of(call.requester),
            started={
                limit.per: len(earlier) - bisect_right(earlier, call.created_at - limit.per)
                for limit in policy.rate_limits(call.tool)
            },
            setback=call.verdict.setback,
            exposed=bool(call.exposure),
            known_address=call.verdict.known_address,
            asked=bool(call.editors),
        )
        past = Replayed(call, tool, arguments, rule_on(policy, tool, call, arguments, then).verdict)
        yield past
        if past.would_have_run:
            insort(earlier, call.started_at or call.created_at)
