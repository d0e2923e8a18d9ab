"""A decision in plain words, for `signoff policy explain`."""

from bot.decision import Approval, Decision, teams
from bot.locales import words_for
from bot.policy.load import FILE_NAME
from bot.policy.totals import TotalKey

CAUSES = {
    "rule": "a rule matches",
    "possible": "a rule may apply, since a value is unclear or only part of it matches",
    "not_plain": "the command can't be read for certain",
    "total": "a total is exceeded",
    "entry": "the tool's action",
    "irreversible": "the tool is irreversible",
    "default": "the default",
    "exposed": "the chat holds untrusted text",
}
CAUSES_FOR_AGENTS = CAUSES | {
    "exposed": "an agent always counts as exposed",
    "stranger": "the agent's person has no role",
    "not_its_tool": "the agent doesn't have this tool",
}


def explanation(decision: Decision, totals: list[TotalKey], agent: str = "") -> list[str]:
    causes = CAUSES_FOR_AGENTS if agent else CAUSES
    place = f"{FILE_NAME}:{decision.line}" if decision.line else "no line"
    first = causes[decision.why]
    if decision.why == "exposed":
        first = f"it would be allowed, but {first}"
    lines = [f"{decision.action}: {first} ({place})"]
    lines += [f"also: {causes[cause]}" for cause in decision.causes[1:]]
    if decision.reason:
        lines.append(f"reason: {decision.reason}")
    for number, team in enumerate(teams(decision.approvals)):
        lines += describe_team(team, "and also" if number else "approvers")
    if decision.action != "deny" and any(total.per for total in totals):
        lines.append("note: earlier calls count towards a total too, and are left out here")
    return lines


def describe_team(team: list[Approval], label: str) -> list[str]:
    shared, duration = team[0], words_for("en").duration
    who = " and ".join(f"{each.quorum} of {', '.join(each.approvers)}" for each in team)
    if len(team) > 1:
        who += ", all different people"
    if not shared.self_approve:
        who += ", not counting whoever asked"
    lines = [f"{label}: {who}, within {duration(shared.timeout)}"]
    if shared.send_to:
        lines.append(f"  the card goes to the group {shared.send_to}")
    if shared.escalate_to:
        roles = ", ".join(shared.escalate_to)
        lines.append(f"  after {duration(shared.escalate_after)}, {roles} may give a lacking vote")
    if shared.show_request:
        lines.append("  they see the requester's own words")
    return lines
