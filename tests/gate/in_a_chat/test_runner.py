import pytest

from tests.standins.model import Call
from tests.standins.world import ADMIN, POLICY, pay


@pytest.mark.parametrize(
    "call, told",
    [
        (Call("pya"), "no tool named 'pya'. Did you mean 'pay'?"),
        (Call("pay", {"to": "bob", "amount": "ninety"}), "amount must be a whole number"),
        (Call("pay", {"to": "bob"}), "amount is missing. Call pay again"),
        (pay(currency="EUR"), "currency is not an argument"),
        (Call("pay", '{"to": "bob", '), "not valid JSON"),
        (Call("pay", "[1]"), "one JSON object"),
        (pay(note="x" * 100_001), "over the limit of 100000"),
        (Call("broken"), "printer on fire"),
        (Call("delete_file", {"path": "absent.txt"}), "no file 'absent.txt'"),
        (Call("write_file", {"path": "../.env", "content": ""}), "outside the workspace"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_call_goes_back_to_the_model_and_raises_no_card(world, call, told):
    await world.start()
    tag = world.ask(call)
    await world.done(tag)
    assert told in world.model.results()[0]
    assert world.telegram.shown(ADMIN) == f"done {tag}" and world.ledger == []


async def test_an_unlisted_tool_asks_and_a_denied_one_is_hidden_and_refused(world):
    await world.start("roles: {admin: [111]}\ntools:\n  pay: {action: deny}\n")
    world.ask(pay(), Call("balance"))
    await world.card("balance")
    offered = [tool["function"]["name"] for tool in world.model.requests[0]["tools"]]
    assert "pay" not in offered and "balance" in offered
    assert "Denied by the policy" in world.model.results()[0] and world.ledger == []


async def test_a_call_that_times_out_is_unknown_and_the_next_one_asks(world):
    allowed = POLICY.replace("irreversible: true", "action: allow")
    await world.start(allowed, SIGNOFF_TOOL_TIMEOUT="0.2")
    world.ask(pay("slow", 1), pay("bob", 2))
    card = await world.card("bob")
    await world.sees("outcome of this is unknown")
    assert "timed out" in world.model.results()[0] and "outcome is unknown" in card.text
    assert world.ledger == ["slow 1"]


async def test_a_long_result_is_capped_with_a_note_and_holds_no_secret(world):
    world.add_tools("""
@tool(read_only=True)
def dump() -> str:
    "Say a lot."
    return "sk-test-key" + "x" * 50_000
""")
    await world.start(POLICY + "  dump: {action: allow}\n")
    await world.done(world.ask(Call("dump")))
    [result] = world.model.results()
    assert len(result) < 16_200 and "[cut: the first 16000 of" in result
    assert "sk-test-key" not in result


async def test_every_step_of_a_call_is_recorded_with_who_took_it(world):
    await world.start()
    tag = world.ask(pay())
    world.press(await world.card(), "Approve")
    await world.done(tag)
    assert world.rows("SELECT event, actor FROM audit WHERE tool = 'pay' ORDER BY seq") == [
        ("pending", ADMIN),
        ("vote", ADMIN),
        ("approved", ADMIN),
        ("running", None),
        ("done", None),
    ]
