"""Setting a task in another's place cancels that one, so it answers to `cancel_task` too."""

from bot.policy.findings import Ruling, ruling
from bot.policy.groups import without_repeats
from bot.policy.matching import Facts
from bot.policy.model import Policy
from tools.base import Json

CANCEL_PARAMETERS: Json = {"type": "object", "properties": {"text": {"type": "string"}}}


def held_to_cancelling(
    policy: Policy, found: Ruling, roles: frozenset[str], facts: Facts
) -> Ruling:
    """Make the ruling on `schedule_task` as strict as that on cancelling. It never loosens."""
    own, replaced = found.decision, facts.arguments.get("replaces")
    if own.action == "deny" or not replaced:
        return found
    cancelling = Facts({"text": replaced}, CANCEL_PARAMETERS, facts.now, facts.origins)
    other = ruling(policy, "cancel_task", roles, cancelling, {})
    found = found._replace(despite_untrusted=found.despite_untrusted and other.despite_untrusted)
    if other.decision.action == "allow":
        return found
    if other.decision.action == "deny":
        return found._replace(decision=other.decision)
    parts = [own, other.decision] if own.action == "ask" else [other.decision]
    decision = parts[0].changed(
        causes=tuple(dict.fromkeys(cause for part in parts for cause in part.causes)),
        approvals=without_repeats(approval for part in parts for approval in part.approvals),
        rule=f"{own.rule} {other.decision.rule}",
    )
    return found._replace(decision=decision)
