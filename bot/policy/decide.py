"""The decision: a pure function of the policy, the call and its situation."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bot.policy.conditions import rule_matches
from bot.policy.model import Approval, Policy
from bot.policy.schema import ActionName, Rule, ToolEntry
from tools.base import Json, Tool

STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}


@dataclass(frozen=True)
class Situation:
    """All that the decision needs to know beyond the call itself."""

    roles: frozenset[str]
    paused: bool = False
    started: Mapping[float, int] = field(default_factory=dict)  # calls begun, by seconds back
    setback: str = ""  # "rejected" or "unknown", earlier in this turn; or "restored"
    grants: Collection[str] = ()
    exposed: bool = False
    known_address: bool = False  # the person typed it, or a web search listed it
    tool_changed: bool = False  # since an admin last accepted its description
    asked: bool = False  # a card is out, and only people can settle it


@dataclass(frozen=True)
class Decision:
    action: ActionName
    why: str  # "rule", "entry", "irreversible" or "default", or what overrode them
    line: int = 0
    reason: str = ""
    approvals: tuple[Approval, ...] = ()
    rule: str = ""  # names what decided, for a grant to hold on to

    @property
    def timeout(self) -> float:
        return min(approval.timeout for approval in self.approvals)

    @property
    def grant(self) -> float:
        if self.why in ("rate", "rejected", "unknown", "restored", "changed", "asked"):
            return 0
        if (
            any(a.quorum > 1 for a in self.approvals)
            or len({(a.approvers, a.self_approve) for a in self.approvals}) > 1
        ):
            return 0
        return min((approval.grant for approval in self.approvals), default=0)


class Finding(NamedTuple):
    """What one entry, or one of its rules, says."""

    action: ActionName
    name: str
    entry: ToolEntry
    number: int | None = None

    @property
    def rule(self) -> Rule | None:
        return None if self.number is None else self.entry.rules[self.number]


def decide(policy: Policy, tool: Tool, arguments: Json, situation: Situation) -> Decision:
    marks = policy.marks(tool)
    if not situation.roles:
        return Decision("deny", "stranger")
    if situation.paused and not marks.read_only:
        return Decision("deny", "paused")
    found = findings(policy, tool.name, situation.roles, lambda rule: rule_matches(rule, arguments))
    ruled = as_decision(policy, tool.name, found)
    if ruled.action == "deny":
        return ruled

    def ask(why: str) -> Decision:
        approvals = ruled.approvals or policy.approvals(tool.name)
        reason = ruled.reason if ruled.action == "ask" else ""
        return replace(ruled, action="ask", why=why, reason=reason, approvals=approvals)

    limits = policy.rate_limits(tool.name)
    if any(situation.started.get(limit.per, 0) >= limit.calls for limit in limits):
        return ask("rate")
    if situation.setback and not marks.read_only:
        return ask(situation.setback)
    if situation.tool_changed:
        return ask("changed")
    if ruled.rule in situation.grants and not situation.asked:
        return replace(ruled, action="allow", why="grant", approvals=())
    if ruled.action == "ask":
        return ruled
    can_leak = marks.outbound and not situation.known_address
    excused = any(finding.rule and finding.rule.despite_untrusted for finding in found)
    if situation.exposed and (can_leak or not marks.read_only) and not excused:
        return ask("exposed")
    return ask("asked") if situation.asked else ruled


def possible_actions(policy: Policy, tool: str, roles: frozenset[str]) -> set[ActionName]:
    """What the file can say of this tool for these roles, over all arguments."""

    def when_matching(action: str | None) -> ActionName:
        found = findings(policy, tool, roles, lambda rule: not rule.when or rule.action == action)
        return found[0].action if found else policy.default_for(tool)

    return set(map(when_matching, (None, *STRICTNESS))) if roles else {"deny"}


def could_use(policy: Policy, tool: str, roles: frozenset[str]) -> bool:
    return possible_actions(policy, tool, roles) != {"deny"}


def findings(
    policy: Policy, tool: str, roles: frozenset[str], matches: Callable[[Rule], bool]
) -> list[Finding]:
    """The strictest of what the file says of this call. Empty if it is silent."""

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
