"""Takes in the calls that a model proposes, and runs those that have passed the gate."""

import asyncio
import json
import logging
import time
from dataclasses import replace
from typing import Any

from bot import limits
from bot.agent.source import Core, notify, words_of
from bot.cards.card import outcome_of, title_of
from bot.gate import judge as gate
from bot.logs import log_about
from bot.store import Call, Outgoing, Transaction
from bot.store.tables.calls import CallState
from bot.text import cap, shorten, visible
from tools import Context, OutcomeUnknown, Preview, Result, ToolError
from tools.redaction import redact

log = logging.getLogger(__name__)
UNKNOWN = (
    "Outcome unknown: {cause}, so it may or may not have taken effect. "
    "Don't repeat it. Tell the person to check."
)
CHANGED = "Not run: what it would act on has changed since it was approved. Look again first."


async def admit(core: Core, tx: Transaction, call: Call, refusal: str = "") -> gate.Judgement:
    """Record a new call as denied, approved by the policy, or pending."""
    judgement = await gate.judge(core, tx, call)
    call.verdict, call.effects = judgement.verdict, judgement.effects
    if judgement.arguments is None:
        call.arguments = shorten(call.arguments, limits.ARGUMENT_CHARS)
    else:
        call.arguments = gate.canonical(judgement.arguments)
        refusal = refusal or await repetition(tx, call) or await overflow(tx, call)
    await tx.calls.add(call)
    if refusal:
        await tx.calls.move(call, "denied", ending="skipped", result=refusal)
    elif judgement.action == "deny":
        await gate.deny(tx, call, judgement)
    elif judgement.action == "allow":
        await tx.calls.move(call, "approved")
    return judgement


async def repetition(tx: Transaction, call: Call) -> str:
    """What to tell the model if this call has been put to people already."""
    for other in await tx.calls.unreported(call.chat):
        is_asking = other.state == "pending" or (other.asked_at and not other.ended)
        if is_asking and other.requester == call.requester and gate.is_same_call(other, call):
            return "Not run: the same call is already waiting for approval. Don't send it again."
    earlier = await tx.calls.of_turn(call.turn)
    if any(other.state == "rejected" and gate.is_same_call(other, call) for other in earlier):
        return "Not run: the same call was just rejected. Don't send it again."
    return ""


async def overflow(tx: Transaction, call: Call) -> str:
    others = await tx.calls.unreported(call.chat) if call.verdict.action == "ask" else []
    if sum(other.state == "pending" for other in others) >= limits.WAITING_CARDS:
        return f"Not run: {limits.WAITING_CARDS} calls already wait for approval in this chat."
    return ""


async def preview_of(core: Core, call: Call, context: Context) -> Preview | None:
    """Raises ToolError, whatever went wrong."""
    try:
        async with asyncio.timeout(limits.PREVIEW_SECONDS):
            return await core.tools.known[call.tool].preview(json.loads(call.arguments), context)
    except Exception as error:
        raise ToolError(describe(error)) from None


def describe(error: BaseException) -> str:
    text = (
        str(error)
        if isinstance(error, ToolError | OutcomeUnknown)
        else f"{type(error).__name__}: {error}"
    )
    return shorten(redact(text), 2000)


async def run(core: Core, approved: Call, context: Context) -> None:
    log_about(chat=approved.chat, turn=approved.turn, call=approved.id)
    try:
        changed = bool(approved.preview) and approved.preview != await preview_of(
            core, approved, context
        )
    except ToolError:
        changed = True
    async with core.store.transaction() as tx:
        call = await tx.calls.get(approved.id)
        if not call or call.state != "approved" or not await start(core, tx, call, changed):
            return
        words = await words_of(tx, call.requester)
    core.progress.using(call.chat, call.tool, words)
    began = time.monotonic()
    state, result = await execute(core, call, context)
    log.info("%s: %s after %.2f s", call.tool, state, time.monotonic() - began)
    await core.store.insist(lambda tx: finish(tx, call.id, state, result))


async def start(core: Core, tx: Transaction, call: Call, changed: bool) -> bool:
    """The last look: schema, policy, the requester's role and the votes, all as they are now."""
    judgement = await gate.judge(core, tx, call)
    if judgement.action == "deny" or judgement.arguments is None:
        await gate.deny(tx, call, judgement)
    elif changed or gate.canonical(judgement.arguments) != call.arguments:
        await tx.calls.move(call, "cancelled", ending="changed", result=CHANGED)
    elif judgement.action == "ask" and not judgement.is_met_by(call.votes):
        await tx.calls.move(call, "pending", verdict=judgement.verdict, expires_at=None)
    else:
        changes = {"effects": judgement.effects, "attempts": call.attempts + 1}
        await tx.calls.move(call, "running", None, started_at=time.time(), **changes)
    return call.state == "running"


async def execute(core: Core, call: Call, context: Context) -> tuple[CallState, Result]:
    tool = core.tools.known[call.tool]
    untrusted = core.policy.marks(tool).untrusted
    seconds = tool.timeout or core.settings.tool_timeout
    try:
        async with asyncio.timeout(seconds):
            result = await tool.run(json.loads(call.arguments), context)
    except TimeoutError:
        return "unknown", Result(f"it timed out (the limit is {seconds:g} s)")
    except OutcomeUnknown as error:
        return "unknown", Result(describe(error), untrusted)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise  # we are shutting down; any other cancellation came from inside the tool
        log.warning("%s failed: %r", call.tool, error, exc_info=not isinstance(error, ToolError))
        return "failed", Result(f"Error: {describe(error)}", untrusted)
    text = cap(redact(result.text), limits.RESULT_CHARS)
    return "done", replace(result, text=text, untrusted=untrusted or result.untrusted)


async def finish(tx: Transaction, call_id: str, state: CallState, result: Result) -> None:
    call = await tx.calls.get(call_id)
    if not call or call.state != "running":
        return None
    if state == "unknown":
        await tx.calls.update(call, untrusted=result.untrusted)
        return await cut_off(tx, call, result.text)
    await tx.calls.move(call, state, result=result.text, untrusted=result.untrusted)
    for name, content in result.files.items():
        await tx.outbox.add(Outgoing(chat=call.chat, kind="file", text=name, content=content))
    await tx.links.add(call.chat, call.requester, result.links)
    if call.report == "quiet" and call.effects:  # no model will say how it ended
        key = "turn.ended" if call.reply else "turn.outcome"
        await announce(tx, call, key, outcome=await outcome_of(tx, call, call.requester))
    return None


async def cut_off(tx: Transaction, call: Call, cause: str) -> None:
    if not call.effects and call.attempts == 1 and call.report != "quiet":
        return await tx.calls.move(call, "approved")
    await tx.calls.move(call, "unknown", result=UNKNOWN.format(cause=visible(cause)))
    return await announce(tx, call, "turn.unknown")


async def announce(tx: Transaction, call: Call, key: str, **values: Any) -> None:
    words = await words_of(tx, call.requester)
    await notify(tx, call.chat, words(key, title=title_of(call, words), **values))
