"""The one gate: a call's name, then its arguments, then the policy. It is asked when the model
proposes a call, at every tap, when the policy changes, and again just before the call runs."""

import json
import logging
import time
from dataclasses import dataclass, replace

from pydantic_core import from_json

from bot import limits
from bot.agent.source import Core
from bot.policy import Decision, Policy, Situation, could_use, decide
from bot.store import Call, StoreError, Transaction, Verdict
from bot.text import shorten
from tools import Tool, ToolError
from tools.base import Json
from tools.errors import did_you_mean

log = logging.getLogger(__name__)
DENIALS = {
    "invalid": "Error: {reason} Nothing ran.",
    "error": "Denied: the call could not be checked. It did not run.",
    "stranger": "Denied: the person who asked no longer has access. It did not run.",
    "paused": "Denied: an admin has paused every action. It did not run. Tell the person.",
    "no_quorum": "Denied: {reason} It did not run. Tell the person; an admin can mend the policy.",
}
NOBODYS = Situation(frozenset())
DENIED_BY_POLICY = "Denied by the policy{because}. It did not run. Don't look for another way."


@dataclass(frozen=True)
class Judgement:
    decision: Decision
    policy: str
    arguments: Json | None = None  # None if they didn't pass validation
    effects: bool = True
    panels: tuple[tuple[set[int], int], ...] = ()  # who may vote, and how many of them must
    situation: Situation = NOBODYS

    @property
    def action(self) -> str:
        return self.decision.action

    @property
    def approvers(self) -> set[int]:
        return {person for voters, _ in self.panels for person in voters}

    def is_met_by(self, votes: list[int]) -> bool:
        counts = [len(voters.intersection(votes)) >= quorum for voters, quorum in self.panels]
        return bool(counts) and all(counts)

    @property
    def verdict(self) -> Verdict:
        return Verdict(
            action=self.action,
            why=self.decision.why,
            reason=self.decision.reason,
            line=self.decision.line,
            policy=self.policy,
            approvers=sorted(self.approvers),
            quorum=max((quorum for _, quorum in self.panels), default=0),
            grant=self.decision.grant,
            setback=self.situation.setback,
            known_address=self.situation.known_address,
        )

    @property
    def denial(self) -> str:
        reason = self.decision.reason
        text = DENIALS.get(self.decision.why, DENIED_BY_POLICY)
        return text.format(reason=reason, because=f": {reason}" if reason else "")


def canonical(arguments: Json) -> str:
    return json.dumps(arguments, ensure_ascii=False, default=str)


def is_same_call(one: Call, other: Call) -> bool:
    if one.tool != other.tool:
        return False
    try:
        return bool(from_json(one.arguments) == from_json(other.arguments))
    except ValueError:
        return one.arguments == other.arguments


def parse_arguments(text: str) -> Json:
    if len(text) > limits.ARGUMENT_CHARS:
        raise ToolError(f"they are over the limit of {limits.ARGUMENT_CHARS} characters")
    try:
        arguments = from_json(text.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise ToolError(f"not valid JSON ({error})") from None
    if not isinstance(arguments, dict):
        raise ToolError("they must be one JSON object")
    return arguments


async def judge(core: Core, tx: Transaction, call: Call) -> Judgement:
    """An error in a decision denies."""
    try:
        return await _judge(core, tx, call)
    except ToolError as error:
        refusal = Decision("deny", "invalid", reason=shorten(str(error), 1000))
    except StoreError:
        raise
    except Exception:
        log.exception("Could not decide on a call to %r", call.tool)
        refusal = Decision("deny", "error")
    return Judgement(refusal, core.policy.version)


async def _judge(core: Core, tx: Transaction, call: Call) -> Judgement:
    policy, tool = core.policy, core.tools.known.get(call.tool)
    if not tool or tool.lacks(core.settings):
        hint = did_you_mean(call.tool, (known.name for known in core.tools_for(call.requester)))
        raise ToolError(f"there is no tool named {call.tool!r}.{hint}")
    context = await core.context(tx, call)
    try:
        arguments = tool.validate(parse_arguments(call.arguments), context)
    except ToolError as error:
        if not could_use(policy, tool.name, policy.roles_of(call.requester)):
            return Judgement(Decision("deny", "entry"), policy.version)  # its schema stays hidden
        raise ToolError(f"bad arguments for {tool.name}: {str(error).rstrip('.')}.") from None
    return rule_on(policy, tool, call, arguments, await situation(core, tx, call, tool, arguments))


def rule_on(policy: Policy, tool: Tool, call: Call, arguments: Json, now: Situation) -> Judgement:
    """The policy's decision, and whether there are enough people to approve."""
    decision = decide(policy, tool, arguments, now)
    panels = tuple(
        (policy.voters(approval, call.requester, call.editors), approval.quorum)
        for approval in decision.approvals
    )
    for voters, quorum in panels:
        if len(voters) < quorum:
            reason = f"it needs {quorum} approval(s), and the policy lets {len(voters)} give one."
            decision, panels = replace(decision, action="deny", why="no_quorum", reason=reason), ()
    effects = not policy.marks(tool).read_only
    return Judgement(decision, policy.version, arguments, effects, panels, now)


async def situation(
    core: Core, tx: Transaction, call: Call, tool: Tool, arguments: Json
) -> Situation:
    marks = core.policy.marks(tool)
    effects, could_leak = not marks.read_only, marks.outbound and bool(call.exposure)
    states = {earlier.state for earlier in await tx.calls.of_turn(call.turn)} if effects else set()
    is_restored = effects and await tx.state.get(f"restored:{call.chat}")
    setbacks = ["restored"] * bool(is_restored) + [
        s for s in ("unknown", "rejected") if s in states
    ]
    is_served = await core.serves(tx, call.chat)
    return Situation(
        roles=core.policy.roles_of(call.requester) if is_served else frozenset(),
        paused=effects and bool(await tx.state.get("paused")),
        started={
            limit.per: await tx.calls.started_since(call, time.time() - limit.per)
            for limit in core.policy.rate_limits(tool.name)
        },
        setback=next(iter(setbacks), ""),
        grants=await tx.grants.rules_for(call),
        exposed=bool(call.exposure),
        known_address=could_leak and await is_known_address(tx, call, tool, arguments),
        tool_changed=bool(tool.server)
        and tool.definition != await tx.state.get(f"accepted:{tool.name}"),
        asked=bool(call.asked_at or call.editors),
    )


async def is_known_address(tx: Transaction, call: Call, tool: Tool, arguments: Json) -> bool:
    """The call holds an address that is known exactly, and no other text that could carry data."""
    match [value for value in arguments.values() if value and not isinstance(value, int)]:
        case [str(address)] if arguments.keys() <= tool.parameters["properties"].keys():
            return await tx.links.holds(call.chat, call.requester, address)
    return False


async def deny(tx: Transaction, call: Call, judgement: Judgement) -> None:
    ending = judgement.decision.why if judgement.decision.why in DENIALS else ""
    await tx.calls.move(
        call, "denied", verdict=judgement.verdict, ending=ending, result=judgement.denial
    )
