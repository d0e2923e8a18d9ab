"""`signoff policy replay` and `suggest`: what the recorded calls say about a policy."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.audit import from_records
from bot.cli.console import AsJson, report
from bot.cli.policy import load
from bot.gate import replay as replaying
from bot.gate.suggest import suggest as find_suggestions
from bot.policy import Policy
from bot.policy.decide import STRICTNESS
from bot.settings import Settings
from bot.store import Store
from bot.store.tables.audit import timestamp
from bot.text import shorten, visible
from tools.base import Json
from tools.registry import Registry

DIFFERENCES_FOUND = 3


def history_under(
    policy: Policy, settings: Settings, tools: Registry, as_json: bool
) -> list[replaying.Replayed | None]:
    async def read(store: Store) -> list[replaying.Replayed | None]:
        calls = replaying.replay(store, policy, tools, settings.admins_context)
        return [call async for call in calls]

    return from_records(settings, read, as_json)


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
