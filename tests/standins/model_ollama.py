"""The model stand-in's wire for Ollama's native chat API."""

import json
from collections.abc import Iterator

from tests.standins import model_chat
from tests.standins.model_types import INPUT_TOKENS, OUTPUT_TOKENS, Answer, Json

PATH, CONTENT_TYPE = "/api/chat", "application/x-ndjson"
FIXED = {
    ("GET", "/api/version"): {"version": "0.24.0"},
    ("GET", "/api/tags"): {"models": [{"model": "scripted:latest"}]},
}

read = model_chat.read  # the two lay a request out alike


def card(model: str) -> Json:
    """A model can see if its name says so."""
    return {
        "capabilities": ["completion", "tools", *(["vision"] if "vision" in model else [])],
        "details": {"family": "llama"},
        "model_info": {"general.architecture": "llama", "llama.context_length": 32768},
    }


def fault(body: Json) -> None:
    """Ollama has no pairing rule."""


def line(**message: object) -> Json:
    return {"message": {"role": "assistant", "content": "", **message}, "done": False}


def events(answer: Answer, body: Json, ids: Iterator[str]) -> Iterator[Json]:
    yield from (line(content=piece) for piece in answer.pieces)
    for call in answer.calls:
        function = {"name": call.name, "arguments": call.arguments}
        yield line(tool_calls=[{"id": next(ids), "function": function}])
    yield line() | {
        "done": True,
        "done_reason": "length" if answer.truncated else "stop",
        "prompt_eval_count": INPUT_TOKENS,
        "eval_count": OUTPUT_TOKENS,
    }


def frame(event: Json) -> str:
    return json.dumps(event) + "\n"


def error(message: str) -> Json:
    return {"error": message}
