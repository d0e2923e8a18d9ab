"""What a run has changed, and all that is needed to put it back."""

import hashlib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Change:
    """One change to one file. `Workspace.revert` takes it back."""

    kind: str  # "created", "changed", "deleted" or "moved"
    path: str  # for a move, where the file is now
    before: str = ""  # the hash of the version that went to the trash; empty if there was no file
    after: str = ""  # the file's hash afterwards; empty if it is gone
    moved_from: str = ""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def fingerprint(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
