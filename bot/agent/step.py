"""One step of a turn: check the limits, ask the model, and record what it says and proposes."""

import asyncio
import logging
from dataclasses import asdict, dataclass
from functools import partial

from bot import limits
from bot.agent import history, research, task_runs
from bot.agent.budgets import Budgets
from bot.agent.context import catalogue
from bot.agent.context.exposure import distinct
from bot.agent.context.loading import WindowLoader, texts_by_source
from bot.agent.context.window import Window
from bot.agent.model import ModelAsker
from bot.agent.progress import Progress
from bot.agent.source import ChatSource
from bot.agent.turns import end_out_of_steps, end_turn
from bot.cards.notices import tell
from bot.gate import Gate, Proposal
from bot.gate.arguments import is_same_call
from bot.gate.origins import trace
from bot.gate.validation import NoSuchTool
from bot.locales import words_for
from bot.logs import log_about
from bot.policy import PolicyInForce
from bot.providers import ModelError, Reply
from bot.store import Call, Conversation, Entry, Outgoing, Store, Transaction
from bot.text import shorten
from tools.common.secrets import redact

log = logging.getLogger(__name__)
TOO_MANY_CALLS = (
    "Not run: that reply had {count} calls, and none of them ran. Send at most {most} at a time."
)


@dataclass
class StepTaker:
    store: Store
    policy: PolicyInForce
    gate: Gate
    source: ChatSource
    budgets: Budgets
    windows: WindowLoader
    asker: ModelAsker
    progress: Progress

    async def may_go_on(self, tx: Transaction, conversation: Conversation) -> bool:
        """Say whether the model may be asked again, and end the turn if not."""
        policy, person = self.policy.current, conversation.requester
        if not await self.source.serves(tx, conversation.chat):
            await end_turn(tx, conversation)
        elif not policy.roles_of(person):
            await end_turn(tx, conversation, "chat.stranger", id=person)
        elif not self.windows.has_model:  # the turn dates from when there was one
            await end_turn(tx, conversation, "no_model.reply")
        elif stuck := await repeated_failure(tx, conversation):
            await end_turn(tx, conversation, "turn.repeating", tool=stuck.tool)
        elif await self.budgets.is_spent(tx, person):
            await self._end_as_spent(tx, conversation)
        return bool(conversation.turn)

    def is_out_of_steps(self, conversation: Conversation) -> bool:
        if conversation.research:
            return research.is_spent(conversation.research, conversation.steps)
        return conversation.steps >= self.policy.current.file.limits.steps

    async def prepare(self, tx: Transaction, conversation: Conversation) -> Window:
        """Load what the model needs. Past the last step, it may only say where it stands."""
        window = await self.windows.load(tx, conversation)
        if self.is_out_of_steps(conversation):
            window.is_last, window.provider_tools = True, ()
        return window

    async def think(self, window: Window) -> None:
        """Ask the model once, and record its reply or why there is none."""
        chat = window.conversation.chat
        log_about(chat=chat, turn=window.conversation.turn)
        if not window.is_a_run:
            self.progress.thinking(chat)
        try:
            await self.windows.add_instructions(window)
            reply = await self.asker.ask(window)
            if window.is_last and reply.calls:  # not every server obeys
                reply.calls, reply.raw = [], None
            proposals = await self._validate(window, reply)
        except ModelError as error:
            self.progress.finished(chat)
            await self.store.retry_until_stored(partial(self._record_error, window, error))
        except asyncio.CancelledError:
            async with self.store.transaction() as tx:
                await self._settle_accounts(tx, window)
            raise
        else:
            if reply.text:
                self.progress.finished(chat)  # what was shown in part now comes whole
            await self.store.retry_until_stored(partial(self._record, window, reply, proposals))

    async def _validate(self, window: Window, reply: Reply) -> list[Proposal]:
        conversation, proposals = window.conversation, []
        for position, proposed in enumerate(reply.calls[: limits.CALLS_PER_REPLY]):
            call = Call(
                chat=conversation.chat,
                turn=conversation.turn,
                position=position,
                slot=proposed.id,
                tool=proposed.name,
                arguments=proposed.arguments,
                requester=conversation.requester,
                limits=conversation.limits,
            )
            proposals.append(await self.gate.validate(call, window.tool_context))
        with_addresses = [each.call for each in proposals if each.call.addresses]
        if with_addresses:
            await asyncio.to_thread(trace, with_addresses, texts_by_source(window))
        return proposals

    async def _settle_accounts(self, tx: Transaction, window: Window) -> Conversation | None:
        """Record what the provider did and counted. Return the chat, if its turn goes on."""
        asker = window.conversation
        for reply in window.replies:
            log.info(
                "%s: %d tokens in, %d out", reply.model, reply.input_tokens, reply.output_tokens
            )
            await self.budgets.charge(tx, asker, reply)
        for used in window.provider_calls:
            content = {"arguments": shorten(used.arguments, limits.ARGUMENT_CHARS)}
            tx.audit.add("provider_tool", asker.requester, content, tool=used.name, chat=asker.chat)
        conversation = await tx.conversations.find(asker.chat)
        return conversation if conversation.turn == asker.turn else None

    async def _record_error(self, window: Window, error: ModelError, tx: Transaction) -> None:
        if conversation := await self._settle_accounts(tx, window):
            detail = shorten(redact(str(error)), 300).rstrip(".")
            await end_turn(
                tx, conversation, f"model.{error.kind}", model=window.model, detail=detail
            )

    async def _record(
        self, window: Window, reply: Reply, proposals: list[Proposal], tx: Transaction
    ) -> None:
        if not (conversation := await self._settle_accounts(tx, window)):
            return
        if conversation.research and not reply.calls:
            cut = "\n[Cut off at the model's length limit.]" if reply.truncated else ""
            await research.finish(tx, conversation, reply.text + cut)
            return
        if window.misses_pictures(window.entries[-1]):
            reader = conversation.requester
            await tell(tx, conversation.chat, reader, "uploads.unseen", model=window.model)
        by_the_provider = distinct(f"tool:{used.name}" for used in reply.provider_calls)
        for source in by_the_provider:
            await history.note_arrival(tx, conversation, source)
        sources = distinct([*window.sources, *by_the_provider])
        is_finished = not (reply.calls or reply.truncated or reply.botched)
        if window.is_last and task_runs.is_empty(reply.text):
            await end_out_of_steps(tx, conversation)
            return
        if window.is_a_run and is_finished and task_runs.is_empty(reply.text):
            await end_turn(tx, conversation)
            return
        if not reply.text and not reply.calls:
            notice = "turn.botched" if reply.botched else "turn.empty"
            await end_turn(tx, conversation, "turn.truncated" if reply.truncated else notice)
            return
        entry = entry_of(conversation, reply, sources)
        if not reply.calls:
            entry.text = await task_runs.with_heading(tx, conversation, entry.text)
        await history.record(tx, conversation, entry)
        if window.is_a_run and not reply.calls:
            await task_runs.keep_report(tx, conversation, entry)
        if reply.text and not (window.is_a_run and reply.calls):
            await tx.outbox.add(Outgoing(chat=conversation.chat, kind="reply", text=entry.text))
        if window.is_last:
            await end_out_of_steps(tx, conversation)
            return
        if not reply.calls:
            await end_turn(tx, conversation, "turn.truncated" if reply.truncated else "")
            return
        await tx.conversations.update(conversation, steps=conversation.steps + 1)
        await load_unseen(tx, conversation, window, proposals)
        refusal = ""
        if len(reply.calls) > limits.CALLS_PER_REPLY:
            refusal = TOO_MANY_CALLS.format(count=len(reply.calls), most=limits.CALLS_PER_REPLY)
        if conversation.research:  # whatever it has read, it has nothing to give away
            sources = []
        placed = [
            each.in_reply(entry.id, sources, conversation.times_exposed) for each in proposals
        ]
        await self.gate.submit(tx, placed, refusal)

    async def _end_as_spent(self, tx: Transaction, conversation: Conversation) -> None:
        earlier = await tx.calls.of_turn(conversation.turn) if conversation.steps else []
        person = await tx.people.find(conversation.requester)
        zone = self.source.zone_of(person)
        when = words_for(person.language).moment(self.budgets.resets_at(), zone)
        has_acted = any(call.effects and call.state == "done" for call in earlier)
        notice = "usage.spent_midway" if has_acted else "usage.spent"
        await end_turn(tx, conversation, notice, when=when)


async def repeated_failure(tx: Transaction, conversation: Conversation) -> Call | None:
    """Find a call of the newest reply that has now failed too often in this turn."""
    if conversation.research or not conversation.steps:
        return None
    if await tx.calls.states_in_turn(conversation.turn) == {"done"}:  # spares reading every result
        return None
    calls = await tx.calls.of_turn(conversation.turn)
    failed = [call for call in calls if call.ended and call.state != "done"]
    newest = max((call.reply for call in calls), default=0)
    for call in failed:
        if call.reply == newest:
            # Another result shows that a fix in between did something.
            same = [o for o in failed if is_same_call(call, o) and o.result == call.result]
            replies = {other.reply for other in same}
            if len(replies) >= limits.SAME_FAILURES:
                return call
    return None


def entry_of(conversation: Conversation, reply: Reply, sources: list[str]) -> Entry:
    """Make the history's entry for a reply, which is as untrusted as what the model had read."""
    calls = reply.calls[: limits.CALLS_PER_REPLY]
    details: dict[str, object] = {"calls": [asdict(call) for call in calls]}
    if reply.raw and calls == reply.calls:  # else it would hold calls that get no result
        details["raw"] = {reply.model: reply.raw}
    entry = Entry(chat=conversation.chat, role="assistant", text=reply.text, details=details)
    entry.untrusted = sources[-1] if sources else ""
    return entry


async def load_unseen(
    tx: Transaction, conversation: Conversation, window: Window, proposals: list[Proposal]
) -> None:
    """Load each tool that was called by its name alone, in case the model needs its schema."""
    called = {each.call.tool for each in proposals if not isinstance(each.fault, NoSuchTool)}
    await catalogue.load(tx, conversation, sorted(called - {spec.name for spec in window.tools}))
