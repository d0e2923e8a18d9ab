"""The agent loop. A pause is rows, so starting, resuming and recovering are all `advance`."""

import asyncio
import logging
from functools import partial

from bot.agent import history, research
from bot.agent.progress import Progress
from bot.agent.step import StepTaker
from bot.agent.turns import Turns
from bot.agent.uploads import Uploads
from bot.cards.receipts import Receipts
from bot.gate import Gate, Step
from bot.store import Call, Chat, Store, StoreError, Transaction

log = logging.getLogger(__name__)


def is_models_move(newest: list[Call]) -> bool:
    """Say whether the newest reply's calls have all ended, or the person has corrected one."""
    return all(call.ended for call in newest) or any(call.is_corrected for call in newest)


class Agent:
    def __init__(
        self,
        store: Store,
        gate: Gate,
        turns: Turns,
        step_taker: StepTaker,
        uploads: Uploads,
        progress: Progress,
        receipts: Receipts,
    ) -> None:
        self._receipts = receipts
        self._store, self._gate, self._turns = store, gate, turns
        self._step_taker, self._uploads, self._progress = step_taker, uploads, progress
        self._closing = False
        self._stoppable: dict[Chat, asyncio.Task[None]] = {}
        # A stop that shares a commit with a plan is heard before there is a task to cancel.
        self._stopped: set[Chat] = set()
        store.on("stop", self._stop)

    async def advance(self, chat: Chat) -> None:
        """Work until the chat is idle or waiting. Only one may run for a chat at a time."""
        try:
            while not self._closing:
                async with self._store.transaction() as tx:
                    self._stopped.discard(chat)
                    step = await self._next_step(tx, chat)
                if not step:
                    return
                await step()
        except StoreError:
            raise  # nothing runs unrecorded; the caller tries again
        except Exception:
            log.exception("The turn in chat %s failed", chat)
            async with self._store.transaction() as tx:
                await self._turns.give_up(tx, chat)
        finally:
            self._progress.finished(chat)

    def wind_down(self) -> None:
        """Let running tools finish, and begin nothing. A model is asked again at the next start."""
        self._closing = True
        for task in self._stoppable.values():
            task.cancel()

    async def _next_step(self, tx: Transaction, chat: Chat) -> Step | None:
        """Plan the gate's next step, or else the turn's, beginning a turn if need be."""
        is_gate_idle = False
        while True:
            unreported, first_in_line = tx.calls.unreported(chat), tx.inbox.head(chat)
            conversation, calls = await tx.conversations.find(chat), await unreported
            if not is_gate_idle and not all(call.ended for call in calls):
                if step := await self._gate.step(tx, chat, calls):
                    return step
                is_gate_idle = True
                continue  # it may have ended some of the calls
            own = [c for c in calls if c.turn == conversation.turn and c.report == "reply"]
            if due := research.next_due(own):
                await research.begin(tx, conversation, due)
            elif conversation.turn and is_models_move(own):
                await history.answer_calls(tx, conversation, calls)
            elif conversation.owes_receipt:  # however the turn has ended, or if it waits for a card
                await self._receipts.send_due(tx, conversation)
                continue
            elif (item := await first_in_line) and item.attachments and not item.ready_at:
                return partial(self._stoppably, chat, partial(self._uploads.take_in, item))
            elif not await self._turns.begin_next(tx, conversation, calls, item):
                return None
            if not await self._step_taker.may_go_on(tx, conversation):
                continue
            may_hear = await first_in_line and not self._step_taker.is_out_of_steps(conversation)
            if may_hear and (with_files := await self._turns.hear_requester(tx, conversation)):
                return partial(self._stoppably, chat, partial(self._uploads.take_in, with_files))
            window = await self._step_taker.prepare(tx, conversation)
            return partial(self._stoppably, chat, partial(self._step_taker.think, window))

    async def _stoppably(self, chat: Chat, step: Step) -> None:
        """Take a step without effects in such a way that /stop or a shutdown can cut it short."""
        if self._closing or chat in self._stopped:
            return
        task = self._stoppable[chat] = asyncio.ensure_future(step())
        try:
            await task
        except asyncio.CancelledError:
            if (current := asyncio.current_task()) and current.cancelling():
                raise
        finally:
            del self._stoppable[chat]

    def _stop(self, chat: Chat) -> None:
        self._stopped.add(chat)
        if task := self._stoppable.get(chat):
            task.cancel()
