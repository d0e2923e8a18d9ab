"""`signoff policy`: knowing that the file means what you think."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.audit import from_records
from bot.cli.console import AsJson, AsRole, fail, report
from bot.gate import replay as replaying
from bot.gate.arguments import parse_arguments
from bot.gate.suggest import suggest as find_suggestions
from bot.locales import words_for
from bot.policy import ADMIN, Policy, check_policy
from bot.policy.decide import STRICTNESS
from bot.policy.load import FILE_NAME, PolicyError, read_policy_text
from bot.policy.schema import Expectation
from bot.policy.trial import try_call
from bot.runtime import wiring
from bot.settings import Settings
from bot.store import Store
from bot.store.tables.audit import timestamp
from bot.text import shorten, visible
from tools.base import Json
from tools.errors import SetupError, ToolError, did_you_mean
from tools.registry import Registry
from tools.typed_files import read_typed_file

app = typer.Typer(help="Check, explain and try out the policy.", no_args_is_help=True)
DIFFERENCES_FOUND = 3
CAUSES = {
    "rule": "a rule matches",
    "entry": "the tool's action",
    "irreversible": "the tool is irreversible",
    "default": "the default",
    "exposed": "it would be allowed, but the chat holds untrusted text",
}


def load(file: Path | None, as_json: bool) -> tuple[Settings, Registry, Policy]:
    try:
        settings = wiring.read_settings()
        tools, name = wiring.survey_tools(settings), str(file or FILE_NAME)
        text = read_typed_file(file, name) if file else read_policy_text(settings.policy_file)
        return settings, tools, check_policy(text, settings, tools, name)
    except PolicyError as error:
        fail(str(error), as_json, faults=[fault._asdict() for fault in error.faults])
    except SetupError as error:
        fail(str(error), as_json)


@app.command()
def check(file: Annotated[Path | None, typer.Argument()] = None, as_json: AsJson = False) -> None:
    """Validate the policy, or FILE, and run its tests. Exits 1 on a mistake."""
    *_, policy = load(file, as_json)
    name, tests = str(file or FILE_NAME), len(policy.file.tests)
    faults = [warning._asdict() for warning in policy.warnings]
    lines = [warning.describe(name) for warning in policy.warnings]
    lines.append(f"{name} is valid (version {policy.version}). Tests passed: {tests}.")
    report(
        {"ok": True, "version": policy.version, "tests": tests, "faults": faults}, lines, as_json
    )


@app.command()
def explain(
    tool: str,
    arguments: Annotated[str, typer.Argument(help="A JSON object.")] = "{}",
    role: AsRole = ADMIN,
    exposed: Annotated[bool, typer.Option("--exposed", help="After untrusted text.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say what the policy does with a call, and why. Exits 1 if the call is not valid."""
    settings, tools, policy = load(None, as_json)
    if not (found := tools.named(tool)):
        fail(f"There is no tool {tool!r}.{did_you_mean(tool, tools.known)}", as_json)
    if role.lower() not in (roles := {ADMIN, *policy.file.roles}):
        fail(f"There is no role {role!r}.{did_you_mean(role, roles)}", as_json)
    try:
        given = parse_arguments(arguments)
        call = Expectation(tool=tool, args=given, role=role, exposed=exposed, expect="ask")
        decision = try_call(policy, found, call, settings.admins_context)
    except ToolError as error:
        fail(f"Bad arguments for {found.name}: {error}", as_json)
    place = f"{FILE_NAME}:{decision.line}" if decision.line else "no line"
    lines = [f"{decision.action}: {CAUSES[decision.why]} ({place})"]
    if decision.reason:
        lines.append(f"reason: {decision.reason}")
    for approval in decision.approvals:
        own = "" if approval.self_approve else ", not counting whoever asked"
        who = f"{approval.quorum} of {', '.join(approval.approvers)}{own}"
        lines.append(f"approvers: {who}, within {words_for('en').duration(approval.timeout)}")
    approvers = sorted({role for approval in decision.approvals for role in approval.approvers})
    facts = decision.model_dump(include={"action", "why", "causes", "line", "reason", "approvals"})
    report(facts | {"approvers": approvers}, lines, as_json)


def history_under(
    policy: Policy, settings: Settings, tools: Registry, as_json: bool
) -> list[replaying.Replayed | None]:
    async def read(store: Store) -> list[replaying.Replayed | None]:
        calls = replaying.replay(store, policy, tools, settings.admins_context)
        return [call async for call in calls]

    return from_records(settings, read, as_json)


@app.command()
def replay(file: Path, as_json: AsJson = False) -> None:
    """List the recorded calls that FILE would decide differently. Exits 3 if there are any."""
    settings, tools, policy = load(file, as_json)
    history = history_under(policy, settings, tools, as_json)
    changed = [past for past in history if past and past.differs]
    changed.sort(key=lambda past: (STRICTNESS[past.verdict.action], -STRICTNESS[past.was]))
    rows, lines = [], []
    for past in changed:
        call, new = past.call, past.verdict
        when = timestamp(datetime.fromtimestamp(call.created_at, UTC))
        facts: Json = {
            "time": when,
            "call": call.id,
            "tool": call.tool,
            "arguments": past.arguments,
        }
        facts |= {"requester": call.requester, "state": call.state, "was": past.was}
        rows.append(facts | new.model_dump(include={"action", "why", "line", "approvers"}))
        groups = " and ".join(f"{each.quorum} of {list(each.voters)}" for each in new.approvals)
        now = f"ask {groups}" if past.was == new.action else new.action
        shown = f"{call.tool} {visible(shorten(call.arguments, 200))}"
        cause = f"{new.why}, line {new.line}" if new.line else new.why
        lines.append(f"{past.was} → {now} ({cause})  {when}  {call.state}  {shown}")
    skipped = history.count(None)
    lines.append(f"{len(changed)} of {len(history) - skipped} calls would be decided differently.")
    if skipped:
        lines.append(f"{skipped} more no longer fit any tool.")
    report({"calls": len(history) - skipped, "skipped": skipped, "changed": rows}, lines, as_json)
    raise typer.Exit(DIFFERENCES_FOUND if changed else 0)


@app.command()
def suggest(
    least: Annotated[int, typer.Option(min=1, help="Approvals that a rule needs behind it.")] = 3,
    as_json: AsJson = False,
) -> None:
    """Print narrow rules that would spare cards which were always approved. Changes nothing."""
    settings, tools, policy = load(None, as_json)
    history = list(filter(None, history_under(policy, settings, tools, as_json)))
    found, lines = list(find_suggestions(policy, history, least)), []
    for each in found:
        free = f" It allows any {', '.join(each.unconstrained)}." if each.unconstrained else ""
        lines.append(f"# Under tools.{each.tool}.rules; {each.cards} approved, none refused.{free}")
        lines.append(f"- {json.dumps(each.rule, ensure_ascii=False)}")
    lines = lines or [f"No kind of call has been approved {least} times and never refused."]
    claimed = [t for t in tools.usable() if t.claims_read_only and not policy.marks(t).read_only]
    hints = {tool.name: {"action": "allow", "read_only": True} for tool in claimed}
    if hints:
        lines.append("# Under tools, if you believe their servers, which say that they only read:")
    lines += [f"{name}: {json.dumps(entry)}" for name, entry in hints.items()]
    report({"suggestions": list(map(asdict, found)), "hints": hints}, lines, as_json)
