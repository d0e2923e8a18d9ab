"""`signoff policy`: knowing that the file means what you think."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.console import AsJson, AsRole, fail, report
from bot.gate.arguments import parse_arguments
from bot.locales import words_for
from bot.policy import ADMIN, Policy, check_policy
from bot.policy.load import FILE_NAME, PolicyError, read_policy_text
from bot.policy.schema import Expectation
from bot.policy.trial import try_call
from bot.runtime import wiring
from bot.settings import Settings
from tools.errors import SetupError, ToolError, did_you_mean
from tools.registry import Registry
from tools.typed_files import read_typed_file

app = typer.Typer(help="Check, explain and try out the policy.", no_args_is_help=True)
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
        call = Expectation(tool=tool, args=given, role=[role], exposed=exposed, expect="ask")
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
