import json
import re

import pytest

from bot.agent.step import StepTaker
from tests.standins.model import Call
from tests.standins.world import ADMIN, MEMBER, POLICY, pay


@pytest.mark.parametrize("provider", ["openai", "ollama"])
async def test_an_allowed_tool_runs_without_a_card(world, provider):
    await world.start(SIGNOFF_MODEL=f"{provider}:scripted")
    await world.done(world.ask(Call("balance")))
    assert "balance-4217" in world.model.results()[0]
    assert not world.cards()


async def test_the_step_limit_holds_although_the_model_goes_on_calling(world):
    await world.start(POLICY + "limits: {steps: 3}\n")
    world.ask(*[Call("balance")] * 50)
    await world.sees("stopped after 3 steps")
    assert len(world.model.requests) == 4 and world.rows("SELECT COUNT(*) FROM calls") == [(3,)]
    await world.done(world.ask())


async def test_the_prompt_is_editable_and_gives_the_date_and_the_zone(world):
    (world.home / "prompt.md").write_text("Talk like a pirate.")
    await world.start(SIGNOFF_TIMEZONE="asia/tokyo")
    await world.done(world.ask())
    prompt = world.model.requests[0]["messages"][0]["content"]
    assert re.match(r"Talk like a pirate.\nToday is \w+ \d{4}-\d\d-\d\d.*Asia/Tokyo", prompt)


async def test_each_chat_keeps_its_own_history_across_a_restart(world):
    await world.start()
    mine, theirs = world.ask(), world.ask(user=MEMBER)
    await world.done(mine)
    await world.done(theirs, chat=MEMBER)
    await world.restart()
    await world.done(world.ask())
    history = json.dumps(world.model.requests[-1])
    assert mine in history and theirs not in history


async def test_messages_in_a_burst_are_answered_in_order(world):
    await world.start()
    tags = [world.ask() for _ in range(5)]
    await world.done(tags[-1])
    assert world.telegram.shown(ADMIN).splitlines() == [f"done {tag}" for tag in tags]


async def test_read_only_calls_run_side_by_side(world):
    world.add_tools("""
import threading
both = threading.Barrier(2, timeout=5)
@tool(read_only=True)
def meet(who: str) -> str:
    "Wait for the other."
    both.wait()
    return f"met {who}"
""")
    await world.start(POLICY + "  meet: {action: allow}\n")
    await world.done(world.ask([Call("meet", {"who": "a"}), Call("meet", {"who": "b"})]))
    assert ["met a" in world.model.results()[0], "met b" in world.model.results()[1]] == [True] * 2


async def test_calls_with_effects_run_one_at_a_time_and_block_no_other_chat(world):
    await world.start(POLICY.replace("irreversible: true", "action: allow"))
    tag = world.ask([pay("slow", 1), pay("bob", 2)])
    await world.until(lambda: world.ledger, "the first payment")
    await world.done(world.ask(user=MEMBER), chat=MEMBER)
    assert world.ledger == ["slow 1"]
    world.release()
    await world.done(tag)
    assert world.ledger == ["slow 1", "bob 2"]


async def test_a_late_result_joins_the_history_as_tool_output(world):
    await world.start()
    world.ask(pay())
    card = await world.card()
    await world.done(world.ask())
    assert "awaiting approval" in world.model.results()[0]
    world.press(card, "Approve")
    await world.until(lambda: "receipt-bob-50" in str(world.model.requests[-1]), "the result")
    assert "Tool output" in world.model.requests[-1]["messages"][-1]["content"]


async def test_a_call_identical_to_a_waiting_one_never_runs(world):
    await world.start()
    world.ask(pay())
    card = await world.card()
    await world.done(world.ask(pay()))
    assert "already waiting" in world.model.results()[-1]
    assert world.cards() == [card]


async def test_a_bug_that_also_stops_giving_up_does_not_keep_asking_the_model(world, caplog):
    await world.start()
    await world.change_rows(
        "CREATE TRIGGER bug BEFORE INSERT ON outbox BEGIN SELECT RAISE(ABORT, 'a bug'); END"
    )
    world.ask()
    await world.until(lambda: "until it is next woken" in caplog.text, "the chat being held up")
    await world.quiet()
    assert len(world.model.requests) <= 2  # the message wakes its chat before and after its commit


async def test_a_stop_that_shares_a_commit_with_the_plan_keeps_the_model_unasked(
    world, monkeypatch
):
    prepare = StepTaker.prepare

    async def prepare_while_stop_arrives(self, tx, conversation):
        if conversation.steps:
            world.telegram.say(ADMIN, "/stop")
            await world.until(lambda: self.store._queueing, "/stop waiting for its transaction")
        return await prepare(self, tx, conversation)

    monkeypatch.setattr(StepTaker, "prepare", prepare_while_stop_arrives)
    await world.start()
    world.ask(Call("balance"))
    await world.sees("Stopped")
    await world.quiet()
    assert len(world.model.requests) == 1
