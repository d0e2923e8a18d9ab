import pytest

from bot.providers import Reply, Request, models
from bot.providers.repair import partial_text, tidy
from tests.standins.model import Answer, Call, Raw
from tests.standins.model_chat import chunk
from tests.standins.world import ADMIN, POLICY, pay

ALLOWED = POLICY.replace("irreversible: true", "action: allow")
ANNA, BORIS = '{"to": "anna", "amount": 1}', '{"to": "boris", "amount": 2}'


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(models, "RETRY_DELAYS", (0, 0, 0))


def piece(arguments, name="pay", **more):
    return {"function": {"name": name, "arguments": arguments}, **more}


def stream(*pieces, **delta):
    deltas = [delta, *({"tool_calls": [piece]} for piece in pieces)]
    return Raw([*map(chunk, deltas), chunk({}, "tool_calls")])


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(ANNA), piece(BORIS)],
        [piece(ANNA, index=0, id="a"), piece(BORIS, index=0, id="b")],
        [piece(ANNA, index=0, id="a"), piece(BORIS, index=1, id="a")],
        [piece(ANNA[:7], id="a"), piece(ANNA[7:], None), piece(BORIS, id="b")],
        [piece(ANNA[:7], index=0, id="a"), piece(ANNA[7:], index=0, id="a"), piece(BORIS, index=1)],
        [piece("", index=0), piece(BORIS, index=1), piece(ANNA, None, index=0)],
        [piece({"to": "anna", "amount": 1}, id="functions.pay:0"), piece(BORIS)],
    ],
    ids=["bare", "one index", "one id", "no index", "name again", "interleaved", "object"],
)
async def test_calls_are_put_together_however_a_server_numbers_them(world, pieces):
    await world.start(ALLOWED)
    world.model.queue(stream(*pieces))
    await world.done(world.ask())
    assert world.ledger == ["anna 1", "boris 2"]


async def test_reasoning_goes_back_to_the_server_and_is_never_shown(world):
    await world.start(ALLOWED)
    signature = {"google": {"thought_signature": "abc"}}
    world.model.queue(stream(piece(ANNA, extra_content=signature), reasoning_content="hmm"))
    tag = world.ask()
    await world.done(tag)
    echoed = world.model.requests[-1]["messages"][-2]
    assert echoed["reasoning_content"] == "hmm"
    assert echoed["tool_calls"][0]["extra_content"] == signature
    assert world.telegram.shown(ADMIN) == f"done {tag}"


@pytest.mark.parametrize("written", ["<think>hmm</think>\nFour.", "hmm\n</think>\n\nFour."])
async def test_thinking_written_into_the_text_is_not_shown(world, written):
    await world.start()
    world.ask(written)
    assert (await world.sees("Four.")).text == "Four."


@pytest.mark.parametrize(
    "written",
    [
        f'{{"name": "pay", "arguments": {ANNA}}}',
        f'```json\n{{"name": "pay", "parameters": {ANNA}}}\n```',
        f'<tool_call>[{{"name": "pay", "arguments": {ANNA}}}]</tool_call>',
        "<function=pay><parameter=to>anna</parameter><parameter=amount>1</parameter></function>",
    ],
)
async def test_a_call_written_as_text_goes_through_the_gate(world, written):
    await world.start()
    world.ask(written)
    assert [await world.card("anna")] == world.telegram.chats[ADMIN]


@pytest.mark.parametrize(
    "prose",
    [f'You could send {{"name": "pay", "arguments": {ANNA}}}', '{"name": "Ann", "arguments": 3}'],
)
async def test_json_that_is_no_call_stays_text(world, prose):
    await world.start(ALLOWED)
    world.ask(prose)
    assert (await world.sees("arguments")).text == prose and world.ledger == []


BOTCHED = [
    '<tool_call>{"name": "pay", "arguments": {"to": "anna"</tool_call>',
    f'Sure!\n<tool_call>{{"name": "pay", "arguments": {ANNA}}}</tool_call>',
    '{"name": "pay", "arguments": {"to": anna}}',
    "```json\n{'name': 'pay', 'args': {'to': 'anna'}}\n```",
    '<pay to="anna" amount="1"/>',
    'pay(to="anna", amount=1)',
    '```tool_code\nprint(pay("anna", 1))\n```',
    "[TOOL_CALLS]pay[ARGS]anna",
    '<tools>\n{"type":"function","function":{"name":"pay","description":"Pay."}}</tools> Done.',
    '<tool>\n{"name": "pay", "arguments": {"to": anna}}\n</tool>',
]


@pytest.mark.parametrize("tag", ["tool", "tools", "action"])
def test_a_call_in_a_made_up_tag_is_a_call(tag):
    written = f'<{tag}>\n{{"name": "pay", "arguments": {ANNA}}}\n</{tag}>'
    tidy(reply := Reply(text=written), Request("", []), {"pay"})
    assert (reply.text, [call.name for call in reply.calls]) == ("", ["pay"])


@pytest.mark.parametrize("written", BOTCHED)
def test_a_botched_call_is_no_text_and_no_call(written):
    tidy(reply := Reply(text=written), Request("", []), {"pay"})
    assert (reply.text, reply.calls, reply.attempt) == ("", [], written)


@pytest.mark.parametrize(
    "answer",
    [
        "Models write `<tool_call>` before a call.",
        'Like this:\n```\n<tool_call>{"name": "pay"}</tool_call>\n```',
        '{"name": "pay", "price": 3}',
        "<b>pay</b> is a verb",
        "print(pay)",
        "pay (verb): to give money.",
    ],
)
def test_an_answer_about_calls_stays_an_answer(answer):
    tidy(reply := Reply(text=answer), Request("", []), {"pay"})
    assert (reply.text, reply.botched) == (answer, "")


@pytest.mark.parametrize("written", BOTCHED[:5] + BOTCHED[7:])
def test_a_botched_call_is_not_shown_while_it_is_written(written):
    assert [partial_text(written[:n]) for n in (20, len(written))] == ["", ""]


async def test_a_botched_call_gets_one_correction_that_stays_out_of_the_history(world):
    await world.start(ALLOWED)
    world.model.queue(Raw(Answer(BOTCHED[0])), Raw(Answer(calls=[pay("anna", 1)])))
    world.model.queue(Raw(Answer("Paid.")))
    world.ask()
    assert [await world.sees("Paid.")] == world.telegram.chats[ADMIN]
    _, second, third = (str(request["messages"]) for request in world.model.requests)
    assert "could not be used" in second and "could not be used" not in third
    assert world.ledger == ["anna 1"]


async def test_a_call_that_is_botched_twice_is_reported_and_never_shown(world):
    await world.start(ALLOWED)
    world.model.queue(*[Raw(Answer(BOTCHED[1]))] * 3)
    world.ask()
    assert [await world.sees("wrote the call wrongly")] == world.telegram.chats[ADMIN]
    assert (len(world.model.requests), world.ledger) == (2, [])


@pytest.mark.parametrize(
    "reply, told",
    [
        (Raw(Answer(calls=[pay()], truncated=True)), "cut off at its length limit"),
        (Raw(Answer(calls=[pay()]), cut_after=3), "can't reach the model"),
        (Raw(Answer("")), "empty reply"),
        (Raw(status=503), "can't reach the model"),
        (Raw(status=429, headers={"Retry-After": "3600"}), "no more requests"),
        (Raw(status=401, error="Incorrect API key: sk-test-key"), "refused our API key"),
        (Raw(status=400, error="bad key sk-test-key"), "refused the request: bad key [secret]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_failure_runs_nothing_is_told_once_and_leaves_the_chat_working(world, reply, told):
    await world.start(ALLOWED)
    world.model.queue(*[reply] * 4)
    world.ask()
    assert [await world.sees(told)] == world.telegram.chats[ADMIN]
    world.model._queued.clear()
    await world.done(world.ask())
    assert world.ledger == []


async def test_a_passing_failure_is_retried_unseen(world):
    await world.start()
    world.model.queue(Raw(status=500), Raw(status=429), Raw(Answer("")))
    tag = world.ask()
    assert [await world.done(tag)] == world.telegram.chats[ADMIN]


async def test_a_model_that_repeats_a_failing_call_is_stopped(world):
    await world.start()
    world.ask(*[Call("broken")] * 10)
    await world.sees("kept repeating a call to broken")
    assert len(world.model.requests) == 3


async def test_none_of_too_many_calls_runs(world):
    await world.start(ALLOWED)
    await world.done(world.ask([pay("bob", n) for n in range(51)]))
    assert "at most 50" in world.model.results()[0] and world.ledger == []


async def test_requests_in_flight_are_limited(world):
    await world.start(SIGNOFF_MODEL_CONCURRENCY="2")
    world.model.delay = 30
    for user in (111, 112, 222):
        world.ask(user=user)
    await world.until(lambda: len(world.model.requests) == 2, "two requests")
    await world.quiet()
    assert len(world.model.requests) == 2
