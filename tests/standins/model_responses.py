"""The model stand-in's wire for OpenAI's Responses API."""

import json
from collections.abc import Iterator

from tests.standins import model_chat
from tests.standins.model_types import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Answer,
    Call,
    Json,
    Turn,
    View,
    from_data_url,
    objects_in,
    parts_of,
    text_of,
    unfit_for_openai,
    unpaired,
)

PATH, CONTENT_TYPE = "/v1/responses", "text/event-stream"
FIXED: dict[tuple[str, str], Json] = {}
EXPIRED_CONTAINER = "cntr_expired"

error = model_chat.error


def read(body: Json) -> View:
    turns = [Turn("system", body.get("instructions", ""))]
    for item in body["input"]:
        kind = item.get("type", "message")
        if kind == "function_call_output":
            turns.append(Turn("tool", text_of(item["output"]), answers=item["call_id"]))
        elif kind == "message" and item["role"] != "assistant":
            shown = parts_of(item["content"], "input_image")
            images = [from_data_url(part["image_url"]) for part in shown]
            turns.append(Turn(item["role"], text_of(item["content"]), images=images))
        else:  # one reply is several items here
            if turns[-1].role != "assistant":
                turns.append(Turn("assistant", ""))
            if kind == "message":
                turns[-1].text += text_of(item["content"])
            elif kind == "function_call":
                turns[-1].calls[item["call_id"]] = Call(item["name"], json.loads(item["arguments"]))
    ours = [tool for tool in body.get("tools", []) if tool["type"] == "function"]
    return View(turns, {tool["name"]: tool["parameters"] for tool in ours})


def fault(body: Json) -> str | None:
    if "gpt-4" in body["model"] and "reasoning.encrypted_content" in body.get("include", []):
        return "Encrypted content is not supported with this model."
    if any(part.get("container_id") == EXPIRED_CONTAINER for part in objects_in(body["input"])):
        return "Container is expired."
    view = read(body)
    return unpaired(view.messages) or unfit_for_openai(view.tools)


def finished(item: Json) -> Json:
    return {"type": "response.output_item.done", "item": item}


def ending(status: str = "completed") -> Json:
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    return {"type": f"response.{status}", "response": {"status": status, "usage": usage}}


def events(answer: Answer, body: Json, ids: Iterator[str]) -> Iterator[Json]:
    yield {"type": "response.created", "response": {"status": "in_progress"}}
    yield from ({"type": "response.output_text.delta", "delta": p} for p in answer.pieces)
    if answer.text:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        yield finished({"type": "message", "role": "assistant", "content": content})
    for call in answer.calls:
        yield {"type": "response.function_call_arguments.delta", "delta": call.written}
        named = {"call_id": next(ids), "name": call.name, "arguments": call.written}
        yield finished({"type": "function_call", **named})
    yield ending("incomplete" if answer.truncated else "completed")


def frame(event: Json) -> str:
    return f"event: {event.get('type', 'error')}\ndata: {json.dumps(event)}\n\n"
