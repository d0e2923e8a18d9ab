"""The tool's own code that comes before a run: validation and previews. Never in a transaction."""

import asyncio
import json
import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from bot import limits
from bot.decision import Decision
from bot.gate.agents import tool_of
from bot.gate.arguments import canonical, decimals_in, parse_arguments
from bot.gate.crashes import Case, Guard, Work, unguarded
from bot.gate.events import WorkSetAside
from bot.gate.origins import addresses_of
from bot.gate.results import describe_error
from bot.policy import PolicyInForce
from bot.stalls import waiting
from bot.store import Call
from bot.text import shorten
from tools import Context, Preview, Tool, ToolError
from tools.common.secrets import redact
from tools.common.threads import in_thread
from tools.core.arguments import Arguments
from tools.core.bad_arguments import BadArguments, how_to_call
from tools.core.containment import run_as_tool
from tools.core.tool import Json
from tools.errors import QuotingError
from tools.registry import Registry

log = logging.getLogger(__name__)
T = TypeVar("T")
FAULT_CHARS = 1000


class NoSuchTool(ToolError):
    """The name is unknown, or the tool's requirements aren't met."""


@dataclass(frozen=True)
class Proposal:
    """A call that has been through validation. It has either arguments or a fault."""

    call: Call
    arguments: Json | None = None  # the one value that the policy, the card and the tool get
    fault: Exception | None = None
    can_be_undone: bool = True  # as the tool said when it was validated

    def in_reply(self, reply: int, sources: list[str], times_exposed: int) -> "Proposal":
        """Return a copy whose call knows its reply, and what the model had read by then."""
        known = {"reply": reply, "sources": sources, "times_exposed": times_exposed}
        known["exposure"] = sources[-1] if sources else ""
        return replace(self, call=self.call.model_copy(update=known))


@dataclass
class Validator:
    tools: Registry
    policy: PolicyInForce
    tool_timeout: float
    guard: Guard = unguarded

    async def validate(self, call: Call, context: Context) -> Proposal:
        """Validate a new call, and put the validated form of its arguments into it."""
        watching = replace(context.workspace, on_path=partial(mark_unseen_names, call, context))
        watched = replace(context, workspace=watching)
        proposal = await self._read(call, call.arguments, watched, is_new=True)
        if proposal.arguments is None:
            call.arguments = shorten(call.arguments, limits.ARGUMENT_CHARS)
        else:
            call.given, call.arguments = call.arguments, canonical(proposal.arguments)
            call.decimals = list(decimals_in(proposal.arguments))
        return proposal

    async def rebuild(self, call: Call, context: Context) -> Proposal:
        """Make a stored call's value again. The caller must check that it is the one shown.

        It comes from what the model wrote, so that no validator is applied to its own output.
        Only a default that differs each time, such as a random id, needs the shown form.
        """
        proposal = await self._read(call, call.given or call.arguments, context)
        if isinstance(proposal.arguments, Arguments) and call.tool not in self.tools.custom:
            # A built-in may have gained an argument since. Left empty, it does as it did before.
            proposal.arguments.leave_out_empty(but_for=json.loads(call.arguments))
        if call.given and proposal.arguments is not None and not is_as_shown(proposal):
            from_shown = await self._read(call, call.arguments, context)
            if is_as_shown(from_shown):
                return from_shown
        return proposal

    async def preview(self, proposal: Proposal, context: Context) -> Preview | None:
        """Ask the tool what a call would do. Raises ToolError, whatever went wrong."""
        tool = tool_of(proposal.call, self.tools, self.policy.current)
        try:
            if proposal.arguments is None or not tool:
                raise proposal.fault or ToolError()
            make = partial(tool.preview, proposal.arguments, context)
            work = partial(within, tool.timeout or self.tool_timeout, tool.name, make)
            return await self.guard(case_of(proposal.call, "preview"), work)
        except (Exception, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # we are shutting down; any other cancellation came from inside the tool
            kind = ToolError if tool and tool.vouches_for(error) else QuotingError
            raise kind(describe_error(error)) from error

    async def _read(
        self, call: Call, text: str, context: Context, is_new: bool = False
    ) -> Proposal:
        def read() -> Proposal:
            proposal = self._apply_schema(call, text, context)
            if is_new:
                call.addresses = addresses_of(proposal.arguments or {})
            if is_new and proposal.arguments is not None:
                call.title, call.doing = tool.title_for(proposal.arguments), tool.doing
                call.items = tool.count_items(proposal.arguments)
            return proposal

        try:
            tool = self._tool_of(call)
            case = case_of(call, "validation")
            work = partial(within, limits.VALIDATION_SECONDS, tool.name, partial(in_thread, read))
            valid: Proposal = await self.guard(case, work)
        except ToolError as fault:
            return Proposal(call, fault=fault)
        except Exception as fault:
            log.exception("Could not validate a call to %r", call.tool)
            return Proposal(call, fault=fault)
        return valid

    def _apply_schema(self, call: Call, text: str, context: Context) -> Proposal:
        tool = self._tool_of(call)
        if tool.lacks(self.tools.settings):
            raise NoSuchTool(f"there is no tool named {call.tool!r}.")
        arguments = tool.validate(parse_arguments(text), context)
        if not self.policy.current.wants_receipt(tool):  # then nothing hangs on the answer
            return Proposal(call, arguments)
        return Proposal(call, arguments, can_be_undone=can_be_undone(tool, arguments, context))

    def _tool_of(self, call: Call) -> Tool:
        if not (tool := tool_of(call, self.tools, self.policy.current)):
            raise NoSuchTool(f"there is no tool named {call.tool!r}.")
        return tool


def can_be_undone(tool: Tool, arguments: Json, context: Context) -> bool:
    """Ask the tool. If it can't tell, the answer is no."""
    try:
        return tool.can_be_undone(arguments, context)
    except (ToolError, OSError):
        return False


def mark_unseen_names(call: Call, context: Context, given: str, resolved: str) -> None:
    """Mark a call whose path holds an untrusted name that the model didn't write itself.

    A link can lead to one, and /undo can pick one. Any result or error may then repeat it.
    """
    seen = () if call.in_person else tuple(given.split("/"))
    if set(resolved.split("/")) - {".", *seen}:
        records = context.workspace.authors.read()
        call.untrusted |= not records.trusts(call.requester, resolved, but_for=seen)


async def within(seconds: float, tool: str, work: Work[T]) -> T:
    with waiting(seconds):
        async with asyncio.timeout(seconds):
            return await run_as_tool(tool, work)


def case_of(call: Call, phase: str) -> Case:
    """Name a call by its turn. After a crash the model is asked again, and may word it anew."""
    notice = WorkSetAside("call", call.tool, call.requester, call.chat)
    identity = (call.chat, call.turn, call.tool)
    return Case(notice, identity, (call.position, phase), comes_back=True)


def is_as_shown(proposal: Proposal) -> bool:
    """Say whether the value is exactly what the call's row, and so its card, shows."""
    arguments = proposal.arguments
    return arguments is not None and canonical(arguments) == proposal.call.arguments


def bad_arguments(tool: Tool, proposal: Proposal) -> Decision:
    """Refuse a call for its arguments. A model that has only slipped is told how to try again."""
    reason = f"bad arguments for {tool.name}: {str(proposal.fault).rstrip('.')}."
    is_from_a_person = proposal.call.editors or proposal.call.in_person
    if isinstance(proposal.fault, BadArguments) and not is_from_a_person:
        advice = how_to_call(tool.name, tool.parameters)
        reason = f"{shorten(redact(reason), FAULT_CHARS // 2)} {redact(advice)}"
    return invalid(reason)


def invalid(reason: str) -> Decision:
    return Decision(action="deny", causes=("invalid",), reason=shorten(reason, FAULT_CHARS))
