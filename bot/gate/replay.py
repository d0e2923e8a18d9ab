"""Deciding recorded calls again, under another policy. Nothing runs."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass

from bot.decision import Decision
from bot.gate.arguments import parse_arguments
from bot.policy import Policy, Situation, decide
from bot.store import Call, Store
from tools import Context, Tool, ToolError
from tools.base import Json
from tools.registry import Registry

NOT_BY_THE_FILE = ("invalid", "error", "paused", "changed")


@dataclass(frozen=True)
class Replayed:
    call: Call
    tool: Tool
    arguments: Json
    verdict: Decision  # under the other policy

    @property
    def was(self) -> str:
        """What the policy said then. A grant is a person's answer, so under one it asked."""
        return "ask" if self.call.verdict.why == "grant" else self.call.verdict.action

    @property
    def differs(self) -> bool:
        old, new = self.call.verdict, self.verdict
        if self.was != new.action:
            return True
        if old.action != "ask":
            return False
        if not old.approvals[0].approvers:  # format 3 kept only this summary
            return (old.approvers, old.quorum) != (new.approvers, new.quorum)
        return signatures(old) != signatures(new)

    @property
    def would_have_run(self) -> bool:
        """Whether it would have run, if people had answered its card as they did."""
        if self.verdict.action == "allow" and self.was != "allow":
            return True
        return self.verdict.action != "deny" and bool(self.call.started_at)


def signatures(decision: Decision) -> set[tuple[tuple[int, ...], int]]:
    """Return who may vote in each group, and how many must."""
    return {(approval.voters, approval.quorum) for approval in decision.approvals}


async def replay(
    store: Store, policy: Policy, tools: Registry, context: Context
) -> AsyncIterator[Replayed | None]:
    """Decide each recorded call again. Yield None for one that no longer fits any tool."""
    starts: dict[tuple[int, str], list[float]] = defaultdict(list)
    async for call in store.scan(lambda tx, after: tx.calls.page(after)):
        earlier = starts[call.requester, call.tool]
        if call.ending == "erased" and call.started_at:
            insort(earlier, call.started_at)  # it still counts towards a rate limit
        if call.ending == "erased" or call.verdict.why in NOT_BY_THE_FILE:
            continue
        try:
            tool = tools.known[call.tool]
            arguments = tool.validate(parse_arguments(call.given or call.arguments), context)
        except (KeyError, ToolError):
            yield None
            continue
        then = Situation(
            policy.roles_of(call.requester),
            started={
                limit.per: len(earlier) - bisect_right(earlier, call.created_at - limit.per)
                for limit in policy.rate_limits(call.tool)
            },
            requester=call.requester,
            editors=call.editors,
            setbacks=call.verdict.setbacks,
            exposed=bool(call.exposure),
            known_address=call.verdict.known_address,
            asked=bool(call.editors),
        )
        past = Replayed(call, tool, arguments, decide(policy, tool, arguments, then))
        yield past
        if past.would_have_run:
            insort(earlier, call.started_at or call.created_at)
