"""The table of calls. Only its `move` changes a state."""

import time
from collections.abc import Collection
from functools import partial
from operator import attrgetter
from typing import Any, TypedDict, Unpack

from pydantic import TypeAdapter

from bot import limits
from bot.decision import Decision
from bot.store.database import PAGE_ROWS, Chat
from bot.store.session import Query, Session
from bot.store.table import Table
from bot.store.tables.audit import Audit
from bot.store.tables.call import (
    MOVES,
    RECEIPT_DUE,
    Amounts,
    Call,
    CallState,
    Hook,
    Report,
    has_buttons,
)
from bot.store.tables.cards import Cards
from bot.store.tables.known import Address
from bot.store.tables.tasks import TaskChange
from tools import Preview
from tools.core.run_limits import RunLimits
from tools.workspace.trash import Change

IN_PLAN = "id IN (SELECT call FROM cards WHERE plan = ?)"
OPEN = "('pending', 'approved', 'running')"
WITH_A_CALLER = "due_at > 0 AND state IN ('approved', 'running')"
JOINABLE = "uncollected = 1 AND (due_at IS NULL OR due_at > ?)"
AFTER_A_STUMBLE = (
    "Not run: {tool}, earlier in the same reply, {how}. Check before you send this again."
)
STUMBLES = {"unknown": "may or may not have taken effect", "failed": "failed"}
read_amounts = TypeAdapter(Amounts).validate_json
read_changes = TypeAdapter(list[Change]).validate_json


class CallChanges(TypedDict, total=False):
    """What may change in a stored call: never its state, tool or arguments."""

    given: str
    decimals: list[list[str | int]]
    addresses: list[Address]
    effects: bool
    verdict: Decision
    limits: RunLimits
    preview: Preview | None
    deferred: bool
    votes: list[int]
    read_by: list[int]
    decided_by: int | None
    ending: str
    result: str
    untrusted: bool
    result_source: str
    report: Report
    attempts: int
    asked_at: float | None
    remind_at: float | None
    expires_at: float | None
    review_at: float | None
    recheck_at: float | None
    failed_checks: int
    started_at: float | None
    amounts: Amounts
    receipt: str
    changes: list[Change]
    task_changes: list[TaskChange]
    due_at: float | None
    uncollected: bool
    hook: Hook


class Calls(Table[Call]):
    name, row, serial = "calls", Call, "seq"

    def __init__(self, session: Session, audit: Audit, cards: Cards) -> None:
        super().__init__(session)
        self.audit, self.cards = audit, cards

    async def add(self, call: Call) -> None:
        if call.state != "pending":
            raise ValueError(f"a call begins as pending, not as {call.state}")
        await self._insert(call)
        actor = call.editors[-1] if call.editors else call.requester or None
        claim = {"author": call.author} if call.author else {}
        self.note(call, "pending", actor, arguments=call.arguments, decision=call.verdict, **claim)

    async def update(self, call: Call, **changes: Unpack[CallChanges]) -> None:
        if "state" in changes:
            raise TypeError("only `move` changes a call's state")
        await self._update(call, changes)

    async def move(
        self, call: Call, to: CallState, by: int | None = None, **changes: Unpack[CallChanges]
    ) -> None:
        """Change a call's state, write its audit row and redraw its cards. Nothing else can."""
        if to not in MOVES.get(call.state, ()):
            raise ValueError(f"a call cannot go from {call.state} to {to}")
        was_waiting = call.state == "pending"
        if to == "rejected":
            changes["expires_at"] = time.time()
        if not await self._update_where(call, {**changes, "state": to}, state=call.state):
            raise ValueError(f"call {call.id} is no longer {call.state}")
        recorded = {"result": "result", "ending": "ending", "verdict": "decision"}
        self.note(call, to, by, **{recorded[k]: v for k, v in changes.items() if k in recorded})
        if call.asked_at:
            await self.cards.refresh(call.id)
        self.session.signal("work", call.chat)
        # An edited call has a successor, and "earlier" is this very rule at work.
        if call.ended and to != "done" and call.ending not in ("edited", "earlier"):
            await self.cancel_after(call, was_refused=was_waiting and call.ending != "invalid")

    async def cancel_after(
        self, stumbled: Call, was_refused: bool = False, waiting_too: bool = False
    ) -> None:
        """Cancel the reply's later effects that counted on a call which did not do its work."""
        if not stumbled.effects or not stumbled.reply:  # nothing counts on a read
            return
        how = STUMBLES.get(stumbled.state, "did not run")
        result = AFTER_A_STUMBLE.format(tool=stumbled.tool, how=how)
        for call in await self.unreported(stumbled.chat):
            is_later = stumbled.comes_before(call) and call.effects and call.stoppable
            if is_later and (waiting_too or await self._falls_with(call, stumbled, was_refused)):
                await self.move(call, "cancelled", ending="earlier", result=result)

    async def _falls_with(self, call: Call, stumbled: Call, was_refused: bool) -> bool:
        if stumbled.state == "unknown":  # it may yet be at work, so nothing later may start
            return True
        if call.state == "approved":
            # After a refusal, only a call that someone chose on a card of its own stands.
            return not was_refused or not call.asked_at or await self.is_a_plans_step(call)
        if was_refused:
            return False
        return await self.is_a_plans_step(stumbled) and await self.is_a_plans_step(call)

    async def is_a_plans_step(self, call: Call) -> bool:
        """Say whether the call's approvers were shown it only as one step among others."""
        if not call.asked_at:
            return False
        copies = [card for card in await self.cards.of(call.id) if has_buttons(card, call)]
        return bool(copies) and all(card.plan for card in copies)

    def note(self, call: Call, event: str, actor: int | None, **content: Any) -> None:
        self.audit.add(event, actor, content, tool=call.tool, chat=call.chat, call=call.id)

    def unreported(self, chat: Chat) -> Query[list[Call]]:
        """List every call that is open, or whose end the model has not heard of."""
        in_order = partial(sorted, key=attrgetter("reply", "position", "seq"))
        return self._select("chat = ? AND report <> 'done'", chat).then(in_order)

    async def unreported_anywhere(self) -> list[Call]:
        return await self._select("report <> 'done'")

    async def without_given_arguments(self) -> list[Call]:
        """List the calls that have yet to run and were stored by format 3."""
        return await self._select(
            "report <> 'done' AND given = '' AND state IN ('pending', 'approved')"
        )

    async def of_turn(self, turn: str) -> list[Call]:
        return await self._select("turn = ?", turn)

    async def results_of(self, chat: Chat, tools: Collection[str], most: int) -> list[Call]:
        """List the chat's newest calls to these tools that ran and have a result."""
        where = f"tool IN ({', '.join('?' * len(tools))}) AND started_at > 0 AND chat = ?"
        newest = "result <> '' ORDER BY started_at DESC LIMIT ?"
        return await self._select(f"{where} AND {newest}", *tools, chat, most)

    async def owed_a_receipt(self, chat: Chat) -> list[Call]:
        return await self._select(f"chat = ? AND receipt = '{RECEIPT_DUE}' ORDER BY seq", chat)

    async def chats_owed_a_receipt(self) -> set[Chat]:
        return await self._chats(f"receipt = '{RECEIPT_DUE}'")

    async def take_for_receipt(
        self, thread: Chat, most: int
    ) -> tuple[list[Change], list[Call], int]:
        """Settle what an agent's ended calls are owed.

        Return all their changes, the first few calls that list none, and how many there are.
        """
        owed = f"chat = ? AND receipt = '{RECEIPT_DUE}' AND state NOT IN {OPEN}"
        sql = f"SELECT changes FROM calls WHERE {owed} AND changes <> '[]' ORDER BY seq"
        rows = await self.session.run(sql, thread)
        changes = [change for row in rows for change in read_changes(row["changes"])]
        listed = f"{owed} AND state IN ('done', 'unknown') AND ending <> 'erased'"
        others = f"{listed} AND changes = '[]'"
        calls = await self._select(f"{others} ORDER BY seq LIMIT ?", thread, most)
        count = await self._count(others, thread)
        await self.session.run(f"UPDATE calls SET receipt = '' WHERE {owed}", thread)
        return changes, calls, count

    async def on_receipt(self, receipt: str) -> list[Call]:
        """List a receipt's calls. None had a card, so they ran in the order of their rows."""
        first = await self.get(receipt)
        where = "turn = ? AND receipt = ? ORDER BY seq"
        return await self._select(where, first.turn, receipt) if first else []

    async def last_act(self, chat: Chat, person: int) -> Call | None:
        """Return the person's call with effects that began last in the chat, unless it failed.

        The audit log has the order of events whatever the clock did, but it is a long read.
        """
        acts = "chat = ? AND requester = ? AND effects = 1 AND state <> 'failed'"
        last = await self.session.run(
            "SELECT call FROM audit WHERE event = 'running' "
            f"AND call IN (SELECT id FROM calls WHERE {acts}) ORDER BY seq DESC LIMIT 1",
            chat,
            person,
        )
        return await self.get(last[0]["call"]) if last else None

    async def states_in_turn(self, turn: str) -> set[CallState]:
        rows = await self.session.run("SELECT DISTINCT state FROM calls WHERE turn = ?", turn)
        return {row["state"] for row in rows}

    async def put_to_people(self, call: Call) -> list[tuple[CallState, str]]:
        """List the states and arguments of the calls of this tool that this one could repeat.

        They are its requester's open calls that needed a card, and those rejected in its turn.
        """
        rows = await self.session.run(
            "SELECT state, arguments FROM calls WHERE chat = ? AND report <> 'done' AND tool = ? "
            "AND requester = ? AND (state = 'pending' "
            "OR (asked_at > 0 AND state IN ('approved', 'running'))) UNION ALL "
            "SELECT state, arguments FROM calls WHERE turn = ? AND tool = ? AND state = 'rejected'",
            *(call.chat, call.tool, call.requester),
            *(call.turn, call.tool),
        )
        return [(row["state"], row["arguments"]) for row in rows]

    async def count_pending(self, chat: Chat) -> int:
        return await self._count("chat = ? AND report <> 'done' AND state = 'pending'", chat)

    async def count_asked(self, chat: Chat) -> int:
        """Count the pending calls whose cards have been raised."""
        where = "chat = ? AND report <> 'done' AND state = 'pending' AND asked_at > 0"
        return await self._count(where, chat)

    async def rejected_since(self, call: Call, since: float) -> list[str]:
        """List the arguments of its thread's calls of this tool that were rejected since then."""
        where = "tool = ? AND started_at IS NULL AND chat = ? AND state = 'rejected'"
        sql = f"SELECT arguments FROM calls WHERE {where} AND expires_at > ?"
        return [
            row["arguments"] for row in await self.session.run(sql, call.tool, call.chat, since)
        ]

    async def count_waiting(self, chat: Chat) -> int:
        """Count the calls that wait for people, for their turn or for a claim."""
        where = "chat = ? AND report <> 'done' AND state IN ('pending', 'approved')"
        return await self._count(where, chat)

    async def ended_unanswered(self, chat: Chat, since: float) -> list[Call]:
        """List the calls whose cards were raised since then, and ended with nobody deciding."""
        where = "chat = ? AND asked_at > 0 AND decided_by IS NULL AND asked_at > ?"
        return await self._select(f"{where} AND state <> 'pending'", chat, since)

    async def uncollected_like(self, call: Call) -> Call | None:
        """Find the call that was asked for in the same way, if a repeat would still join it."""
        where = f"chat = ? AND slot = ? AND {JOINABLE}"
        return await self._first(where, call.chat, call.slot, time.time())

    async def uncollected_of_tool(self, call: Call) -> list[Call]:
        """List the thread's newest calls of the same tool that a repeat would still join."""
        where = f"chat = ? AND tool = ? AND {JOINABLE} ORDER BY seq DESC LIMIT ?"
        return await self._select(where, call.chat, call.tool, time.time(), limits.AGENT_CALLS)

    async def still_uncollected(self, ids: list[str]) -> set[str]:
        sql = f"SELECT id FROM calls WHERE id IN ({', '.join('?' * len(ids))}) AND {JOINABLE}"
        return {row["id"] for row in await self.session.run(sql, *ids, time.time())}

    async def close_collected(self) -> bool:
        """Stop keeping a few results whose time for a repeat is over. Say if there were any."""
        some = "SELECT id FROM calls WHERE uncollected = 1 AND due_at <= ? LIMIT 200"
        sql = f"UPDATE calls SET uncollected = 0 WHERE id IN ({some}) RETURNING id"
        return bool(await self.session.run(sql, time.time()))

    async def close_ended(self, thread: Chat) -> None:
        """Take an agent's ended calls off the list of those that a model must hear of."""
        await self.session.run(
            "UPDATE calls SET report = 'done' WHERE chat = ? AND report <> 'done' "
            f"AND state NOT IN {OPEN}",
            thread,
        )

    async def threads_of_agents(self) -> set[Chat]:
        return {chat for chat in await self._chats("report <> 'done'") if chat.agent}

    async def waiting_by_agent(self) -> dict[str, dict[str, int]]:
        """Count each agent's calls that have yet to begin, by tool."""
        rows = await self.session.run(
            "SELECT chat, tool, COUNT(*) AS count FROM calls WHERE report <> 'done' "
            "AND state IN ('pending', 'approved') GROUP BY chat, tool ORDER BY count DESC, tool"
        )
        waiting: dict[str, dict[str, int]] = {}
        for row in rows:
            if agent := Chat.parse(row["chat"]).agent:
                waiting.setdefault(agent, {})[row["tool"]] = row["count"]
        return waiting

    async def awaited_by_hooks(self) -> list[Call]:
        return await self._select(
            "report <> 'done' AND state IN ('pending', 'approved') AND hook IS NOT NULL"
        )

    async def matching(self, thread: Chat, match: str) -> list[Call]:
        """List those of the thread's latest calls that a hook gave this name, newest first."""
        latest = "SELECT seq FROM calls ORDER BY seq DESC LIMIT 5000"
        where = f"seq IN ({latest}) AND chat = ? AND hook LIKE ? ORDER BY seq DESC LIMIT 20"
        return await self._select(where, thread, f"%{match}%")

    async def unheard_of(self, now: float) -> list[Call]:
        """List a few calls that their callers should have claimed, or reported on, by now."""
        where = f"{WITH_A_CALLER} AND due_at <= ? LIMIT ?"
        return await self._select(where, now, limits.DUE_AT_ONCE)

    async def tools_of_callers(self, since: float) -> list[str]:
        """List the tools that agents have begun to run themselves since then."""
        sql = "SELECT DISTINCT tool FROM calls WHERE caller_runs = 1 AND started_at > ?"
        return [row["tool"] for row in await self.session.run(sql, since)]

    async def first_to_wait_for(self, call: Call) -> list[Call]:
        """List the first open call of its reply that this one can't overlap, if there is one."""
        return await self._select(
            "chat = ? AND report <> 'done' AND reply = ? AND effects >= ? "
            f"AND state IN {OPEN} ORDER BY position, seq LIMIT 1",
            call.chat,
            call.reply,
            not call.effects,
        )

    async def in_plan(self, plan: str) -> list[Call]:
        return await self._select(f"{IN_PLAN} ORDER BY position, seq", plan)

    async def next_in_plan(self, plan: str) -> Call | None:
        """Find the plan's first step that is approved and has not ended."""
        where = f"{IN_PLAN} AND state IN ('approved', 'running') ORDER BY position, seq"
        return await self._first(where, plan)

    async def waiting(self) -> list[Call]:
        return await self._select("state = 'pending' AND expires_at > 0 ORDER BY expires_at, seq")

    async def waiting_that_name(self, person: int) -> list[Call]:
        """Narrow the waiting calls down to those whose row holds this id, for whatever reason."""
        where = (
            "state = 'pending' AND expires_at > 0 AND (? IN (requester, author) OR verdict LIKE ?)"
        )
        return await self._select(f"{where} ORDER BY expires_at", person, f"%{person}%")

    async def overdue(self, now: float) -> list[Call]:
        return await self._select(
            "state = 'pending' AND expires_at <= ? LIMIT ?", now, limits.DUE_AT_ONCE
        )

    async def to_remind(self, now: float) -> list[Call]:
        return await self._select("state = 'pending' AND remind_at <= ?", now)

    async def to_review(self, now: float, reply: int = 0, most: int = 1) -> list[Call]:
        """List the first few calls that are due for a review, or all those of one reply."""
        due = "state = 'pending' AND review_at <= ?"
        if reply:
            return await self._select(f"{due} AND reply = ?", now, reply)
        return await self._select(f"{due} LIMIT ?", now, most)

    async def have_all_reviewed(self, now: float) -> None:
        """Make every waiting call due for a review."""
        sql = "UPDATE calls SET review_at = ? WHERE state = 'pending' AND expires_at > 0"
        await self.session.run(sql, now)
        self.session.signal("deadline", Chat(0))

    async def asked_after(self, moment: float, most: int) -> list[Call]:
        return await self._select("state = 'pending' AND asked_at > ? LIMIT ?", moment, most)

    async def bring_back_to(self, now: float) -> None:
        """Have calls from the future count in every window from now, and not until then."""
        for column in ("created_at", "asked_at", "started_at"):
            await self.session.run(f"UPDATE calls SET {column} = ? WHERE {column} > ?", now, now)
        sql = "UPDATE calls SET expires_at = ? WHERE state = 'rejected' AND expires_at > ?"
        await self.session.run(sql, now, now)
        sql = "UPDATE calls SET due_at = ? WHERE uncollected = 1 AND due_at > ?"
        await self.session.run(sql, now + limits.REPEAT_SECONDS, now + limits.REPEAT_SECONDS)

    async def expect_callers_by(self, moment: float) -> None:
        sql = f"UPDATE calls SET due_at = ? WHERE {WITH_A_CALLER} AND due_at > ?"
        await self.session.run(sql, moment, moment)

    async def release_rechecks(self, now: float) -> None:
        """Wake the approved calls whose previews are due to be checked again."""
        sql = "UPDATE calls SET recheck_at = NULL WHERE recheck_at <= ? RETURNING chat"
        for row in await self.session.run(sql, now):
            self.session.signal("work", Chat.parse(row["chat"]))

    async def next_deadline(self) -> float | None:
        soonest = "SELECT MIN({0}) FROM calls WHERE state = 'pending' AND {0} IS NOT NULL"
        columns = ("expires_at", "remind_at", "review_at")
        times = [await self.session.value(soonest.format(column)) for column in columns]
        times += [await self.session.value(f"SELECT MIN(due_at) FROM calls WHERE {WITH_A_CALLER}")]
        times += [
            await self.session.value("SELECT MIN(recheck_at) FROM calls WHERE recheck_at > 0")
        ]
        return min(filter(None, times), default=None)

    async def chats_with_work(self) -> set[Chat]:
        return await self._chats("report <> 'done' AND (state <> 'pending' OR expires_at IS NULL)")

    async def count_running(self) -> int:
        """Count the calls with effects that are under way, here or at an agent that claimed one."""
        running = "state = 'running' AND effects = 1"
        here = await self._count(f"report <> 'done' AND {running}")
        return here + await self._count(f"{WITH_A_CALLER} AND {running}")

    async def page(self, after: int) -> list[Call]:
        return await self._select("seq > ? ORDER BY seq LIMIT ?", after, PAGE_ROWS)

    async def started_since(self, call: Call, since: float) -> int:
        """Count the items in the other calls of this tool that its requester has begun.

        Those that wait ahead of it in its reply count too, so all that cross a limit ask at once.
        """
        total = "SELECT COALESCE(SUM(items), 0) FROM calls WHERE tool = ? AND"
        begun = f"{total} requester = ? AND started_at > ? AND id <> ?"
        ahead = (
            f"{total} chat = ? AND report <> 'done' AND reply > 0 AND reply = ? AND position < ? "
            "AND state IN ('pending', 'approved') AND started_at IS NULL"
        )
        [row] = await self.session.run(
            f"SELECT ({begun}) + ({ahead}) AS items",
            *(call.tool, call.requester, since, call.id),
            *(call.tool, call.chat, call.reply, call.position),
        )
        return int(row["items"])

    async def amounts_since(
        self, tools: list[str], requester: int | None, since: float
    ) -> dict[str, Amounts]:
        """Return the amounts of one person's calls, or everyone's, begun since then, by call."""
        where = f"tool IN ({', '.join('?' * len(tools))}) AND started_at > ?"
        values: list[object] = [*tools, since]
        if requester is not None:
            where += " AND requester = ?"
            values.append(requester)
        rows = await self.session.run(f"SELECT id, amounts FROM calls WHERE {where}", *values)
        return {row["id"]: read_amounts(row["amounts"]) for row in rows}
