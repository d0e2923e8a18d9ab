"""The decision: a pure function of the policy, the call and its situation."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from bot.decision import Action, Approval, Decision
from bot.policy.conditions import rule_matches
from bot.policy.model import Policy
from bot.policy.schema import Rule, ToolEntry
from bot.policy.totals import TotalKey
from tools.base import Json, Tool

STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}


@dataclass(frozen=True)
class Situation:
    """All that the decision needs to know beyond the call itself."""

    roles: frozenset[str]
    paused: bool = False
    started: Mapping[float, int] = field(default_factory=dict)  # calls begun, by seconds back
    setback: str = ""  # one of `setbacks`, for a caller that has only one
    grants: Collection[str] = ()
    exposed: bool = False
    known_address: bool = False  # the person typed it, or a web search listed it
    tool_changed: bool = False  # since an admin last accepted its description
    asked: bool = False  # a card is out, and only people can settle it
    # Why no effect may go unasked: "restored", or "unknown" or "rejected" earlier in this turn.
    setbacks: tuple[str, ...] = ()
    requester: int | None = None  # None for an imagined call, whose voters aren't worked out
    editors: Collection[int] = ()
    waited: float = 0  # seconds since its card was raised
    now: datetime | None = None  # in SIGNOFF_TIMEZONE. None is doubt
    sums: Mapping[TotalKey, Decimal | None] = field(default_factory=dict)  # of earlier calls


class Finding(NamedTuple):
    """What one entry, or one of its rules, says."""

    action: Action
    name: str
    entry: ToolEntry
    number: int | None = None

    @property
    def rule(self) -> Rule | None:
        return None if self.number is None else self.entry.rules[self.number]


def decide(policy: Policy, tool: Tool, arguments: Json, situation: Situation) -> Decision:
    """Decide whether a call runs, asks or is denied, and who may approve it."""
    decision = choose_action(policy, tool, arguments, situation).changed(
        policy=policy.version, setbacks=situation.setbacks, known_address=situation.known_address
    )
    if situation.requester is None:
        return decision
    return with_voters(policy, decision, situation.requester, situation)


def choose_action(policy: Policy, tool: Tool, arguments: Json, situation: Situation) -> Decision:
    """Take what the file says, and make it stricter where the situation calls for that."""
    marks = policy.marks(tool)
    if not situation.roles:
        return Decision("deny", "stranger")
    if situation.paused and not marks.read_only:
        return Decision("deny", "paused")
    found = findings(policy, tool.name, situation.roles, lambda rule: rule_matches(rule, arguments))
    ruled = as_decision(policy, tool.name, found)
    if ruled.action == "deny":
        return ruled

    causes = causes_beyond_the_file(policy, tool, situation)
    if not causes and ruled.rule in situation.grants and not situation.asked:
        return ruled.changed(action="allow", causes=("grant",), approvals=())
    if ruled.action == "ask":
        causes.append(ruled.why)
    could_leak = marks.outbound and not situation.known_address
    excused = any(finding.rule and finding.rule.despite_untrusted for finding in found)
    if situation.exposed and (could_leak or not marks.read_only) and not excused:
        causes.append("exposed")
    if situation.asked and not causes:
        causes.append("asked")
    if not causes:
        return ruled
    if ruled.action == "ask":
        return ruled.changed(causes=tuple(causes))
    approvals = policy.approvals(tool.name)
    return ruled.changed(action="ask", causes=tuple(causes), reason="", approvals=approvals)


def causes_beyond_the_file(policy: Policy, tool: Tool, situation: Situation) -> list[str]:
    """List what makes a call ask whatever the file's rules and any grant say."""
    causes = []
    limits = policy.rate_limits(tool.name)
    if any(situation.started.get(limit.per, 0) >= limit.calls for limit in limits):
        causes.append("rate")
    if not policy.marks(tool).read_only:
        causes += filter(None, [situation.setback, *situation.setbacks])
    if situation.tool_changed:
        causes.append("changed")
    return causes


def with_voters(
    policy: Policy, decision: Decision, requester: int, situation: Situation
) -> Decision:
    """Name the people in each group of approvers, and deny the call if too few could ever vote."""
    if not decision.approvals:
        return decision

    def after(waited: float) -> Decision:
        approvals = []
        for approval in decision.approvals:
            joined = approval.escalate_to if waited >= approval.escalate_after else ()
            widened = replace(approval, approvers=approval.approvers + joined)
            voters = policy.voters(widened, requester, situation.editors)
            approvals.append(replace(approval, voters=tuple(sorted(voters))))
        return decision.changed(approvals=tuple(approvals))

    in_time = [a.escalate_after for a in decision.approvals if a.escalate_after < decision.timeout]
    at_last = after(max([situation.waited, *in_time]))
    if lacking := at_last.lacking(at_last.approvers):
        approval, missing = lacking[0]
        whose = f" from {approval.approvers[0]}, apart from the others" if approval.apart else ""
        reason = (
            f"it needs {approval.quorum} approval(s){whose}, "
            f"and the policy lets {approval.quorum - missing} give one."
        )
        causes = ("no_quorum", *decision.causes)
        return decision.changed(action="deny", causes=causes, reason=reason, approvals=())
    return after(situation.waited)


def possible_actions(policy: Policy, tool: str, roles: frozenset[str]) -> set[Action]:
    """Return what the file can say of this tool for these roles, over all arguments."""

    def when_matching(action: str | None) -> Action:
        found = findings(policy, tool, roles, lambda rule: not rule.when or rule.action == action)
        return found[0].action if found else policy.default_for(tool)

    return set(map(when_matching, (None, *STRICTNESS))) if roles else {"deny"}


def could_use(policy: Policy, tool: str, roles: frozenset[str]) -> bool:
    return possible_actions(policy, tool, roles) != {"deny"}


def permitted(policy: Policy, tools: Iterable[Tool], roles: frozenset[str]) -> list[Tool]:
    """Keep the tools that someone with these roles could use, with approval or without."""
    return [tool for tool in tools if could_use(policy, tool.name, roles)]


def findings(
    policy: Policy, tool: str, roles: frozenset[str], matches: Callable[[Rule], bool]
) -> list[Finding]:
    """Return the strictest of what the file says of this call, or nothing if it is silent."""

    def of(name: str, entry: ToolEntry) -> list[Finding]:
        matching = [
            Finding(rule.action, name, entry, number)
            for number, rule in enumerate(entry.rules)
            if (not rule.roles or roles.intersection(rule.roles)) and matches(rule)
        ]
        return matching or ([Finding(entry.own_action, name, entry)] if entry.own_action else [])

    own = of(tool.lower(), policy.entry(tool))
    inherited = [f for name, entry in policy.patterns_for(tool).items() for f in of(name, entry)]
    if own:
        inherited = [finding for finding in inherited if finding.rule and finding.action != "allow"]
    strictest = max((STRICTNESS[finding.action] for finding in own + inherited), default=0)
    return [finding for finding in own + inherited if STRICTNESS[finding.action] == strictest]


def as_decision(policy: Policy, tool: str, found: list[Finding]) -> Decision:
    if not found:
        default = policy.default_for(tool)
        approvals = policy.approvals(tool) if default == "ask" else ()
        line = policy.document.lines.get(("default",), 0)
        return Decision(default, "default", line, approvals=approvals, rule="default")

    def line_of(finding: Finding) -> int:
        rule = () if finding.number is None else ("rules", finding.number)
        return policy.document.line("tools", finding.name, *rule)

    def approvals_of(finding: Finding) -> tuple[Approval, ...]:
        keys = (finding.entry.approval, finding.rule.approval) if finding.rule else ()
        return policy.approvals(tool, *keys) if finding.action == "ask" else ()

    first = min(found, key=line_of)
    reasons = [(finding.rule or finding.entry).reason for finding in sorted(found, key=line_of)]
    return Decision(
        first.action,
        why="rule" if first.rule else "irreversible" if first.entry.irreversible else "entry",
        line=line_of(first),
        reason="; ".join(dict.fromkeys(filter(None, reasons))),
        approvals=tuple(dict.fromkeys(a for finding in found for a in approvals_of(finding))),
        rule=" ".join(sorted(f"{finding.name}#{finding.number}" for finding in found)),
    )
