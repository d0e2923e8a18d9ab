"""The model stand-in's wire for Chat Completions."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise

from tests.standins.model_types import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Answer,
    Call,
    Json,
    Turn,
    View,
    decoded,
    from_data_url,
    parts_of,
    text_of,
    unfit_for_openai,
    unpaired,
)

PATH, CONTENT_TYPE = "/v1/chat/completions", "text/event-stream"
LISTED = {"id": "scripted", "object": "model", "created": 0, "owned_by": "tests"}
FIXED = {
    ("GET", "/v1/models"): {"object": "list", "data": [LISTED]},
    ("GET", "/v1/models/{name}"): LISTED,
}


def read(body: Json) -> View:
    offered = [tool["function"] for tool in body.get("tools", [])]
    return View([turn(m) for m in body["messages"]], {f["name"]: f["parameters"] for f in offered})


def turn(message: Json) -> Turn:
    calls = {}
    for call in message.get("tool_calls") or []:
        name, given = call["function"]["name"], call["function"]["arguments"]
        calls[call["id"]] = Call(name, json.loads(given) if isinstance(given, str) else given)
    text = text_of(message.get("content"))
    shown = parts_of(message.get("content"), "image_url")
    images = [from_data_url(part["image_url"]["url"]) for part in shown]
    images += map(decoded, message.get("images", []))  # Ollama's place for them
    return Turn(message["role"], text, calls, message.get("tool_call_id"), images)


def fault(body: Json) -> str | None:
    view = read(body)
    return (
        unpaired(view.messages) or unfit_for_openai(view.tools) or next(makers_faults(body), None)
    )


def makers_faults(body: Json) -> Iterator[str]:
    model, messages = body["model"], body["messages"]
    if "gpt-6" in model and body.get("tools"):
        yield "Function tools with reasoning_effort are not supported here. Use /v1/responses."
    if "mistral" in model and "stream_options" in body:
        yield "Extra inputs are not permitted: body.stream_options"
    if "mistral" in model and ("tool", "user") in pairwise(m["role"] for m in messages):
        yield "Unexpected role 'user' after role 'tool'"
    for message in messages:
        calls = message.get("tool_calls", [])
        if "mistral" in model and not all(re.fullmatch("[a-zA-Z0-9]{9}", c["id"]) for c in calls):
            yield "Tool call id was wrong: it must be a-z, A-Z, 0-9, with a length of 9."
        if "deepseek" in model and calls and "reasoning_content" not in message:
            yield "The `reasoning_content` in the thinking mode must be passed back to the API."
        if "gemini" in model and calls and "extra_content" not in calls[0]:
            yield "Function call is missing a thought_signature in functionCall parts."
        for block in message.get("reasoning_details", []):
            is_signed = block.get("signature") == f"signed: {block.get('text')}"
            if "claude" in model and not is_signed:  # as through OpenRouter
                yield "Invalid `signature` in `thinking` block"


def chunk(delta: Json, finish: str | None = None) -> Json:
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "reply", "object": "chat.completion.chunk", "choices": [choice]}


def events(answer: Answer, body: Json, ids: Iterator[str]) -> Iterator[Json | str]:
    yield chunk({"role": "assistant"})
    yield from (chunk({"content": piece}) for piece in answer.pieces)
    for index, call in enumerate(answer.calls):
        opening = {"name": call.name, "arguments": call.written[:5]}
        for part in (
            {"id": next(ids), "type": "function", "function": opening},
            {"function": {"arguments": call.written[5:]}},
        ):
            yield chunk({"tool_calls": [{"index": index, **part}]})
    yield chunk({}, "length" if answer.truncated else "tool_calls" if answer.calls else "stop")
    if body.get("stream_options", {}).get("include_usage"):
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        yield chunk({}) | {"choices": [], "usage": usage}
    yield "data: [DONE]\n\n"


def frame(event: Json) -> str:
    return f"data: {json.dumps(event)}\n\n"


def error(message: str) -> Json:
    return {"error": {"message": message}}
