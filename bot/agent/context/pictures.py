"""The pictures that a request carries. They are kept in the workspace, not in the history."""

import contextlib
from collections import defaultdict
from pathlib import Path

from bot import limits
from bot.providers import Image
from bot.store import Entry
from tools import ToolError
from tools.workspace import Workspace

MEDIA_TYPES = {
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".png": "image/png",
    ".webp": "image/webp",
}
TOKENS = 1200  # a photo's usual cost


def pictures_in(entries: list[Entry]) -> list[tuple[int, str]]:
    return [(entry.id, path) for entry in entries for path in entry.details.get("images", [])]


def load(workspace: Workspace, wanted: list[tuple[int, str]]) -> dict[int, list[Image]]:
    """Read the pictures, by their entry's id, leaving out any that is gone or now too large."""
    found = defaultdict(list)
    for entry, path in wanted:
        with contextlib.suppress(ToolError, OSError), workspace.in_use() as held:
            if (file := held.file(path)).stat().st_size <= limits.IMAGE_BYTES:
                found[entry].append(
                    Image(MEDIA_TYPES[Path(path).suffix.lower()], file.read_bytes())
                )
    return dict(found)
