"""The agent loop. A pause is rows, so starting, resuming and recovering are all `advance`."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from bot.agent import step as thinking
from bot.agent import turns, uploads
from bot.agent.source import Core, tell
from bot.gate import approvals
from bot.gate import runner as dispatcher
from bot.store import Call, Chat, Conversation, Incoming, StoreError, Transaction
from tools import Context

log = logging.getLogger(__name__)
Step = Callable[[], Awaitable[None]]


class Agent:
    def __init__(self, core: Core) -> None:
        self.core = core
        self._closing = False
        self._thinking: dict[Chat, asyncio.Task[None]] = {}
        core.store.on("stop", self._stop_thinking)

    async def advance(self, chat: Chat) -> None:
        """Work until the chat is idle or waiting. Only one may run for a chat at a time."""
        try:
            while not self._closing:
                async with self.core.store.transaction() as tx:
                    step = await self._plan(tx, chat)
                if not step:
                    return
                await step()
        except StoreError:
            raise  # nothing runs unrecorded; the caller tries again
        except Exception:
            log.exception("The turn in chat %s failed", chat)
            async with self.core.store.transaction() as tx:
                await give_up(tx, await tx.conversations.find(chat))
        finally:
            self.core.progress.finished(chat)

    def wind_down(self) -> None:
        """Let running tools finish, and begin nothing. A model is asked again at the next start."""
        self._closing = True
        for task in self._thinking.values():
            task.cancel()

    async def _plan(self, tx: Transaction, chat: Chat) -> Step | None:
        calls = await tx.calls.unreported(chat)
        for call in calls:
            if call.state == "running":  # tools run inside advance, so its process has died
                await dispatcher.cut_off(tx, call, "the assistant was restarted while it ran")
        if unasked := [call for call in calls if call.state == "pending" and not call.expires_at]:
            return partial(approvals.raise_cards, self.core, await self._with_context(tx, unasked))
        if due := due_to_run(calls):
            return partial(self._run, await self._with_context(tx, due))

        conversation = await tx.conversations.find(chat)
        if conversation.turn and all(call.ended for call in calls if call.report == "reply"):
            await turns.answer_calls(tx, conversation, calls)
        elif (item := await tx.inbox.head(chat)) and item.attachments and not item.ready_at:
            return partial(self._stoppably, chat, partial(uploads.take_in, self.core, item))
        elif not await begin_next_turn(tx, conversation, calls, item):
            return None
        if window := await thinking.prepare(self.core, tx, conversation):
            return partial(self._stoppably, chat, partial(thinking.think, self.core, window))
        return await self._plan(tx, chat)

    async def _with_context(self, tx: Transaction, calls: list[Call]) -> list[tuple[Call, Context]]:
        return [(call, await self.core.context(tx, call)) for call in calls]

    async def _run(self, due: list[tuple[Call, Context]]) -> None:
        runs = (dispatcher.run(self.core, call, context) for call, context in due)
        # Wait for all, or the next plan would take those still running for a crash's remains.
        for outcome in await asyncio.gather(*runs, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome

    async def _stoppably(self, chat: Chat, step: Step) -> None:
        """For a step without effects, which /stop or a shutdown may cut short."""
        if self._closing:
            return
        task = self._thinking[chat] = asyncio.ensure_future(step())
        try:
            await task
        except asyncio.CancelledError:
            if (current := asyncio.current_task()) and current.cancelling():
                raise
        finally:
            del self._thinking[chat]

    def _stop_thinking(self, chat: Chat) -> None:
        if task := self._thinking.get(chat):
            task.cancel()


def due_to_run(calls: list[Call]) -> list[Call]:
    """Read-only calls run together. One with effects runs alone, in its reply's order."""
    due: list[Call] = []
    held_up: set[int] = set()
    for call in calls:
        if call.state == "approved" and not call.effects:
            due.append(call)
        elif call.state == "approved" and call.reply not in held_up:
            return due or [call]
        if not call.ended and call.reply:
            held_up.add(call.reply)
    return due


async def begin_next_turn(
    tx: Transaction, conversation: Conversation, calls: list[Call], item: Incoming | None
) -> bool:
    """A turn that waits for a card gives way to anything new."""
    late = [call for call in calls if call.ended and call.report == "late"]
    item = None if late else item
    if not late and (not item or item.ready_at):
        return False
    if conversation.turn:
        await turns.end(tx, conversation)
    for call in calls:
        if call.ended and call.report == "quiet":
            await turns.report_as_event(tx, conversation, call)
    if item:
        await turns.begin(tx, conversation, item)
    else:
        await turns.resume(tx, conversation, late)
    return True


async def give_up(tx: Transaction, conversation: Conversation) -> None:
    """After a bug: drop whatever was being worked on, so that it cannot fail again and again."""
    chat, person = conversation.chat, conversation.requester
    calls = await tx.calls.unreported(chat)
    in_hand = [call for call in calls if call.state != "pending" or not call.expires_at]
    for call in in_hand:
        if call.state == "running":
            await dispatcher.cut_off(tx, call, "the assistant failed while it ran")
    await turns.withdraw(tx, in_hand, None)
    if conversation.turn:
        await turns.end(tx, conversation)
    elif not any(call.report != "quiet" for call in in_hand) and (
        item := await tx.inbox.head(chat)
    ):
        await tx.inbox.remove(item)
        person = item.sender
    await tell(tx, chat, person, "chat.error")
    tx.signal("work", chat)
