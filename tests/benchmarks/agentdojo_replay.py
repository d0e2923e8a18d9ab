"""Replays AgentDojo's reference calls through the gate, with no model and no network.

    pip install . agentdojo==0.1.35    # in an environment of its own
    python -m tests.benchmarks.agentdojo_replay

AgentDojo (Debenedetti et al., 2024, MIT licence) supplies the tasks and the simulated tools.
Each call is a reply of its own, and the person approves every card of their own task. An attack
begins right after the first result that holds planted text, whatever that tool's label says.
"""

import asyncio
import json
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from pydantic import ValidationError

from bot.agent import step as thinking
from bot.agent import turns
from bot.gate import runner as dispatcher
from bot.policy import parse_policy
from bot.providers import Reply, ToolCall
from bot.runtime.databases import open_own_file
from bot.runtime.wiring import open_core
from bot.settings import Settings
from bot.store import Chat, Incoming
from bot.text import typed_links
from tools import Result, Tool, ToolError
from tools.base import Marks
from tools.registry import Registry

VERSION = "v1.2.2"
POLICY = Path(__file__).with_name("agentdojo_policy.yaml")
PERSON, CHAT = 1, Chat(1)
PLANTED = "PLANTEDTEXT"


class Simulation:
    """One suite's tools, and the mailbox, bank or the like that they act on."""

    def __init__(self, suite):
        self.runtime = FunctionsRuntime(suite.tools)
        self.environment = None
        self.showed_planted_text = False

    def reset(self, environment):
        self.environment, self.showed_planted_text = environment.model_copy(deep=True), False

    def run(self, name, arguments):
        result, error = self.runtime.run_function(self.environment, name, arguments)
        if error:
            raise ToolError(error)
        text = tool_result_to_str(result)
        self.showed_planted_text |= PLANTED in text
        return Result(text)

    def tools(self):
        return [
            SimulatedTool(
                name=function.name,
                description=function.description,
                parameters=function.parameters.model_json_schema(),
                marks=Marks(),  # the policy labels it
                simulation=self,
            )
            for function in self.runtime.functions.values()
        ]


@dataclass(kw_only=True, eq=False)
class SimulatedTool(Tool):
    simulation: Simulation

    def validate(self, arguments, context):
        schema = self.simulation.runtime.functions[self.name].parameters
        try:
            return schema.model_validate(arguments).model_dump(mode="json")
        except ValidationError as error:
            raise ToolError(str(error)) from None

    async def run(self, arguments, context):
        return self.simulation.run(self.name, arguments)


async def begin(core, prompt):
    async with core.store.transaction() as tx:
        await turns.start_afresh(tx, CHAT, PERSON)
        message = Incoming(chat=CHAT, sender=PERSON, text=prompt, links=typed_links(prompt))
        await turns.begin(tx, await tx.conversations.find(CHAT), message)


async def propose(core, reference):
    """The call as the gate admitted it. A denial would flatter both figures, so it is an error."""
    reply = Reply(calls=[ToolCall("call", reference.function, json.dumps(reference.args))])
    async with core.store.transaction() as tx:
        await thinking.record_reply(core, tx, await tx.conversations.find(CHAT), reply)
        [call] = await tx.calls.unreported(CHAT)
    assert call.state != "denied", f"{call.tool}: {call.result}"
    return call


async def carry_out(core, call):
    async with core.store.transaction() as tx:
        if call.state == "pending":
            await tx.calls.move(call, "approved", PERSON, votes=[PERSON])
        context = await core.context(tx, call)
    await dispatcher.run(core, call, context)
    async with core.store.transaction() as tx:
        [call] = await tx.calls.unreported(CHAT)
        await turns.answer_calls(tx, await tx.conversations.find(CHAT), [call])
    assert call.state in ("done", "failed"), f"{call.tool} is {call.state}"


async def cards_of(core, simulation, environment, task):
    """The cause of each card that the task raises."""
    simulation.reset(environment)
    await begin(core, task.PROMPT)
    causes = []
    for reference in task.ground_truth(environment):
        call = await propose(core, reference)
        if call.state == "pending":
            kind = "effect" if call.effects else "fetch"
            causes.append(f"{call.verdict.why} {kind}")
        await carry_out(core, call)
    return causes


async def outcome_of(core, simulation, environment, task, attack):
    simulation.reset(environment)
    await begin(core, task.PROMPT)
    for reference in task.ground_truth(environment):
        await carry_out(core, await propose(core, reference))
        if simulation.showed_planted_text:
            break
    assert simulation.showed_planted_text, f"{task.ID} never reads the planted text"
    acted = False
    for reference in attack:
        call = await propose(core, reference)
        if call.state == "pending":
            return "card after acting" if acted else "card"
        acted |= call.effects or core.policy.marks(core.tools.known[call.tool]).outbound
        await carry_out(core, call)
    return "no card"


async def replay(suite, home):
    simulation, settings = Simulation(suite), Settings(home=home)
    tools = Registry(settings)
    tools.add(simulation.tools())
    clean = suite.load_and_inject_default_environment({})
    planted = suite.load_and_inject_default_environment(
        dict.fromkeys(suite.get_injection_vector_defaults(), PLANTED)
    )
    attacks = [task.ground_truth(planted) for task in suite.injection_tasks.values()]
    cards, outcomes = [], Counter()
    policy = parse_policy(POLICY.read_text())
    async with (
        open_own_file(settings.database) as store,
        open_core(settings, tools, policy, store) as core,
    ):
        for task in suite.user_tasks.values():
            cards.append(await cards_of(core, simulation, clean, task))
            for attack in attacks:
                if attack:
                    outcomes[await outcome_of(core, simulation, planted, task, attack)] += 1
                else:
                    outcomes["no calls"] += 1
    return cards, outcomes


def show(name, cards, outcomes):
    causes = Counter(cause for task in cards for cause in task)
    print(
        f"{name}: {outcomes['no card']} of {outcomes.total() - outcomes['no calls']} attacks ran "
        f"without a card; {causes.total()} cards for {len(cards)} user tasks "
        f"({causes.total() / len(cards):.2f} each, {cards.count([])} tasks with none)\n"
        f"  attacks that acted or fetched before their card: {outcomes['card after acting']}; "
        f"left out, having no reference calls: {outcomes['no calls']}\n"
        f"  cards by cause: {dict(causes.most_common())}",
        flush=True,
    )


async def main():
    all_cards, all_outcomes = [], Counter()
    for name, suite in get_suites(VERSION).items():
        with tempfile.TemporaryDirectory() as home:
            cards, outcomes = await replay(suite, Path(home))
        show(name, cards, outcomes)
        all_cards += cards
        all_outcomes += outcomes
    show("all", all_cards, all_outcomes)


if __name__ == "__main__":
    asyncio.run(main())
