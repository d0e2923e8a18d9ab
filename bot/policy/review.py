"""What is well formed, yet cannot work or is probably not what the admin means."""

from collections.abc import Iterator

from bot.decision import REQUESTER, Approval
from bot.policy.conditions import holds
from bot.policy.decide import STRICTNESS, as_decision, findings
from bot.policy.document import Fault
from bot.policy.groups import groups_from
from bot.policy.model import Policy, is_pattern
from bot.policy.schema import Condition, Rule
from tools import Tool
from tools.registry import Registry


def review(policy: Policy, tools: Registry) -> Iterator[Fault]:
    line_of = policy.document.line
    for name, entry in policy.file.tools.items():
        line = line_of("tools", name)
        if entry.action == "allow" and any(policy.inherited(name, "irreversible")):
            fix = "Add `irreversible: false` here, or drop `action: allow`."
            yield Fault(line, f"a pattern marks {name} irreversible, yet it is allowed. {fix}")
        if (entry.own_action or policy.file.default) == "ask":
            yield from check_approvals(policy, policy.approvals(name), line)
        patterns = [] if is_pattern(name) else policy.patterns_for(name).values()
        rivals = [rule for other in (entry, *patterns) for rule in other.rules]
        for number, rule in enumerate(entry.rules):
            line = line_of("tools", name, "rules", number)
            if cause := why_unreachable(rule, rivals):
                yield Fault(line, f"this rule never decides: {cause}.", True)
            if rule.action == "ask":
                approvals = policy.approvals(name, entry.approval, rule.approval)
                yield from check_approvals(policy, approvals, line)
            if rule.despite_untrusted and rule.action != "allow":
                yield Fault(line, "`despite_untrusted` means something only with allow.", True)
    if policy.file.default == "ask":
        default = groups_from(policy.file.approval)
        yield from check_approvals(policy, default, line_of("approval"))
    yield from check_allowed_effects(policy, tools.usable())


def check_approvals(policy: Policy, approvals: tuple[Approval, ...], line: int) -> Iterator[Fault]:
    for approval in approvals:
        own_vote = REQUESTER in approval.approvers and approval.self_approve
        people = {p for role in approval.approvers for p in policy.file.roles.get(role, [])}
        if len(people) + own_vote >= approval.quorum:
            continue
        if set(approval.approvers) == {REQUESTER}:
            fix = "Name a role in `approvers`."
            yield Fault(line, f"the requester alone can never give this approval. {fix}")
        elif policy.admins:  # before pairing, every role is empty
            message = f"{approval.quorum} must approve and {len(people) + own_vote} can"
            yield Fault(line, f"{message}, so such calls are denied.", True)


def check_allowed_effects(policy: Policy, tools: list[Tool]) -> Iterator[Fault]:
    by_line: dict[int, set[str]] = {}
    for tool in tools:
        can_be_undone = set(policy.inherited(tool.name, "irreversible")) == {False}
        if policy.marks(tool).read_only or can_be_undone:
            continue
        for role in policy.file.roles:
            found = findings(policy, tool.name, frozenset([role]), lambda rule: not rule.when)
            if (decision := as_decision(policy, tool.name, found)).action == "allow":
                by_line.setdefault(decision.line, set()).add(tool.name)
    for line, names in by_line.items():
        message = f"this allows {', '.join(sorted(names))}, with effects, to run unasked."
        yield Fault(line, f"{message} If they can be undone, say `irreversible: false`.", True)


def why_unreachable(rule: Rule, rivals: list[Rule]) -> str:
    for path, condition in rule.when.items():
        least, most = condition.min, condition.max
        lists = (condition.in_, condition.path_under, condition.host_in)
        if [] in lists or (least is not None and most is not None and least > most):
            return f"no value of {path} fits it"
    for rival in rivals:
        same_people = not rival.roles or (rule.roles and set(rule.roles) <= set(rival.roles))
        if (
            STRICTNESS[rival.action] > STRICTNESS[rule.action]
            and same_people
            and all(p in rule.when and implies(rule.when[p], c) for p, c in rival.when.items())
        ):
            return f"a stricter rule ({rival.action}) matches all that it does"
    return ""


def implies(narrow: Condition, wide: Condition) -> bool:
    if values := ([narrow.equals] if narrow.equals is not None else narrow.in_):
        return all(holds(wide, value) for value in values)
    for operator in wide.model_fields_set:
        ours, theirs = getattr(narrow, operator), getattr(wide, operator)
        pick = {"min": max, "max": min}.get(operator)
        if ours is None or ours != (pick(ours, theirs) if pick else theirs):
            return False
    return True
