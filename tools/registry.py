"""Which tools there are: the built-in ones, the home's custom_tools/, and MCP servers'."""

import asyncio
import contextlib
import importlib
import logging
import pkgutil
import traceback
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from types import ModuleType

import tools as shipped
from tools.common.threads import in_thread
from tools.core.containment import as_tool
from tools.core.function import FunctionTool
from tools.core.settings import ToolSettings
from tools.core.tool import Json, Tool
from tools.custom import import_file, open_package
from tools.errors import SetupError, ToolError
from tools.mcp.config import read_disabled, read_servers
from tools.mcp.server import Server
from tools.mcp.tool import tools_of

log = logging.getLogger(__name__)
REQUIRES_SECONDS = 1  # for a tool's `requires`; past it, its last answer stands


class Registry:
    def __init__(self, settings: ToolSettings) -> None:
        self.settings = settings
        self.known: dict[str, Tool] = {}
        self.for_people: dict[str, Tool] = {}  # behind a button; no model sees or calls these
        self.for_chats: set[str] = set()  # these work on a chat, so no other agent may have them
        self.unconfined: set[str] = set()
        self.custom: set[str] = set()
        self.unusable: set[str] = set()
        self.servers: dict[str, Server] = {}
        self.disabled_servers: set[str] = set()
        self._being_asked: dict[str, asyncio.Task[None]] = {}

    def named(self, name: str) -> Tool | None:
        """Find a tool by its name in any letter case, as the policy file names them."""
        return next((t for t in self.known.values() if t.name.lower() == name.lower()), None)

    def find(self, name: str, in_person: bool) -> Tool | None:
        """Find the tool that a call names, among those open to whoever made the call."""
        return (self.for_people.get(name) if in_person else None) or self.known.get(name)

    def may_be_absent(self, name: str) -> bool:
        """Say whether the name is an MCP server's that is disabled or silent, or is left out."""
        if any(fnmatchcase(odd.lower(), name.lower()) for odd in self.left_out()):
            return True
        silent = (server.name.lower() for server in self.servers.values() if server.problem)
        return self.is_disabled(name) or is_of_server(name, silent)

    def left_out(self) -> dict[str, str]:
        """Return the servers' tools that can't be used, each with its reason."""
        return {name: why for s in self.servers.values() for name, why in s.left_out.items()}

    def is_disabled(self, name: str) -> bool:
        return is_of_server(name, self.disabled_servers)

    def usable(self) -> list[Tool]:
        """List the tools whose requirements are met, sorted so that the prompt stays the same."""
        return [tool for name, tool in sorted(self.known.items()) if name not in self.unusable]

    async def check_requirements(self) -> None:
        """Ask each tool what it lacks. That is a tool's own code, so `usable` only remembers it."""
        asked = []
        for name, tool in self.known.items():
            if not (name in self.custom and isinstance(tool, FunctionTool) and tool.requirement):
                self._note(tool, self._lacks(tool))
            elif name not in self._being_asked:  # else its last answer stands
                self._being_asked[name] = asyncio.create_task(self._ask_in_thread(tool))
                asked.append(self._being_asked[name])
        if asked:
            await asyncio.wait(asked, timeout=REQUIRES_SECONDS)

    async def _ask_in_thread(self, tool: Tool) -> None:
        try:
            with contextlib.suppress(ToolError), as_tool(tool.name):  # its calls will say why
                self._note(tool, await in_thread(partial(self._lacks, tool)))
        finally:
            del self._being_asked[tool.name]

    def _lacks(self, tool: Tool) -> bool:
        try:
            return bool(tool.lacks(self.settings))
        except Exception as error:
            if tool.name not in self.unusable:
                log.error("%s is off, since its `requires` failed: %r", tool.name, error)
            return True

    def _note(self, tool: Tool, lacks: bool) -> None:
        if lacks:
            self.unusable.add(tool.name)
        else:
            self.unusable.discard(tool.name)

    def add(self, tools: Iterable[Tool]) -> None:
        for tool in tools:
            if self.named(tool.name) not in (None, tool):
                raise SetupError(f"there is already a tool named {tool.name}. Rename this one.")
            self.known[tool.name] = tool
            if tool.needs_chat:
                self.for_chats.add(tool.name)
            if tool.is_unconfined(self.settings):
                self.unconfined.add(tool.name)
            if tool.lacks(self.settings):
                self.unusable.add(tool.name)

    def add_builtins(self, package: ModuleType = shipped) -> None:
        """Add the tools of each integration: a folder of the package that has a `tools.py`."""
        for folder in package.__path__:
            for file in sorted(Path(folder).glob("*/tools.py")):
                module = importlib.import_module(f"{package.__name__}.{file.parent.name}.tools")
                made = module.make_tools(self.settings) if hasattr(module, "make_tools") else []
                self._add_family(file.parent.name, [*tools_in(module), *made])

    def add_for_chats(self, package: ModuleType) -> None:
        """Add the assistant's own tools, from each module of the package."""
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            tools = tools_in(importlib.import_module(found.name))
            self._add_family(found.name.rpartition(".")[2], tools)
            self.for_chats.update(tool.name for tool in tools)

    def _add_family(self, family: str, tools: list[Tool]) -> None:
        for tool in tools:
            tool.family = family
        self.add({tool.name: tool for tool in tools}.values())  # one made for the settings wins

    def add_servers(self) -> None:
        """Add the servers in mcp.json. Their tools come later, with their listings."""
        for name, config in read_servers(self.settings).items():
            self.servers[name] = Server(name, config, self.settings.home)
        self.disabled_servers = read_disabled(self.settings)

    def of_server(self, server: str) -> list[Tool]:
        return [tool for tool in self.known.values() if tool.server == server]

    def set_listing(self, server: Server, listing: list[Json]) -> None:
        others = {name: tool for name, tool in self.known.items() if tool.server != server.name}
        self.known = others | {tool.name: tool for tool in tools_of(server, listing, others)}

    async def survey(self) -> None:
        """Ask each server for its tools once, and disconnect."""

        async def on_listing(server: Server, listing: list[Json]) -> None:
            self.set_listing(server, listing)

        owners = [asyncio.create_task(s.keep_connected(on_listing)) for s in self.servers.values()]
        await asyncio.gather(*(server.look() for server in self.servers.values()))
        for owner in owners:
            owner.cancel()
        await asyncio.gather(*owners, return_exceptions=True)

    def add_custom(self, folder: Path) -> None:
        """Load every file, and report all the broken ones at once."""
        open_package(folder)
        faults = []
        for path in sorted(folder.glob("[!._]*.py")):
            try:
                for tool in tools_in(import_file(path)):
                    self._add_custom(tool)
            except (Exception, SystemExit) as error:
                faults.append(f"{folder.name}/{path.name}{describe_fault(path, error)}")
        if faults:
            raise SetupError("\n".join(faults))

    def _add_custom(self, tool: Tool) -> None:
        """Add an admin's tool. It keeps its name if a later release has taken that as well."""
        namesake = self.named(tool.name)
        if tool.family or namesake is tool:  # the file has only imported it
            return
        if namesake and namesake.name not in self.custom:
            log.warning("custom_tools has its own %s, so the built-in one is off.", tool.name)
            self.for_people[namesake.name] = self.known.pop(namesake.name)  # /undo still needs it
            for names in (self.for_chats, self.unconfined, self.unusable):
                names.discard(namesake.name)
        self.add([tool])
        self.custom.add(tool.name)


def is_of_server(name: str, servers: Iterable[str]) -> bool:
    """Say whether a tool's name, or a pattern such as "*__send", names one of these servers."""
    server, separator, _ = name.lower().partition("__")
    return any(fnmatchcase(other, server) if separator else other == server for other in servers)


def tools_in(module: ModuleType) -> list[Tool]:
    return [value for value in vars(module).values() if isinstance(value, Tool)]


def describe_fault(path: Path, error: BaseException) -> str:
    if isinstance(error, SetupError):
        return f": {error}"
    if isinstance(error, SyntaxError) and error.filename == str(path):
        return f":{error.lineno}: {error.msg}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    return f":{frames[-1].lineno if frames else 1}: {type(error).__name__}: {error}"
