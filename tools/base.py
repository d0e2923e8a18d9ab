"""What every tool is, wherever it comes from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

from tools.settings import ToolSettings
from tools.workspace import Workspace

Json = dict[str, Any]


class OutcomeUnknown(Exception):
    """The call was cut off, and may or may not have taken effect."""


@dataclass(frozen=True)
class Marks:
    read_only: bool = False
    untrusted: bool = False  # outsiders can write its results
    outbound: bool = False  # its arguments can reach a party that the model chooses


@dataclass(frozen=True)
class Context:
    """Given to a tool that has a parameter of this type. The model never sees it."""

    workspace: Workspace
    timezone: ZoneInfo
    settings: ToolSettings


@dataclass(frozen=True)
class Preview:
    """What a card shows of a call's effect. If it differs at the tap, the call doesn't run."""

    title: str = ""
    body: str = ""
    fingerprint: str = ""  # state that matters but isn't shown, such as a file's hash


@dataclass(frozen=True)
class Result:
    """A result with more to say than its text."""

    text: str
    untrusted: bool = False
    links: list[str] = field(default_factory=list)  # addresses that a web search listed
    files: dict[str, bytes] = field(default_factory=dict)  # by name, to be sent to the chat


@dataclass(kw_only=True, eq=False)
class Tool(ABC):
    name: str
    description: str
    parameters: Json
    marks: Marks
    timeout: float | None = None
    server: str = ""  # the MCP server that it comes from
    definition: str = ""  # what that server says of it; a change needs an admin's acceptance

    @property
    def claims_read_only(self) -> bool:
        """A hint from its server, which grants nothing."""
        return False

    def lacks(self, settings: ToolSettings) -> str | None:
        """Why the tool cannot be offered, with the fix."""
        return None

    @abstractmethod
    def validate(self, arguments: Json, context: Context) -> Json:
        """The arguments as the tool will really use them. Raises ToolError."""

    async def preview(self, arguments: Json, context: Context) -> Preview | None:
        return None

    @abstractmethod
    async def run(self, arguments: Json, context: Context) -> Result: ...
