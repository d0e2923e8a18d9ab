"""What a test tells the model stand-in to answer, and what it reads back, for any API."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
INPUT_TOKENS, OUTPUT_TOKENS = 100, 10  # what every scripted answer reports
PIECE_CHARS = 200
UNIONS = {"anyOf", "oneOf", "allOf"}


@dataclass
class Call:
    name: str
    arguments: Json | str = field(default_factory=dict)  # a string is sent unchanged

    @property
    def written(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Answer:
    """A step with text, calls or both."""

    text: str = ""
    calls: list[Call] = field(default_factory=list)
    truncated: bool = False  # it ran into the output limit

    @property
    def pieces(self) -> list[str]:
        return [self.text[at : at + PIECE_CHARS] for at in range(0, len(self.text), PIECE_CHARS)]


@dataclass
class Raw:
    """One HTTP reply, spelled out. A status other than 200 sends `error` instead of a stream."""

    events: list[Json | str] | Answer = field(default_factory=list)  # a string is sent unframed
    status: int = 200
    error: Json | str = "try again"  # a message to put in the API's own shape, or the whole body
    headers: dict[str, str] = field(default_factory=dict)
    pause: float = 0  # seconds between two events
    cut_after: int | None = None  # send only events[:cut_after]
    hang_up: bool = False  # drop the connection instead of ending the body


@dataclass
class Turn:
    role: str  # system, user, assistant or tool
    text: str
    calls: dict[str, Call] = field(default_factory=dict)  # by id
    answers: str | None = None  # the id of the call whose result this is
    images: list[bytes] = field(default_factory=list)


@dataclass
class Recording:
    """An upload to the transcription endpoint."""

    model: str
    filename: str
    content: bytes
    key: str


@dataclass
class View:
    """A request with the API's own layout taken away."""

    messages: list[Turn]
    tools: dict[str, Json]  # each offered tool's schema, by its name


def text_of(content: str | list[Json] | None) -> str:
    return (
        content if isinstance(content, str) else "".join(p.get("text", "") for p in content or [])
    )


def parts_of(content: str | list[Json] | None, kind: str) -> list[Json]:
    return [part for part in content if part["type"] == kind] if isinstance(content, list) else []


def decoded(data: str) -> bytes:
    return base64.b64decode(data, validate=True)


def from_data_url(url: str) -> bytes:
    assert url.startswith("data:image/"), url[:50]
    return decoded(url.split(";base64,")[1])


def objects_in(node: Any) -> Iterator[Json]:
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    for inner in node if isinstance(node, list) else []:
        yield from objects_in(inner)


def unfit_for_openai(tools: dict[str, Json]) -> str | None:
    for name, schema in tools.items():
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name):
            return f"Invalid 'tools[].name': {name}"
        if schema.get("type") != "object" or schema.keys() & {*UNIONS, "enum", "not"}:
            return f"Invalid schema for function '{name}': the top must be a plain object"
        if any(part.get("type") == "array" and "items" not in part for part in objects_in(schema)):
            return f"Invalid schema for function '{name}': array schema missing items"
    return None


def unpaired(messages: list[Turn]) -> str | None:
    """The fault, unless each call gets exactly one result before the conversation goes on."""
    unanswered: set[str] = set()
    for turn in messages:
        if turn.role == "tool":
            if turn.answers not in unanswered:
                return f"the result for {turn.answers} follows no open call"
            unanswered.remove(turn.answers)
        elif unanswered:
            break
        else:
            unanswered = set(turn.calls)
    return f"no result for the calls {sorted(unanswered)}" if unanswered else None
