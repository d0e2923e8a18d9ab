"""Saving what people send in their workspace, under a name that is safe."""

import unicodedata
from itertools import count
from pathlib import Path

from bot import limits
from tools import ToolError
from tools.authors import UPLOADS
from tools.workspace import Workspace

# Any script's letters, marks and digits, if visible. Persian and Indic words need joiners too.
WORD = r"(?:(?!\p{DI})[\p{L}\p{M}\p{N}_-]|(?<=[\p{Arabic}\p{ccc=Virama}])[\u200c\u200d](?=\p{L}))+"


class NoRoom(ToolError):
    """The folder has reached its limit."""


def safe_name(given: str) -> str:
    """Reduce a name to words, dashes and one suffix: no folder, hidden file or option."""
    import regex

    path = Path(unicodedata.normalize("NFC", given))  # a Mac sends "й" as two characters
    parts = (path.stem, path.suffix)
    stem, suffix = ("_".join(regex.findall(WORD, part)).strip("_-") for part in parts)
    return f"{stem[:50] or 'file'}{f'.{suffix[:10]}' if suffix else ''}"


def save(workspace: Workspace, name: str, content: bytes) -> str:
    """Save an upload under a name that replaces nothing, and return its path."""
    used = sum(file.lstat().st_size for file in workspace.resolve(UPLOADS).glob("*"))
    for number in count(1):
        stem = Path(name).stem if number == 1 else f"{Path(name).stem}-{number}"
        path = f"{UPLOADS}/{stem}{Path(name).suffix}"
        file = workspace.resolve(path)
        if not file.exists():
            break
        if file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content:
            return path
    if used + len(content) > limits.UPLOADS_BYTES:
        raise NoRoom(f"The folder {UPLOADS} is full.")
    workspace.write(path, content)
    return path
