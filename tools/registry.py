"""Which tools there are: the built-in ones and those in the home's custom_tools/."""

import importlib
import importlib.util
import pkgutil
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from tools import builtin
from tools.base import Tool
from tools.errors import SetupError
from tools.settings import ToolSettings


class Registry:
    def __init__(self, settings: ToolSettings) -> None:
        self.settings = settings
        self.known: dict[str, Tool] = {}
        self.silent_servers: set[str] = set()  # MCP servers that aren't answering just now

    def named(self, name: str) -> Tool | None:
        """In any letter case, as the policy file names them."""
        return next((t for t in self.known.values() if t.name.lower() == name.lower()), None)

    def may_be_absent(self, name: str) -> bool:
        return name.lower().startswith(tuple(f"{s.lower()}__" for s in self.silent_servers))

    def usable(self) -> list[Tool]:
        """Sorted, so that the prompt is the same from one request to the next."""
        return [tool for _, tool in sorted(self.known.items()) if not tool.lacks(self.settings)]

    def add(self, tools: Iterable[Tool]) -> None:
        for tool in tools:
            if self.named(tool.name) not in (None, tool):
                raise SetupError(f"there is already a tool named {tool.name}. Rename this one.")
            self.known[tool.name] = tool

    def add_builtins(self, package: ModuleType = builtin) -> None:
        """A module whose tools depend on the settings has a function `make_tools`."""
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            module = importlib.import_module(found.name)
            self.add(tools_in(module))
            self.add(module.make_tools(self.settings) if hasattr(module, "make_tools") else [])

    def add_custom(self, folder: Path) -> None:
        """Load every file, and report all the broken ones at once."""
        faults = []
        for path in sorted(folder.glob("[!._]*.py")):
            try:
                self.add(tools_in(import_file(path)))
            except (Exception, SystemExit) as error:
                faults.append(f"{folder.name}/{path.name}{describe_fault(path, error)}")
        if faults:
            raise SetupError("\n".join(faults))


def tools_in(module: ModuleType) -> list[Tool]:
    return [value for value in vars(module).values() if isinstance(value, Tool)]


def import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"custom_tools_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def describe_fault(path: Path, error: BaseException) -> str:
    if isinstance(error, SetupError):
        return f": {error}"
    if isinstance(error, SyntaxError) and error.filename == str(path):
        return f":{error.lineno}: {error.msg}"
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
    return f":{frames[-1].lineno if frames else 1}: {type(error).__name__}: {error}"
