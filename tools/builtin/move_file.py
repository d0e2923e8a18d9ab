"""Moving or renaming one file."""

from tools import Context, Preview, Result, WorkspacePath, tool
from tools.changes import fingerprint
from tools.previews import name_and_size


def preview_move(context: Context, path: str, to: str) -> Preview:
    file = context.workspace.movable(path, to)
    return Preview(body=f"{name_and_size(path, file)} → {to}", fingerprint=fingerprint(file))


@tool(preview=preview_move, own_errors=True)
def move_file(context: Context, path: WorkspacePath, to: WorkspacePath) -> Result:
    """Move or rename a workspace file. It replaces none."""
    change = context.workspace.move(path, to, context.author)
    return Result(f"Moved {path} to {to}.", changes=[change])
