"""Copies of overwritten and deleted files, kept where no tool can name them."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

KEPT_DAYS = 7


class Version(NamedTuple):
    path: str  # where it was in the workspace
    copy: Path
    folder: Path


def is_due(folder: Path) -> bool:
    return int(folder.stem) < time.time_ns() - KEPT_DAYS * 86400 * 10**9


@dataclass(frozen=True)
class Trash:
    """One workspace's. A version is the file TIME/PATH."""

    root: Path

    def keep(self, path: str, file: Path) -> None:
        folder = self.root / str(time.time_ns())
        draft = folder.with_suffix(".partial")  # so that half a copy is never restored
        (draft / path).parent.mkdir(parents=True)
        shutil.copy2(file, draft / path)
        draft.rename(folder)

    def versions(self) -> list[Version]:
        """List the kept versions, newest first."""
        return [
            Version(copy.relative_to(folder).as_posix(), copy, folder)
            for folder in sorted(self.root.glob("*"), reverse=True)
            if folder.name.isdecimal() and not is_due(folder)
            for copy in folder.rglob("*")
            if copy.is_file()
        ]


def empty_old(all_trash: Path) -> None:
    for folder in all_trash.glob("*/*"):
        if folder.stem.isdecimal() and is_due(folder):  # a file manager may leave its own files
            shutil.rmtree(folder, ignore_errors=True)
