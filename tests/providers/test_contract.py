"""What every adapter promises, through its real SDK against the model stand-in."""

import json

import pytest

from bot.providers import Message, ModelError, Models, Reply, Request, ToolCall, ToolSpec
from bot.providers.models import connect
from bot.settings import Settings
from tests.standins import model_responses
from tests.standins.model import Answer, Call, Model, Raw, Turn
from tests.standins.servers import serve

HELLO = Message("user", "Hello")
CALLS = [Call("pay", {"to": "Zoë", "amount": 5}), Call("pay", {"to": "bob"}), Call("balance")]
LONG = "Grüße, 世界! " * 50
ITEM = {
    "type": "object",
    "properties": {"unit": {"enum": ["kg", "l"]}, "note": {"anyOf": [{"type": "null"}, {}]}},
    "required": ["unit"],
    "additionalProperties": False,
}
NESTED = {"type": "object", "properties": {"items": {"type": "array", "items": ITEM}}}


def only(api):
    return pytest.mark.parametrize("api", [api])


class Rig:
    def __init__(self, api, model, url):
        self.api, self.model, self.url, self.providers = api, model, url, []
        self.name = "ollama:scripted" if api == "ollama" else "openai:scripted"

    def settings(self, **more):
        return Settings(
            OLLAMA_HOST=self.url,
            OPENAI_BASE_URL=f"{self.url}/v1",
            OPENAI_API_KEY="sk-test-key",
            openai_api="chat" if self.api == "chat" else "responses",
            **more,
        )

    def connect(self, **settings):
        self.providers.append(connect(self.settings(**settings), self.name))
        return self.providers[-1]

    async def ask(self, answer, messages=(HELLO,), tools=(), on_text=None, **settings):
        self.model.queue(answer if isinstance(answer, Raw) else Raw(answer))
        reply = Reply(on_text)
        await self.connect(**settings).complete(Request("Be brief.", messages, tools), reply)
        return reply

    async def error(self, answer, **settings):
        with pytest.raises(ModelError) as caught:
            await self.ask(answer, **settings)
        return caught.value

    async def send_back(self, reply):
        raw = {self.name: reply.raw} if reply.raw else {}
        said = Message("assistant", reply.text, reply.calls, raw=raw)
        results = [Message("tool", f"result {n}", answers=c) for n, c in enumerate(reply.calls)]
        await self.ask(Answer("Done."), [HELLO, said, *results])


@pytest.fixture(params=["ollama", "chat", "responses"])
def api(request):
    return request.param


@pytest.fixture
async def rig(api):
    model = Model()
    async with serve(*model.routes()) as url:
        rig = Rig(api, model, url)
        yield rig
        for provider in rig.providers:
            await provider.close()


async def test_text_streams_in_pieces_and_usage_is_counted(rig):
    shown = []
    reply = await rig.ask(Answer(LONG), on_text=shown.append)
    assert shown == [LONG[:200], LONG[:400], LONG] and reply.text == LONG
    assert (reply.input_tokens, reply.output_tokens, reply.truncated) == (100, 10, False)
    assert rig.model.messages() == [Turn("system", "Be brief."), Turn("user", "Hello")]


async def test_several_calls_arrive_in_order_beside_the_text(rig):
    reply = await rig.ask(Answer("Paying.", CALLS))
    assert [Call(c.name, json.loads(c.arguments)) for c in reply.calls] == CALLS
    assert reply.text == "Paying." and [c.id for c in reply.calls] == ["call_1", "call_2", "call_3"]


@pytest.mark.parametrize("is_same_model", [True, False])
async def test_results_go_back_paired_with_their_calls(rig, is_same_model):
    reply = await rig.ask(Answer("Paying.", CALLS))
    reply.raw = reply.raw if is_same_model else None
    await rig.send_back(reply)
    ids = [call.id for call in reply.calls]
    assert rig.model.messages()[2:] == [
        Turn("assistant", "Paying.", dict(zip(ids, CALLS, strict=True))),
        *(Turn("tool", f"result {n}", answers=call_id) for n, call_id in enumerate(ids)),
    ]


async def test_broken_arguments_reach_us_as_written_and_go_back_as_valid_json(rig):
    reply = await rig.ask(Answer(calls=[Call("pay", '{"to": "bo')]))
    assert reply.calls[0].arguments == '{"to": "bo'
    await rig.send_back(reply)
    assert rig.model.messages()[2].calls == {"call_1": Call("pay", {})}


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("role", ["assistant", "tool"])
async def test_a_call_or_a_result_alone_is_refused(rig, role):
    call = ToolCall("call_1", "pay", "{}")
    alone = Message(role, "", answers=call) if role == "tool" else Message(role, "", [call])
    error = await rig.error(Answer("Hi."), messages=[HELLO, alone])
    assert error.kind == "refused" and "call_1" in str(error)


async def test_a_nested_schema_arrives_whole(rig):
    await rig.ask(Answer("Hi."), tools=[ToolSpec("order", "Order goods.", NESTED)])
    assert rig.model.offered() == ["order"] and rig.model.views[-1].tools["order"] == NESTED


async def test_a_reply_that_hit_the_output_limit_says_so(rig):
    assert (await rig.ask(Answer("Once upon", truncated=True))).truncated


@pytest.mark.parametrize(
    "status, message, kind",
    [
        (400, "unknown field", "refused"),
        (400, "the input exceeds the context length", "overflow"),
        (400, "scripted does not support tools", "no_tools"),
        (401, "wrong key", "key"),
        (402, "payment needed", "quota"),
        (404, "no such model", "missing"),
        (429, "too many tokens this minute", "busy"),
        (429, "insufficient_quota", "quota"),
        (503, "loading", "outage"),
    ],
)
async def test_an_error_gets_its_kind_and_keeps_the_servers_words(rig, status, message, kind):
    error = await rig.error(Raw(status=status, error=message))
    assert error.kind == kind and message in str(error) and len(rig.model.requests) == 1


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_retry_after_is_passed_on(rig):
    assert (await rig.error(Raw(status=429, headers={"Retry-After": "7"}))).retry_after == 7


@pytest.mark.parametrize(
    "message, kind", [("it crashed", "outage"), ("over the context window", "overflow")]
)
async def test_an_error_inside_the_stream_gets_its_kind(rig, message, kind):
    event = {
        "ollama": {"error": message},
        "chat": {"error": {"message": message}},
        "responses": {"type": "response.failed", "response": {"error": {"message": message}}},
    }[rig.api]
    error = await rig.error(Raw([event]))
    assert error.kind == kind and message in str(error)


@pytest.mark.parametrize(
    "reply",
    [
        Raw(Answer(LONG, CALLS), cut_after=5),
        Raw(Answer(LONG, CALLS), cut_after=5, hang_up=True),
        Raw([]),
        Raw(["data: {not json\n\n"]),
        Raw(["<html>Sign in</html>"], headers={"Content-Type": "text/html"}),
    ],
    ids=["cut short", "hung up", "empty", "not JSON", "a web page"],
)
async def test_half_a_reply_is_an_outage(rig, reply):
    assert (await rig.error(reply)).kind == "outage"


@pytest.mark.parametrize("delay, pause", [(30, 0), (0, 30)], ids=["at first", "midway"])
async def test_a_silent_server_times_out(rig, delay, pause):
    rig.model.delay = delay
    error = await rig.error(Raw(Answer(LONG), pause=pause), model_timeout=0.2)
    assert error.kind == "outage" and "Timeout" in str(error)


async def test_a_reply_without_end_is_stopped(rig, monkeypatch):
    monkeypatch.setattr("bot.limits.REPLY_CHARS", 300)
    assert "ran past 300" in str(await rig.error(Answer(LONG)))


async def test_a_retry_keeps_nothing_of_the_broken_reply(rig, monkeypatch):
    monkeypatch.setattr("bot.providers.models.RETRY_DELAYS", (0,))
    rig.model.queue(Raw(Answer(LONG, CALLS), cut_after=6))
    models = Models(rig.settings(), lambda *_: rig.connect())
    reply = await models.complete(rig.name, Request("", [HELLO]))
    assert (reply.text, reply.calls, len(rig.model.requests)) == ("Hello.", [], 2)


async def test_the_servers_models_are_listed(rig):
    [listed] = await rig.connect().list_models()
    assert listed.startswith("scripted")


@only("ollama")
@pytest.mark.parametrize("wanted, sent", [(None, 16384), (4096, 4096), (100_000, 32768)])
async def test_ollama_gets_a_context_size_and_may_not_drop_messages(rig, wanted, sent):
    await rig.ask(Answer("Hi."), context_tokens=wanted)
    [body] = rig.model.requests
    assert (body["options"]["num_ctx"], body["truncate"], body["shift"]) == (sent, False, False)


@only("ollama")
async def test_ollama_is_told_bounds_in_words_at_any_depth(rig):
    count = {"type": "integer", "minimum": 1}
    row = {"type": "object", "properties": {"count": count}}
    fields = {"count": count, "rows": {"type": "array", "items": row}, "or": {"anyOf": [count]}}
    await rig.ask(Answer("Hi."), tools=[ToolSpec("order", "", {"properties": fields})])
    sent = rig.model.views[-1].tools["order"]["properties"]
    found = [sent["count"], sent["rows"]["items"]["properties"]["count"], sent["or"]["anyOf"][0]]
    assert found == [count | {"description": "(minimum: 1)"}] * 3


@only("responses")
async def test_responses_stores_nothing_and_gets_its_reasoning_back(rig):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    call = {"type": "function_call", "id": "fc_1", "call_id": "c", "name": "pay", "arguments": "{}"}
    items = [model_responses.finished(item) for item in (thought, call)]
    await rig.send_back(await rig.ask(Raw([*items, model_responses.ending()])))
    result = {"type": "function_call_output", "call_id": "c", "output": "result 0"}
    assert rig.model.requests[-1]["input"][1:] == [thought, call, result]
    for body in rig.model.requests:
        assert body["store"] is False and body["include"] == ["reasoning.encrypted_content"]
