"""The model stand-in's wire for Anthropic's Messages API."""

import hashlib
import json
from collections.abc import Iterator

from tests.standins import model_responses
from tests.standins.model_types import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    UNIONS,
    Answer,
    Call,
    Json,
    Turn,
    View,
    decoded,
    text_of,
    unpaired,
)

PATH, CONTENT_TYPE = "/v1/messages", "text/event-stream"
FIXED: dict[tuple[str, str], Json] = {}
THOUGHT = "Let me think."
USAGE = {
    "input_tokens": INPUT_TOKENS - 90,
    "cache_creation_input_tokens": 20,
    "cache_read_input_tokens": 70,
    "output_tokens": 1,
}

frame = model_responses.frame


def read(body: Json) -> View:
    turns = [Turn("system", text_of(body.get("system")))]
    for message in body["messages"]:
        blocks = message["content"]
        if message["role"] == "assistant":
            uses = [block for block in blocks if block["type"] == "tool_use"]
            calls = {use["id"]: Call(use["name"], use["input"]) for use in uses}
            turns.append(Turn("assistant", text_of(blocks), calls))
            continue
        images: list[bytes] = []  # they belong to the text after them
        for block in blocks:
            if block["type"] == "tool_result":
                turns.append(Turn("tool", text_of(block["content"]), answers=block["tool_use_id"]))
            elif block["type"] == "image":
                images.append(decoded(block["source"]["data"]))
            elif block["type"] == "text":
                turns.append(Turn("user", block["text"], images=images))
                images = []
        if images:
            turns.append(Turn("user", "", images=images))
    ours = [tool for tool in body.get("tools", []) if "input_schema" in tool]
    return View(turns, {tool["name"]: tool["input_schema"] for tool in ours})


def signature(body: Json, position: int, thought: str) -> str:
    """Binds a thought to the system prompt, the tools and the messages before its own."""
    bound = [body.get("system"), body.get("tools"), body["messages"][:position], thought]
    return hashlib.sha256(json.dumps(bound, sort_keys=True).encode()).hexdigest()


def fault(body: Json) -> str | None:
    names = [tool["name"] for tool in body.get("tools", [])]
    if len(set(names)) < len(names):
        return "tool names must be unique"
    if "claude" in body["model"] and body.get("tool_choice", {}).get("type") in ("any", "tool"):
        return 'tool_choice: type "tool" and "any" are not supported for this model.'
    for position, tool in enumerate(body.get("tools", [])):
        if tool.get("input_schema", {}).keys() & UNIONS:
            return (
                f"tools.{position}.custom.input_schema: no oneOf, allOf or anyOf at the top level"
            )
    for position, message in enumerate(body["messages"]):
        if message["role"] != ("user", "assistant")[position % 2] or not message["content"]:
            return f"messages.{position}: roles must alternate, and each needs content"
        for block in message["content"]:
            if block["type"] == "text" and not block["text"].strip():
                return f"messages.{position}: a text block is blank"
            if block["type"] == "thinking" and block.get("signature") != signature(
                body, position, block["thinking"]
            ):
                return f"messages.{position}: altered, or bound to a different conversation"
    return unpaired(read(body).messages)


def block(index: int, start: Json, *deltas: Json) -> Iterator[Json]:
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
    yield {"type": "content_block_stop", "index": index}


def use(index: int, kind: str, call_id: str, call: Call) -> Iterator[Json]:
    written = call.written if call.arguments else ""
    pieces = [{"type": "input_json_delta", "partial_json": p} for p in (written[:5], written[5:])]
    return block(index, {"type": kind, "id": call_id, "name": call.name, "input": {}}, *pieces)


def ending(reason: str, **more: object) -> Json:
    usage = {"output_tokens": OUTPUT_TOKENS, "input_tokens": None}
    return {"type": "message_delta", "delta": {"stop_reason": reason, **more}, "usage": usage}


def events(answer: Answer, body: Json, ids: Iterator[str]) -> Iterator[Json]:
    """Every answer begins with a thought."""
    yield {"type": "message_start", "message": {"role": "assistant", "usage": USAGE}}
    position = len(body["messages"]) - (body["messages"][-1]["role"] == "assistant")
    yield from block(
        0,
        {"type": "thinking", "thinking": "", "signature": ""},
        {"type": "thinking_delta", "thinking": THOUGHT},
        {"type": "signature_delta", "signature": signature(body, position, THOUGHT)},
    )
    pieces = [{"type": "text_delta", "text": piece} for piece in answer.pieces]
    yield from block(1, {"type": "text", "text": ""}, *pieces)
    for index, call in enumerate(answer.calls, 2):
        yield from use(index, "tool_use", next(ids), call)
    yield ending("max_tokens" if answer.truncated else "tool_use" if answer.calls else "end_turn")
    yield {"type": "message_stop"}


def error(message: str) -> Json:
    return {"type": "error", "error": {"type": "api_error", "message": message}}
