"""What every adapter promises, through its real SDK against the model stand-in."""

import json
import sys
from contextlib import nullcontext
from dataclasses import replace

import pytest

from bot.providers import Image, Message, ModelError, Models, Reply, Request, ToolCall, ToolSpec
from tests.providers.rig import HELLO, only
from tests.standins import model_anthropic, model_responses
from tests.standins.model import Answer, Call, Raw, Turn
from tools.errors import SetupError

CALLS = [Call("pay", {"to": "Zoë", "amount": 5}), Call("pay", {"to": "bob"}), Call("balance")]
LONG = "Grüße, 世界! " * 50
ITEM = {
    "type": "object",
    "properties": {"unit": {"enum": ["kg", "l"]}, "note": {"anyOf": [{"type": "null"}, {}]}},
    "required": ["unit"],
    "additionalProperties": False,
}
NESTED = {"type": "object", "properties": {"items": {"type": "array", "items": ITEM}}}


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


@only("chat", "responses", "anthropic")
@pytest.mark.parametrize("role", ["assistant", "tool"])
async def test_a_call_or_a_result_alone_is_refused(rig, role):
    call = ToolCall("call_1", "pay", "{}")
    alone = Message(role, "", answers=call) if role == "tool" else Message(role, "", [call])
    error = await rig.error(Answer("Hi."), messages=[HELLO, alone])
    assert error.kind == "refused" and "call_1" in str(error)


@pytest.mark.parametrize("caption", ["What are these?", ""])
async def test_images_arrive_in_order_with_their_own_message(rig, caption):
    images = [Image("image/png", bytes(range(256))), Image("image/jpeg", b"\xff\xd8")]
    shown = Message("user", caption, images=images)
    await rig.ask(Answer("Hi."), [shown, Message("assistant", "Two cats."), HELLO])
    assert rig.model.messages()[1:] == [
        Turn("user", caption, images=[image.content for image in images]),
        Turn("assistant", "Two cats."),
        Turn("user", "Hello"),
    ]


async def test_an_image_has_the_shape_that_its_api_asks_for(rig):
    shown = Message("user", "", images=[Image("image/webp", b"cat")])
    _, body = await rig.send(Request("", [shown]))
    url = "data:image/webp;base64,Y2F0"
    source = {"type": "base64", "media_type": "image/webp", "data": "Y2F0"}
    expected = {
        "ollama": {"content": "", "images": ["Y2F0"]},
        "chat": {"content": [{"type": "image_url", "image_url": {"url": url}}]},
        "responses": {"content": [{"type": "input_image", "image_url": url, "detail": "auto"}]},
        "anthropic": {"content": [{"type": "image", "source": source}]},
    }
    assert body.get("messages", body.get("input"))[-1] == {"role": "user", **expected[rig.api]}


@only("ollama")
@pytest.mark.parametrize("name, can_see", [("scripted", False), ("scripted-vision", True)])
async def test_ollama_is_asked_whether_a_model_can_see(rig, name, can_see):
    rig.name = f"ollama:{name}"
    assert (await rig.connect().abilities()).vision is can_see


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
        (400, "image_url is only supported by certain models.", "no_vision"),
        (400, "scripted is not a multimodal model", "no_vision"),
        (400, "At most 0 image(s) may be provided in one prompt.", "no_vision"),
        (500, "image input is not supported by this server", "no_vision"),
        (400, "messages[1]: unknown variant `image_url`, expected `text`", "no_vision"),
        (404, "No endpoints found that support image input", "no_vision"),
        (400, "this model does not support image input", "no_vision"),
        (400, "model does not support multimodal requests.", "no_vision"),
        (500, "this model is missing data required for image input", "no_vision"),
        (400, "image exceeds 5 MB maximum", "refused"),
        (401, "wrong key", "key"),
        (400, "API key not valid. Please pass a valid API key.", "key"),
        (403, "Country, region, or territory not supported", "forbidden"),
        (404, "No endpoints found that support tool use.", "no_tools"),
        (500, "JSON schema conversion failed", "refused"),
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


async def test_retry_after_is_passed_on(rig):
    assert (await rig.error(Raw(status=429, headers={"Retry-After": "7"}))).retry_after == 7


@pytest.mark.parametrize(
    "message, kind", [("it crashed", "outage"), ("over the context window", "overflow")]
)
async def test_an_error_inside_the_stream_gets_its_kind(rig, message, kind):
    event = {
        "ollama": {"error": message},
        "anthropic": model_anthropic.error(message),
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
        Raw(["event: message_start\ndata: {not json\n\n"]),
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


async def test_a_history_from_another_provider_is_understood(rig):
    call = ToolCall("call_9", "pay", '{"to": "bob"}')
    foreign = {"openai:other": {"items": [{"type": "reasoning"}]}, "anthropic:other": {"blocks": 1}}
    said = Message("assistant", "", [call], raw=foreign)
    more = [Message("tool", "paid", answers=call), Message("user", "And?"), Message("user", "Hm?")]
    await rig.ask(Answer("Done."), [HELLO, said, *more])
    assert rig.model.messages()[2:] == [
        Turn("assistant", "", {"call_9": Call("pay", {"to": "bob"})}),
        Turn("tool", "paid", answers="call_9"),
        Turn("user", "And?"),
        Turn("user", "Hm?"),
    ]


# Options

ROW = {"type": "object", "properties": {"note": {"type": "string"}}}
FIELDS = {
    "to": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "amount": {"type": "integer", "minimum": 1},
    "rows": {"anyOf": [{"type": "array", "items": ROW}, {"type": "null"}]},
}
PAY = ToolSpec("pay", "Pay.", {"type": "object", "properties": FIELDS, "required": ["to"]})
SEARCH = ToolSpec("web_search", "Search.", {"type": "object", "properties": {}})
ASK = Request("Be brief.", [HELLO], [PAY, SEARCH])
BOTH = replace(ASK, provider_tools=["web_search", "code_execution"])


def functions(body):
    return [tool.get("function", tool) for tool in body["tools"]]


async def test_no_option_and_no_provider_tool_is_on_by_default(rig):
    _, body = await rig.send(ASK)
    assert body.get("tool_choice") in (None, {"type": "auto"}) and "parallel_tool_calls" not in body
    assert rig.model.offered() == ["pay", "web_search"] and len(body["tools"]) == 2
    assert not any(function.get("strict") for function in functions(body))


@pytest.mark.parametrize(
    "api, choice, sent",
    [
        *(
            (api, choice, {"tool_choice": choice, "parallel_tool_calls": False})
            for api in ("chat", "responses")
            for choice in ("required", "none")
        ),
        (
            "anthropic",
            "required",
            {"tool_choice": {"type": "any", "disable_parallel_tool_use": True}},
        ),
        ("anthropic", "none", {"tool_choice": {"type": "none"}}),
        ("ollama", "none", {"tools": []}),
    ],
)
async def test_the_choice_and_parallel_calls_are_mapped(rig, choice, sent):
    _, body = await rig.send(replace(ASK, choice=choice), parallel_calls=False)
    assert {key: body[key] for key in sent} == sent


async def test_without_tools_no_option_is_sent(rig):
    _, body = await rig.send(replace(ASK, tools=[], choice="required"), parallel_calls=False)
    assert not body.keys() & {"tool_choice", "parallel_tool_calls"}


@only("ollama", "chat", "anthropic")
@pytest.mark.parametrize("allowed", [["pay"], []])
async def test_without_allowed_tools_the_list_is_narrowed(rig, allowed):
    await rig.send(replace(ASK, allowed=allowed))
    assert rig.model.offered() == allowed


@only("chat", "responses")
async def test_openai_keeps_the_list_and_is_told_what_is_allowed(rig):
    provider = rig.connect()
    provider.settings = provider.settings.model_copy(update={"openai_base_url": None})
    await provider.complete(replace(ASK, allowed=["pay"]), Reply())
    flat = {"mode": "auto", "tools": [{"type": "function", "name": "pay"}]}
    nested = {"mode": "auto", "tools": [{"type": "function", "function": {"name": "pay"}}]}
    rest = flat if rig.api == "responses" else {"allowed_tools": nested}
    assert rig.model.requests[-1]["tool_choice"] == {"type": "allowed_tools", **rest}
    assert rig.model.offered() == ["pay", "web_search"]


@only("chat", "responses", "anthropic")
@pytest.mark.parametrize(
    "field",
    [
        {},
        {"type": "object"},
        {"type": "array", "items": {}},
        {"$ref": "#"},
        {"anyOf": [ROW, ROW]},
        ROW | {"additionalProperties": True},
    ],
)
async def test_only_what_strict_mode_can_express_is_strict(rig, field):
    loose = ToolSpec("loose", "", {"type": "object", "properties": {"any": field}})
    answer = Answer(calls=[Call("loose", {"any": None})])
    reply, body = await rig.send(replace(ASK, tools=[PAY, loose]), answer, strict_schemas=True)
    assert [bool(function.get("strict")) for function in functions(body)] == [True, False]
    sent = rig.model.views[-1].tools
    assert sent["loose"] == loose.parameters and reply.calls[0].as_object() == {"any": None}
    row = sent["pay"]["properties"]["rows"]["anyOf"][0]["items"]
    assert sent["pay"]["additionalProperties"] is row["additionalProperties"] is False
    assert sent["pay"]["required"] == (["to"] if rig.api == "anthropic" else list(FIELDS))
    assert "(minimum: 1)" in json.dumps(sent["pay"])


@only("chat", "responses")
async def test_the_nulls_that_strict_mode_forces_are_dropped(rig):
    given = {"to": None, "amount": None, "rows": [{"note": None}], "invented": None}
    answer = Answer(calls=[Call("pay", given), Call("pay", "{broken")])
    reply, _ = await rig.send(ASK, answer, strict_schemas=True)
    assert {"type": "null"} in rig.model.views[-1].tools["pay"]["properties"]["amount"]["anyOf"]
    assert reply.calls[0].as_object() == {"to": None, "rows": [{}], "invented": None}
    assert reply.calls[1].arguments == "{broken"


@only("anthropic")
async def test_tools_past_anthropics_strict_budget_go_without(rig):
    tools = [replace(PAY, name=f"pay{n}") for n in range(10)]  # three optional arguments each
    _, body = await rig.send(replace(ASK, tools=tools), strict_schemas=True)
    assert ["strict" in tool for tool in body["tools"]] == [True] * 8 + [False] * 2


# The provider's own tools


def provider_events(api):
    """A search and a run of code, then the end."""
    if api == "anthropic":
        search, code = Call("web_search", {"query": "tea"}), Call("bash_code_execution", {"c": "1"})
        return [
            *model_anthropic.use(0, "server_tool_use", "s1", search),
            *model_anthropic.use(1, "server_tool_use", "s2", code),
            model_anthropic.ending("end_turn"),
        ]
    search = {"type": "web_search_call", "id": "s1"}
    return [
        {"type": "response.output_item.added", "item": search},
        model_responses.finished(search | {"action": {"type": "search", "query": "tea"}}),
        model_responses.finished({"type": "code_interpreter_call", "id": "s2", "code": "1"}),
        model_responses.ending(),
    ]


@only("responses", "anthropic")
async def test_provider_tools_replace_ours_and_each_use_is_noted(rig):
    reply, body = await rig.send(BOTH, Raw(provider_events(rig.api)))
    kinds = {
        "responses": ["web_search", "code_interpreter"],
        "anthropic": ["web_search_20250305", "code_execution_20250825"],
    }
    assert rig.model.offered() == ["pay"]
    assert [tool["type"] for tool in body["tools"][1:]] == kinds[rig.api]
    search, code = reply.provider_calls
    assert (search.name, search.as_object()["query"]) == ("web_search", "tea")
    assert (code.name, list(code.as_object().values()), reply.calls) == (
        "code_execution",
        ["1"],
        [],
    )


@only("ollama", "chat")
async def test_ours_stay_where_the_provider_has_no_tools(rig):
    _, body = await rig.send(BOTH)
    assert [function["name"] for function in functions(body)] == ["pay", "web_search"]


@only("responses", "anthropic")
@pytest.mark.parametrize("delays", [(0,), ()], ids=["retried", "failed"])
async def test_a_provider_call_outlives_a_broken_stream(rig, monkeypatch, delays):
    monkeypatch.setattr("bot.providers.models.RETRY_DELAYS", delays)
    rig.model.queue(Raw(provider_events(rig.api), cut_after=1))
    models, used = Models(rig.settings(), lambda *_: rig.connect()), []
    with nullcontext() if delays else pytest.raises(ModelError):
        await models.complete(rig.name, BOTH, provider_calls=used)
    assert [call.name for call in used] == ["web_search"]


# Anthropic


def thoughts(body):
    return [b for m in body["messages"] for b in m["content"] if b["type"] == "thinking"]


@only("anthropic")
@pytest.mark.parametrize(
    "change, kept",
    [("nothing", 2), ("date", 0), ("tools", 0), ("summary", 0), ("result", 1), ("call id", 1)],
)
async def test_a_thought_goes_back_only_after_what_it_answered(rig, change, kept):
    request = replace(ASK, messages=[HELLO])
    for _ in range(2):
        reply, _ = await rig.send(request, Answer(calls=[Call("pay", {"to": "bob"})]))
        request.messages.extend(rig.said(reply))
    match change:
        case "date":
            request = replace(request, system="It is tomorrow.")
        case "tools":
            request = replace(request, tools=[PAY])
        case "summary":
            request.messages[0] = Message("user", "A summary")
        case "result":
            request.messages[2].text = "shortened"
        case "call id":
            reply.calls[0].id = "renamed"
    reply, body = await rig.send(request)
    assert len(thoughts(body)) == kept
    request.messages.extend([*rig.said(reply), HELLO])
    _, body = await rig.send(request)
    assert len(thoughts(body)) == kept + 1


@only("anthropic")
@pytest.mark.parametrize("is_altered", [True, False], ids=["altered", "misbound"])
async def test_the_standin_refuses_a_wrong_thought(rig, is_altered):
    reply = await rig.ask(Answer("Hi."))
    if is_altered:
        reply.raw["blocks"][0]["thinking"] = "Something else."
    else:
        reply.raw["blocks"] = (await rig.send(ASK))[0].raw["blocks"]
    error = await rig.error(Answer("Hi."), messages=[HELLO, *rig.said(reply), HELLO])
    assert "bound to a different conversation" in str(error)


@only("anthropic")
async def test_the_prompt_and_the_newest_message_are_marked_for_the_cache(rig):
    _, body = await rig.send(ASK)
    assert body["cache_control"] == body["system"][0]["cache_control"] == {"type": "ephemeral"}


@only("anthropic")
async def test_a_paused_turn_goes_on_and_is_one_reply(rig):
    pause = model_anthropic.ending("pause_turn", container={"id": "box"})
    rig.model.queue(Raw([*provider_events("anthropic")[:-1], pause]))
    reply, body = await rig.send(BOTH, Answer("Found."))
    assert body["container"] == "box" and len(body["messages"][-1]["content"]) == 2
    assert (reply.text, reply.output_tokens, len(reply.provider_calls)) == ("Found.", 20, 2)
    _, body = await rig.send(replace(BOTH, messages=[HELLO, *rig.said(reply), HELLO]))
    kinds = [block["type"] for block in body["messages"][1]["content"]]
    assert kinds == ["server_tool_use", "server_tool_use", "thinking", "text"]


@only("anthropic")
async def test_a_turn_that_keeps_pausing_is_cut_off(rig):
    paused = Raw([model_anthropic.ending("pause_turn")])
    rig.model.queue(*[paused] * 9)
    assert (await rig.ask(paused)).truncated and len(rig.model.requests) == 6


@only("anthropic")
async def test_a_refusal_is_an_error_with_its_reason(rig):
    refusal = model_anthropic.ending("refusal", stop_details={"explanation": "Not this."})
    error = await rig.error(Raw([*model_anthropic.use(0, "tool_use", "c", CALLS[0]), refusal]))
    assert (error.kind, str(error)) == ("refused", "Not this.")


@only("anthropic")
async def test_a_reached_spend_limit_is_not_mistaken_for_a_busy_server(rig):
    details = {"error_code": "enforced_spend_limit_reached"}
    body = {"error": {"type": "rate_limit_error", "message": "Enough.", "details": details}}
    assert (await rig.error(Raw(status=429, error=body))).kind == "quota"


@only("anthropic")
async def test_without_the_extra_the_error_gives_the_command(rig, monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(SetupError, match=r"pip install .*\[anthropic\]"):
        rig.connect()
