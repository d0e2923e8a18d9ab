"""The home's mcp.json, in the `mcpServers` form that other programs use."""

import logging
import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from tools.errors import did_you_mean
from tools.fetching import Headers, Url
from tools.settings import ToolSettings

log = logging.getLogger(__name__)
FILE_NAME = "mcp.json"
MOST_SERVERS = 50


def usable_name(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)


class ServerConfig(BaseModel):
    # Other programs' keys, such as `autoApprove`, are ignored: only the policy approves.
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow")

    command: Annotated[str, StringConstraints(strip_whitespace=True)] = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str = ""
    url: Url | None = None
    headers: Headers = {}
    type: str = ""
    disabled: bool = False

    @model_validator(mode="before")
    @classmethod
    def _disabled_is_not_read(cls, keys: Any) -> Any:
        is_disabled = isinstance(keys, dict) and keys.get("disabled") is True
        return {"disabled": True} if is_disabled else keys

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if self.disabled:
            return self
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        if self.type.lower() == "sse":
            raise ValueError("the SSE transport isn't supported. Use the streamable HTTP address")
        return self


class McpFile(BaseModel):
    servers: dict[str, ServerConfig] = Field(alias="mcpServers", max_length=MOST_SERVERS)

    @model_validator(mode="after")
    def _names_stay_apart(self) -> Self:
        in_use = [name for name, server in self.servers.items() if not server.disabled]
        names = [usable_name(name).lower() for name in in_use]
        for written, name in zip(in_use, names, strict=True):
            if names.count(name) > 1 or "__" in f"{name}_" or not 0 < len(name) <= 32:
                rule = "up to 32 letters and digits, with single - or _ between them"
                raise ValueError(f"give the server {written!r} a name of its own: {rule}")
        return self


def read_disabled(settings: ToolSettings) -> set[str]:
    """Return the names of the servers that are switched off, in lower case."""
    file = settings.read_json(FILE_NAME, McpFile)
    servers = file.servers.items() if file else ()
    off = {usable_name(name).lower() for name, server in servers if server.disabled}
    return off - {usable_name(name).lower() for name, server in servers if not server.disabled}


def read_servers(settings: ToolSettings) -> dict[str, ServerConfig]:
    file = settings.read_json(FILE_NAME, McpFile)
    servers = file.servers if file else {}
    for name, server in servers.items():
        for key in server.model_extra or ():
            hint = did_you_mean(key, ServerConfig.model_fields)
            log.warning("%s: the key %r of the server %r is ignored.%s", FILE_NAME, key, name, hint)
    return {usable_name(name): server for name, server in servers.items() if not server.disabled}
