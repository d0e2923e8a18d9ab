"""Editing an argument: the waiting call gives its place to a new one, with a card of its own."""

import json
import re
from typing import Any

from pydantic_core import from_json

from bot.agent.source import Core, words_of
from bot.gate import judge as gate
from bot.gate import runner as dispatcher
from bot.store import Call, Transaction
from tools import ToolError
from tools.redaction import redact

INHERITED = ("chat", "turn", "reply", "position", "slot", "tool", "requester", "report")


def readings(typed: str, old: Any) -> list[Any]:
    """What the text could mean, the kind of value that it replaces first."""
    if isinstance(old, str):
        return ["" if typed == '""' else typed]
    items = [item.strip() for item in re.split(r"[,\n]", typed) if item.strip()]
    as_text = items if isinstance(old, list) else typed
    try:
        value = from_json(typed.lower() if isinstance(old, bool) else typed, allow_inf_nan=False)
    except ValueError:
        return [as_text]
    if isinstance(old, list) and isinstance(value, list):
        return [value]
    return [[value] if isinstance(old, list) else value, as_text]


async def edit(core: Core, tx: Transaction, old: Call, editor: int, name: str, typed: str) -> str:
    """For an editor who may decide the call. Returns what is wrong, with nothing changed."""
    arguments, words = json.loads(old.arguments), await words_of(tx, editor)
    for value in readings(redact(typed), arguments[name]):
        new = Call(
            **{field: getattr(old, field) for field in (*INHERITED, "exposure", "exposures")},
            arguments=gate.canonical(arguments | {name: value}),
            editors=[*old.editors, editor],
        )
        if (judgement := await gate.judge(core, tx, new)).arguments is not None:
            break
    decision = judgement.decision
    if judgement.action == "deny" or judgement.arguments is None:
        if decision.why == "no_quorum":
            return words("edit.no_quorum")
        return decision.reason or words("edit.denied")
    new.arguments, new.verdict = gate.canonical(judgement.arguments), judgement.verdict
    new.effects = judgement.effects
    if await dispatcher.repetition(tx, new):
        return words("edit.same")
    try:
        context = await core.context(tx, new)
        new.preview = await dispatcher.preview_of(core, new, context)
    except ToolError as error:
        return str(error)
    await tx.calls.move(old, "cancelled", editor, ending="edited", decided_by=editor, report="done")
    await tx.calls.add(new)
    return ""
