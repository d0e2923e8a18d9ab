"""The one folder that a chat's file tools can reach."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationInfo

from tools.authors import Authors
from tools.changes import Change, digest, fingerprint
from tools.closed import ClosedPaths
from tools.decoding import TextFile, decode
from tools.disk import replace_file
from tools.errors import ToolError
from tools.trash import Trash, Version

MAX_TEXT_BYTES = 2_000_000


@dataclass(frozen=True)
class Workspace:
    root: Path
    trash: Trash
    protected: tuple[Path, ...] = ()  # out of reach even if someone links them in
    lock_file: int | None = None  # open while the workspace is in use
    closes: Callable[[str], bool] | None = None  # whether the policy closes a path to this call
    needs_copies: bool = True  # whether a change is refused if the trash has no room
    on_path: Callable[[str, str], None] | None = None  # hears each argument, as given and resolved

    @property
    def authors(self) -> Authors:
        return Authors(self.root, self.trash)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[Self]:
        """Hold the workspace, so that no shell command swaps a resolved path for a link."""
        self.trash.root.parent.mkdir(parents=True, exist_ok=True)
        with self.trash.root.with_suffix(".lock").open("a+") as file:
            yield replace(self, lock_file=file.fileno())

    def lock(self, *, alone: bool = False) -> None:
        try:
            if self.lock_file is not None:
                kind = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
                fcntl.flock(self.lock_file, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ToolError("Another chat is using this workspace. Try again shortly.") from None

    def resolve(self, path: str) -> Path:
        """Return the real place that a path names, with `..` and symlinks followed."""
        self.lock()
        root = self.root.resolve()
        try:
            real = Path(os.path.realpath(root / path))
            with contextlib.suppress(FileNotFoundError):
                real.stat()  # refuses a name that is too long, or that goes through a file
            # realpath gives up at a symlink loop, and leaves the links after it unfollowed.
            if any(part.is_symlink() for part in (real, *real.parents)):
                raise ValueError
            allowed = real.is_relative_to(root) and not self._is_protected(real)
        except (OSError, ValueError):
            raise ToolError(f"{path!r} is not a usable path.") from None
        if not allowed:
            raise ToolError(f"{path!r} is outside the workspace. Use a relative path inside it.")
        return real

    def relative(self, path: str) -> str:
        return self.resolve(path).relative_to(self.root.resolve()).as_posix()

    @cached_property
    def closed(self) -> ClosedPaths | None:
        return ClosedPaths(self.root, self.closes) if self.closes else None

    def is_closed(self, place: Path) -> bool:
        """Say whether the policy keeps this call from a place, whether or not it exists."""
        return self.closed is not None and self.closed.holds(place)

    def resolve_open(self, path: str) -> Path:
        """Resolve a path, or raise ToolError if it is closed."""
        if self.is_closed(real := self.resolve(path)):
            raise ToolError(f"The policy closes {path!r}. Don't look for another way.")
        return real

    def file(self, path: str) -> Path:
        """Return the place of an existing, regular file that isn't closed, or raise ToolError."""
        real = self.resolve_open(path)
        if not real.is_file():
            raise ToolError(f"There is no file {path!r}. list_files shows what there is.")
        return real

    def read_text(self, path: str) -> str:
        return self.read(path).text

    def read(self, path: str) -> TextFile:
        """Read a text file in any common encoding, or raise ToolError."""
        real = self.file(path)
        if real.stat().st_size > MAX_TEXT_BYTES:
            raise ToolError(f"{path!r} is over the limit of {MAX_TEXT_BYTES:,} bytes for text.")
        return decode(path, real.read_bytes())

    def write(
        self, path: str, content: bytes, author: int | None = None, *, is_all_theirs: bool = True
    ) -> Change:
        """Write a file. Without an author, its content and any new name are untrusted."""
        real = self.resolve(path)
        if real.is_dir():
            raise ToolError(f"{path!r} is a folder. Name a file.")
        path = self.relative(path)
        self.authors.note(path, author, digest(content) if is_all_theirs else "")
        return self._put(path, content)

    def delete(self, path: str) -> Change:
        real, path = self.file(path), self.relative(path)
        before = self._keep(path)
        real.unlink()
        return Change("deleted", path, before)

    def movable(self, path: str, to: str) -> Path:
        """Return the file to move, or raise ToolError. A move replaces nothing."""
        real = self.file(path)
        if self.resolve_open(to).exists():
            raise ToolError(f"{to!r} exists already. Give the file's whole new path, a free one.")
        return real

    def move(self, path: str, to: str, author: int | None = None) -> Change:
        real, target = self.movable(path, to), self.resolve(to)
        change = Change(
            "moved", self.relative(to), after=fingerprint(real), moved_from=self.relative(path)
        )
        self.authors.note(change.path, author)
        target.parent.mkdir(parents=True, exist_ok=True)
        real.rename(target)
        return change

    def can_keep(self, path: str) -> bool:
        """Say whether the trash has room for what is at this path, if anything is."""
        real = self.resolve(path)
        return not real.is_file() or self.trash.can_keep(real)

    def versions(self) -> list[Version]:
        """List the kept versions of the files that aren't closed, newest first."""
        root = self.root.resolve()
        return [each for each in self.trash.versions() if not self.is_closed(root / each.path)]

    def kept(self, path: str) -> Version:
        """Find what the file was before it was last overwritten or deleted."""
        self.resolve_open(path)
        if found := next((each for each in self.trash.versions() if each.path == path), None):
            return found
        raise ToolError(f"No earlier version of {path!r} is kept.")

    def restore(self, path: str) -> Change:
        if self.resolve(path).is_dir():
            raise ToolError(f"{path!r} is a folder now. Move or delete what it holds first.")
        return self._bring_back(self.kept(path))

    def revert(self, change: Change) -> bool:
        """Take a change back. False, with nothing touched, if its file has changed since.

        Also False if the earlier version is no longer kept, or the policy closes the path.
        """
        self.lock()
        if not self._is_as(change.path, change.after):
            return False
        anyhow = replace(self, needs_copies=False)  # what goes is only what the change brought
        if change.moved_from:
            if not self._is_as(change.moved_from, ""):
                return False
            (origin := self.resolve(change.moved_from)).parent.mkdir(parents=True, exist_ok=True)
            self.resolve(change.path).rename(origin)
        elif change.before:
            kept = (each for each in self.trash.versions() if each.path == change.path)
            version = next((each for each in kept if fingerprint(each.copy) == change.before), None)
            if not version:
                return False
            anyhow._bring_back(version)
        else:
            anyhow.delete(change.path)
        return True

    def _is_as(self, path: str, wanted: str) -> bool:
        """Say whether this very path holds a file with this hash, or nothing if that is empty."""
        try:
            real = self.resolve_open(path)
        except ToolError:
            return False
        if self.relative(path) != path:  # a link has taken its place
            return False
        return fingerprint(real) == wanted if real.is_file() else not (wanted or real.exists())

    def _keep(self, path: str) -> str:
        """Copy a file to the trash, and return its hash."""
        if not self.trash.keep(path, real := self.resolve(path)) and self.needs_copies:
            raise ToolError(
                f"Nothing was changed: the trash has no room for a copy of {path!r}. "
                "Only a call that a person approves may go without one. Tell the person."
            )
        return fingerprint(real)

    def _put(self, path: str, content: bytes) -> Change:
        real = self.resolve(path)
        before = self._keep(path) if real.is_file() else ""
        real.parent.mkdir(parents=True, exist_ok=True)
        replace_file(real, content)
        return Change("changed" if before else "created", path, before, digest(content))

    def _bring_back(self, version: Version) -> Change:
        # Read first: making room for what it replaces may throw this version out.
        content, mode = version.copy.read_bytes(), version.copy.stat().st_mode
        change = self._put(version.path, content)
        self.resolve(version.path).chmod(mode)
        shutil.rmtree(version.folder, ignore_errors=True)
        return change

    def _is_protected(self, real: Path) -> bool:
        if any(real.is_relative_to(other.resolve()) for other in self.protected):
            return True
        if not real.is_file() or real.stat().st_nlink == 1:
            return False
        files = (file for other in self.protected for file in (other, *other.rglob("*")))
        return any(file.exists() and real.samefile(file) for file in files)


def _normalise(path: str, info: ValidationInfo) -> str:
    assert isinstance(info.context, Workspace)
    resolved = info.context.relative(path)
    if info.context.on_path:
        info.context.on_path(path, resolved)
    return resolved


# Validation resolves the path, so the policy and the card see the file that will be touched.
WorkspacePath = Annotated[
    str,
    Field(max_length=1000, description="Relative, such as notes.txt"),
    AfterValidator(_normalise),
]
