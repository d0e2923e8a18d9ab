"""Servers that depart from their API, and errors as each of them words one."""

import asyncio
import json
from dataclasses import replace

import pytest

from bot.providers import Message, ModelError, Request, ToolCall, ToolSpec
from tests.providers.rig import HELLO, only
from tests.standins import model_responses
from tests.standins.model import Raw
from tests.standins.model_chat import chunk

DONE = "data: [DONE]\n\n"
ASK = Request("Be brief.", [HELLO], [ToolSpec("pay", "Pay.", {})])
CALL = ToolCall("call_1", "pay", "{}")
BY_ANOTHER_MODEL = [HELLO, Message("assistant", "", [CALL]), Message("tool", "paid", answers=CALL)]


def calling(arguments):
    return chunk({"tool_calls": [{"id": "c", "function": {"name": "pay", "arguments": arguments}}]})


@pytest.mark.parametrize(
    "api, name, refusals",
    [
        ("responses", "gpt-4.1", 1),
        ("chat", "mistral-large", 3),
        ("chat", "deepseek-v4", 1),
        ("chat", "gemini-3", 1),
        ("chat", "scripted", 0),
    ],
)
async def test_a_quirk_is_learnt_once_for_its_own_model(rig, models, name, refusals):
    request = replace(ASK, messages=[*BY_ANOTHER_MODEL, HELLO])
    await models.complete("openai:other", request)
    for _ in range(2):
        assert (await models.complete(f"openai:{name}", request)).text == "Hello."
    assert len(rig.model.refused) == refusals and rig.model.results() == ["paid"]
    await models.complete("openai:other", request)
    assert rig.model.requests[-1] == rig.model.requests[0]


@only("chat")
async def test_chats_that_meet_a_quirk_together_are_all_answered(models):
    replies = await asyncio.gather(*(models.complete("openai:mistral", ASK) for _ in range(3)))
    assert [reply.text for reply in replies] == ["Hello."] * 3


@only("chat")
async def test_a_change_that_does_not_help_is_tried_once_and_forgotten(rig, models):
    rig.model.queue(*[Raw(status=400, error="bad body: {'stream_options': …}")] * 2)
    with pytest.raises(ModelError, match="bad body"):
        await models.complete(rig.name, ASK)
    await models.complete(rig.name, ASK)
    assert ["stream_options" in body for body in rig.model.requests] == [True, False, True]


@only("chat")
async def test_deepseeks_own_reasoning_goes_back_beside_another_models_none(rig, models):
    rig.name = "openai:deepseek"
    own = rig.said(
        await rig.ask(Raw([chunk({"reasoning_content": "Hm.", "content": "A"}, "stop")]))
    )
    await models.complete(rig.name, Request("", [*BY_ANOTHER_MODEL, *own, HELLO]))
    sent = [m.get("reasoning_content") for m in rig.model.requests[-1]["messages"]]
    assert sent == [None, None, "", None, "Hm.", None]


@only("chat")
@pytest.mark.parametrize("is_stored_in_fragments", [False, True])
async def test_openrouter_gets_its_reasoning_back_in_blocks(rig, is_stored_in_fragments):
    def text(index, **fields):
        return {"type": "reasoning.text", "index": index, **fields}

    rig.name = "openai:claude"
    fragments = [text(0, text="", signature=""), text(0, text="Let "), text(0, text="me.")]
    fragments += [text(1, text="So."), text(0, signature="signed: Let me.")]
    fragments += [text(1, text=None, signature="signed: So.")]
    events = [chunk({"reasoning_details": [fragment]}) for fragment in fragments]
    reply = await rig.ask(Raw([*events, calling("{}"), chunk({}, "tool_calls")]))
    if is_stored_in_fragments:
        reply.raw["message"]["reasoning_details"] = fragments
    await rig.send_back(reply)
    blocks = rig.model.requests[-1]["messages"][2]["reasoning_details"]
    assert [block["text"] for block in blocks] == ["Let me.", "So."]


@only("chat")
async def test_sealed_reasoning_is_never_joined(rig):
    sealed = [{"type": "reasoning.encrypted", "index": 0, "data": data} for data in "ab"]
    reply = await rig.ask(Raw([chunk({"reasoning_details": sealed, "content": "Hi."}, "stop")]))
    assert reply.raw["message"]["reasoning_details"] == sealed


@only("chat")
async def test_of_a_list_of_parts_only_the_text_is_shown(rig):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Easy."}]}
    parts = [thought, {"type": "text", "text": "Tea "}, {"type": "reference", "reference_ids": [1]}]
    reply = await rig.ask(Raw([chunk({"content": parts}), chunk({"content": "is up."}, "stop")]))
    assert reply.text == "Tea is up."


@only("chat")
async def test_a_stream_without_a_finish_reason_counts_only_if_it_is_whole(rig):
    text, usage = chunk({"content": "Hi."}), {"choices": [], "usage": {"completion_tokens": 5}}
    assert (await rig.ask(Raw([text, DONE]))).text == "Hi."
    assert (await rig.ask(Raw([calling("{}"), DONE]))).calls == [ToolCall("c", "pay", "{}")]
    assert (await rig.ask(Raw([calling(""), usage, DONE]))).calls == [ToolCall("c", "pay", "")]
    for broken in ([text, usage], [calling(""), DONE], [text, chunk({}, "error"), DONE]):
        assert (await rig.error(Raw(broken))).kind == "outage"


GROQ = {"error": {"message": "no amount", "code": "tool_use_failed", "failed_generation": "pay()"}}


@pytest.mark.parametrize(
    "api, answer",
    [
        ("chat", Raw([chunk({"content": "Paying"}), GROQ])),
        ("chat", Raw(status=400, error=GROQ)),
        ("ollama", Raw(status=500, error="error parsing tool call: no amount")),
    ],
)
async def test_a_call_that_the_server_threw_away_is_botched_and_no_outage(rig, models, answer):
    rig.model.queue(answer)
    reply = await models.complete(rig.name, ASK)
    assert "no amount" in reply.botched and (reply.text, reply.calls) == ("", [])
    assert len(rig.model.requests) == 1 and reply.attempt == ("pay()" if rig.api == "chat" else "")


async def ran_code(rig, container, only_cited=False):
    cited = [{"type": "container_file_citation", "container_id": container}] * only_cited
    said = [{"type": "output_text", "text": "Four.", "annotations": cited}]
    items = [{"type": "code_interpreter_call", "id": "ci", "container_id": container}]
    items = [*items[only_cited:], {"type": "message", "role": "assistant", "content": said}]
    events = [{"type": "response.output_text.delta", "delta": "Four."}]
    events += [*map(model_responses.finished, items), model_responses.ending()]
    return Request("", [HELLO, *rig.said(await rig.ask(Raw(events))), HELLO])


@only("responses")
@pytest.mark.parametrize("only_cited", [False, True])
async def test_a_chat_outlives_its_container_and_other_chats_keep_theirs(rig, models, only_cited):
    expired = await ran_code(rig, model_responses.EXPIRED_CONTAINER, only_cited)
    await models.complete(rig.name, expired)
    assert [turn.text for turn in rig.model.messages()[1:]] == ["Hello", "Four.", "Hello"]
    await models.complete(rig.name, await ran_code(rig, "cntr_live"))
    assert "cntr_live" in json.dumps(rig.model.requests[-1])


@only("responses")
async def test_an_old_container_costs_no_refusal(rig, models, monkeypatch):
    monkeypatch.setattr("bot.providers.openai_responses.CONTAINER_SECONDS", -1)
    await models.complete(rig.name, await ran_code(rig, model_responses.EXPIRED_CONTAINER))
    assert rig.model.refused == []


def relayed(raw):
    return {"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": raw}}}


@only("chat")
@pytest.mark.parametrize(
    "answer, kind, told",
    [
        (Raw(status=400, error=relayed("Bad role")), "refused", "Bad role"),
        (Raw([relayed('{"error": {"message": "Bad role"}}')]), "refused", "Bad role"),
        (Raw([relayed("prompt is too long")]), "overflow", "prompt is too long"),
        (Raw([{"choices": [{"error": {"message": "Gone", "code": 502}}]}]), "outage", "Gone (502)"),
        (Raw(status=400, error=[{"error": {"message": "Bad role"}}]), "refused", "Bad role"),
        (Raw(status=401, error="Wrong key: sk-pr****abcd."), "key", "Wrong key: [secret]."),
        (Raw(status=401, error="Got sk-...abcd, unknown"), "key", "Got [secret], unknown"),
        (
            Raw(status=403, error="<!DOCTYPE html><title>Blocked</title><p>…"),
            "forbidden",
            "HTTP 403, with a web page: Blocked",
        ),
    ],
)
async def test_an_error_gives_the_servers_cause_and_no_part_of_a_key(rig, answer, kind, told):
    error = await rig.error(answer)
    assert (error.kind, str(error)) == (kind, told)


@only("chat", "anthropic", "ollama")
async def test_a_failed_connection_says_why(rig):
    rig.url = rig.url.replace("http:", "https:")
    assert "SSL" in str(await rig.error(Raw()))
