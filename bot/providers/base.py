"""Our own message types, and the interface that every model API is put behind."""

import base64
import contextlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

from bot import limits
from bot.providers.schemas import choices_in_words, portable
from tools.core.tool import Json

Failure = Literal[
    "outage",
    "busy",
    "key",
    "forbidden",
    "quota",
    "missing",
    "no_tools",
    "no_vision",
    "overflow",
    "refused",
    "botched",  # `Models` turns this one into a reply
]


class Quirk(Enum):
    """A way in which a server departs from its API, known by the words of its refusal.

    A model's name or address can't tell, since a gateway may serve any model by any name.
    """

    # Responses
    NO_REASONING = r"encrypted content is not supported|reasoning\.encrypted_content"
    CONTAINER_EXPIRED = r"container.{0,80}(expired|not found)|expected container_id"
    # Chat Completions
    NO_STREAM_OPTIONS = r"stream_options"  # Mistral
    WANTS_TURNS = r"user\b.{0,30}(after|follow).{0,20}\btool|roles must alternate"  # Mistral
    WANTS_SHORT_IDS = r"tool call id.{0,150}length (of )?9"  # Mistral
    WANTS_REASONING = r"reasoning_content.{0,60}(passed back|missing)|missing .reasoning_content"
    WANTS_SIGNATURES = r"missing a .?thought_signature"  # Gemini


OF_ONE_CHAT = {Quirk.CONTAINER_EXPIRED}  # says nothing about the server's other requests


def quirks_named_in(refusal: str) -> set[Quirk]:
    return {quirk for quirk in Quirk if re.search(quirk.value, refusal, re.IGNORECASE)}


class ModelError(Exception):
    def __init__(self, kind: Failure, detail: str, retry_after: float = 0) -> None:
        super().__init__(detail)
        self.kind, self.retry_after = kind, retry_after
        self.attempt = ""  # a botched call, if the server quotes it

    @property
    def is_passing(self) -> bool:
        return self.kind in ("outage", "busy")


# Made once, since every call in a history passes them at each step.
read_json = json.JSONDecoder(parse_constant=str).decode
write_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


@dataclass
class ToolCall:
    id: str
    name: str
    arguments: str  # JSON as the model wrote it, so possibly broken

    def as_object(self) -> Json:
        return self._for_sending_back()[0]

    def as_text(self) -> str:
        return self._for_sending_back()[1].decode()

    def _for_sending_back(self) -> tuple[Json, bytes]:
        """Return the arguments and their JSON. Servers refuse a history with broken JSON."""
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(parsed := read_json(self.arguments), dict):
                return parsed, write_json(parsed).encode()
        return {}, b"{}"


class Image(NamedTuple):
    media_type: str  # image/jpeg, image/png, image/gif or image/webp
    content: bytes

    def as_base64(self) -> str:
        return base64.b64encode(self.content).decode()

    def as_url(self) -> str:
        return f"data:{self.media_type};base64,{self.as_base64()}"


@dataclass
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str
    calls: list[ToolCall] = field(default_factory=list)
    answers: ToolCall | None = None  # the call that a tool message is the result of
    raw: dict[str, Json] = field(default_factory=dict)  # by provider name: what it wants back
    images: Sequence[Image] = ()  # only in a user's message


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json

    def as_json(self) -> Json:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}

    @cached_property
    def offered(self) -> Json:
        """Return its JSON in a shape that every API takes."""
        description = self.description + choices_in_words(self.parameters)
        return ToolSpec(self.name, description, portable(self.parameters)).as_json()

    @cached_property
    def size(self) -> int:
        """Count the characters of its JSON."""
        return len(json.dumps(self.as_json()))


@dataclass(frozen=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    choice: Literal["auto", "required", "none"] = "auto"  # whether the model must call a tool
    allowed: Sequence[str] | None = None  # narrows `tools` without changing the cached prompt
    provider_tools: Sequence[str] = ()  # "web_search", "code_execution": run by the provider
    quirks: frozenset[Quirk] = frozenset()  # of the server that it goes to; `Models` sets them

    def narrowed(self) -> list[ToolSpec]:
        return [tool for tool in self.tools if self.allowed is None or tool.name in self.allowed]


@dataclass
class Reply:
    """Built up while the stream is read."""

    on_text: Callable[[str], None] | None = None
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    provider_calls: list[ToolCall] = field(default_factory=list)  # already run, beyond the gate
    raw: Any = None
    truncated: bool = False
    botched: str = ""  # why the server threw the model's call away; then no text and no calls
    attempt: str = ""  # that call as the model wrote it, if known
    input_tokens: int = 0
    output_tokens: int = 0
    model: str = ""
    on_progress: Callable[[], None] = field(default=lambda: None, compare=False)
    _size: int = 0

    def write(self, piece: str) -> None:
        self.text += self.counted(piece)
        if piece and self.on_text:
            self.on_text(self.text)

    def counted(self, piece: str) -> str:
        """Pass a stream on, and stop a model that never ends its reply."""
        if piece:
            self.on_progress()
        self._size += len(piece)
        if self._size > limits.REPLY_CHARS:
            raise ModelError("refused", f"the reply ran past {limits.REPLY_CHARS:,} characters")
        return piece


@dataclass(frozen=True)
class Abilities:
    context_tokens: int
    vision: bool = True


class Provider(Protocol):
    name: str

    async def complete(self, request: Request, reply: Reply) -> None:
        """Read one whole stream into `reply`, or raise ModelError."""

    async def abilities(self) -> Abilities: ...

    async def list_models(self) -> list[str]: ...

    async def close(self) -> None: ...
