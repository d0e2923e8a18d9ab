"""What a tool's author needs: `from tools import tool`."""

from tools.base import Context, OutcomeUnknown, Preview, Result, Tool
from tools.errors import ToolError
from tools.function import tool
from tools.workspace import WorkspacePath

__all__ = [
    "Context",
    "OutcomeUnknown",
    "Preview",
    "Result",
    "Tool",
    "ToolError",
    "WorkspacePath",
    "tool",
]
