"""One step of a turn: check the limits, ask the model, and record what it says and proposes."""

import asyncio
import logging
from dataclasses import asdict

from bot import limits
from bot.agent import budgets, turns
from bot.agent.context import catalogue
from bot.agent.context.fitting import ask_model
from bot.agent.context.window import Window, load_window
from bot.agent.source import Core, tell
from bot.gate import judge as gate
from bot.gate import runner as dispatcher
from bot.locales import words_for
from bot.logs import log_about
from bot.providers import ModelError, Reply
from bot.store import Call, Conversation, Entry, Outgoing, Transaction
from bot.text import shorten
from tools.redaction import redact

log = logging.getLogger(__name__)


async def prepare(core: Core, tx: Transaction, conversation: Conversation) -> Window | None:
    """What the model needs, or None if the turn had to end instead."""
    earlier = await tx.calls.of_turn(conversation.turn) if conversation.steps else []
    if not await core.serves(tx, conversation.chat):
        await turns.end(tx, conversation)
    elif not core.policy.roles_of(conversation.requester):
        await turns.end(tx, conversation, "chat.stranger", id=conversation.requester)
    elif stuck := repeated_failure(earlier):
        await turns.end(tx, conversation, "turn.repeating", tool=stuck.tool)
    elif conversation.steps >= core.policy.file.limits.steps:
        await turns.end(tx, conversation, "turn.steps", count=conversation.steps)
    elif await budgets.is_spent(core, tx, conversation.requester):
        person = await tx.people.find(conversation.requester)
        when = words_for(person.language).moment(budgets.resets_at(core), core.zone_of(person))
        ended = [call for call in earlier if call.effects and call.state == "done"]
        key = "usage.spent_midway" if ended else "usage.spent"
        await turns.end(tx, conversation, key, when=when)
    else:
        return await load_window(core, tx, conversation)
    return None


def repeated_failure(calls: list[Call]) -> Call | None:
    failed = [call for call in calls if call.ended and call.state != "done"]
    newest = max((call.reply for call in calls), default=0)
    for call in failed:
        if call.reply == newest:
            replies = {other.reply for other in failed if gate.is_same_call(call, other)}
            if len(replies) >= limits.SAME_FAILURES:
                return call
    return None


async def think(core: Core, window: Window) -> None:
    chat, turn = window.conversation.chat, window.conversation.turn
    log_about(chat=chat, turn=turn)
    core.progress.thinking(chat)
    outcome: Reply | ModelError | None = None

    async def record(tx: Transaction) -> None:
        conversation = await tx.conversations.find(chat)
        await account_for(core, tx, window)
        if not outcome or conversation.turn != turn:  # it was stopped meanwhile
            return
        if isinstance(outcome, ModelError):
            detail = shorten(redact(str(outcome)), 300).rstrip(".")
            key = f"model.{outcome.kind}"
            await turns.end(tx, conversation, key, model=window.model, detail=detail)
        else:
            if window.misses_pictures(window.entries[-1]):
                await tell(tx, chat, conversation.requester, "uploads.unseen", model=window.model)
            await load_unseen(core, tx, conversation, window, outcome)
            await record_reply(core, tx, conversation, outcome)

    try:
        outcome = await ask_with_fallback(core, window)
    except ModelError as error:
        outcome = error
    except asyncio.CancelledError:
        async with core.store.transaction() as tx:
            await record(tx)
        raise
    if isinstance(outcome, ModelError) or outcome.text:
        core.progress.finished(chat)  # what was shown in part now comes whole, or never
    await core.store.insist(record)


async def account_for(core: Core, tx: Transaction, window: Window) -> None:
    """What the provider did and counted, however the step ended."""
    asker = window.conversation
    for reply in window.replies:
        log.info("%s: %d tokens in, %d out", reply.model, reply.input_tokens, reply.output_tokens)
        await budgets.charge(core, tx, asker, reply)
    for used in window.provider_calls:
        content = {"arguments": shorten(used.arguments, limits.ARGUMENT_CHARS)}
        tx.audit.add("provider_tool", asker.requester, content, tool=used.name, chat=asker.chat)


async def ask_with_fallback(core: Core, window: Window) -> Reply:
    fallback = core.settings.fallback_model
    try:
        return await ask_model(core, window)
    except ModelError as error:
        if not error.is_passing or not fallback or fallback == window.model:
            raise
        log.warning("%s stands in for %s.", fallback, window.model)
        window.model = fallback
        return await ask_model(core, window)


async def load_unseen(
    core: Core, tx: Transaction, conversation: Conversation, window: Window, reply: Reply
) -> None:
    """A tool that was called by its name alone is loaded, in case the model needs its schema."""
    unseen = {call.name for call in reply.calls} - {spec.name for spec in window.tools}
    await catalogue.load(tx, conversation, sorted(unseen & core.tools.known.keys()))


async def record_reply(
    core: Core, tx: Transaction, conversation: Conversation, reply: Reply
) -> None:
    chat, refusal = conversation.chat, ""
    for used in reply.provider_calls:
        await turns.expose(tx, conversation, f"tool:{used.name}")
    if len(reply.calls) > limits.CALLS_PER_REPLY:
        refusal = (
            f"Not run: that reply had {len(reply.calls)} calls, and none of them ran. "
            f"Send at most {limits.CALLS_PER_REPLY} at a time."
        )
        reply.calls, reply.raw = reply.calls[: limits.CALLS_PER_REPLY], None
    if not reply.text and not reply.calls:
        return await turns.end(
            tx, conversation, "turn.truncated" if reply.truncated else "turn.empty"
        )
    details = {"calls": [asdict(call) for call in reply.calls], "raw": {reply.model: reply.raw}}
    details = details if reply.raw else {"calls": details["calls"]}
    entry = Entry(chat=chat, role="assistant", text=reply.text, details=details)
    await turns.record(tx, conversation, entry)
    if reply.text:
        await tx.outbox.add(Outgoing(chat=chat, kind="reply", text=reply.text))
    if not reply.calls:
        return await turns.end(tx, conversation, "turn.truncated" if reply.truncated else "")
    await tx.conversations.update(conversation, steps=conversation.steps + 1)
    for position, proposed in enumerate(reply.calls):
        call = Call(
            chat=chat,
            turn=conversation.turn,
            reply=entry.id,
            position=position,
            slot=proposed.id,
            tool=proposed.name,
            arguments=proposed.arguments,
            requester=conversation.requester,
            exposure=turns.exposure_for(conversation),
            exposures=conversation.exposures,
        )
        judgement = await dispatcher.admit(core, tx, call, refusal)
        log_about(chat=chat, turn=call.turn, call=call.id)
        log.info("%s: %s (%s)", call.tool, call.state, judgement.decision.why)
    return None
