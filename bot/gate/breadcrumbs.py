"""What each process is running at this instant, in files that outlast its death.

Nothing here is synced or needed: a lost write only means that one death isn't counted.
"""

import contextlib
import fcntl
import os
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

KEY_CHARS = 32
BLANK = " " * KEY_CHARS
DEATHS_KEPT_SECONDS = 24 * 3600


class Breadcrumbs:
    """A folder of `PROCESS.running`, `KEY.PROCESS.died` and `KEY.barred`. Keys are hashes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own = folder / f"{secrets.token_hex(8)}.running"
        self._file: BinaryIO | None = None
        self._lock = threading.Lock()
        self._taken: set[int] = set()  # places in our own file
        self.deaths: Counter[str] = Counter()
        self.barred: set[str] = set()

    def open(self) -> None:
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            unlocked = self._own.with_suffix(".new")
            self._file = unlocked.open("wb", buffering=0)
            fcntl.flock(self._file, fcntl.LOCK_EX)  # the kernel drops it with the process
            unlocked.rename(self._own)
        self.count_deaths()

    def close(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            if file := self._file:
                self._file = None
                with file:
                    self._own.unlink()

    @contextlib.contextmanager
    def running(self, key: str) -> Iterator[None]:
        """Leave the key behind if the process dies in this block. Any thread may enter it."""
        with self._lock:
            place = next(n for n in range(len(self._taken) + 1) if n not in self._taken)
            self._taken.add(place)
            self._write(place, key)
        try:
            yield
        finally:
            with self._lock:
                self._write(place, BLANK)
                self._taken.remove(place)

    def count_deaths(self) -> None:
        """Take note of what dead processes were running, and read what others have noted."""
        for file in self._folder.glob("*.running"):
            if file != self._own:
                with contextlib.suppress(OSError):  # its process lives, or another was quicker
                    self._note_death(file)
        self.deaths, self.barred = Counter(), set()
        for file in self._folder.glob("*"):
            with contextlib.suppress(OSError):
                if file.suffix == ".running":
                    continue
                if time.time() - file.stat().st_mtime > DEATHS_KEPT_SECONDS:
                    file.unlink()
                elif file.suffix == ".died":
                    self.deaths[file.name[:KEY_CHARS]] += 1
                elif file.suffix == ".barred":
                    self.barred.add(file.stem)

    def forget_deaths(self, key: str) -> None:
        if self.deaths.pop(key, 0):
            with contextlib.suppress(OSError):
                for file in self._folder.glob(f"{key}.*.died"):
                    file.unlink()

    def bar(self, key: str) -> None:
        self.barred.add(key)
        with contextlib.suppress(OSError):
            (self._folder / f"{key}.barred").touch()

    def _write(self, place: int, key: str) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                os.pwrite(self._file.fileno(), key.encode(), place * KEY_CHARS)

    def _note_death(self, file: Path) -> None:
        with file.open("r+b") as left:
            fcntl.flock(left, fcntl.LOCK_EX | fcntl.LOCK_NB)
            text = left.read().decode("ascii", "replace")
            for start in range(0, len(text), KEY_CHARS):
                if (key := text[start : start + KEY_CHARS]).isalnum():
                    (self._folder / f"{key}.{file.stem}.died").touch()
            file.unlink()
