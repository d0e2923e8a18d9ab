"""Noticing work that has stopped moving, so that /healthz can say so."""

import contextlib
import math
import time
from collections.abc import Hashable, Iterator
from contextvars import ContextVar

STUCK_SECONDS = 90


class Watch:
    """One piece of work in hand, which must keep moving except while it says that it waits."""

    def __init__(self, cause: str) -> None:
        self.cause, self.moved_at = cause, time.monotonic()
        self.waits_end_at: list[float] = []

    def due_at(self) -> float:
        """Say by when it should have moved again."""
        return min(self.waits_end_at, default=self.moved_at)


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextlib.contextmanager
def waiting(seconds: float = math.inf) -> Iterator[None]:
    """Excuse the work in hand for this long. Give no time where others watch or bound the wait."""
    watch, ends_at = _watch.get() or Watch(""), time.monotonic() + seconds
    watch.waits_end_at.append(ends_at)
    try:
        yield
    finally:
        watch.waits_end_at.remove(ends_at)
        watch.moved_at = time.monotonic()


class Stalls:
    """Since when each piece of work has made no progress. A cause is shown, and a subject never."""

    def __init__(self) -> None:
        self._since: dict[tuple[str, Hashable], float] = {}
        self._last_seen: dict[tuple[str, Hashable], float] = {}
        self._watches: set[Watch] = set()

    @contextlib.contextmanager
    def watching(self, cause: str) -> Iterator[None]:
        """Count a block as stalled while it neither ends nor is `waiting` within its time."""
        self._watches.add(watch := Watch(cause))
        outside = _watch.set(watch)
        try:
            yield
        finally:
            _watch.reset(outside)
            self._watches.remove(watch)

    def begin(self, cause: str, subject: Hashable = None) -> None:
        """Start counting, unless this is being counted already."""
        self._since.setdefault((cause, subject), time.monotonic())
        self._last_seen[cause, subject] = time.monotonic()

    def end(self, cause: str, subject: Hashable = None) -> None:
        self._since.pop((cause, subject), None)
        self._last_seen.pop((cause, subject), None)

    def forget_unseen(self, seconds: float) -> None:
        """End the stalls that were not met again, since another process may have cured them."""
        for key, seen in list(self._last_seen.items()):
            if time.monotonic() - seen > seconds:
                self.end(*key)

    def stuck(self) -> list[str]:
        """List the causes that have lasted too long."""
        before = time.monotonic() - STUCK_SECONDS
        failing = {cause for (cause, _), since in self._since.items() if since < before}
        hanging = {watch.cause for watch in self._watches if watch.due_at() < before}
        return sorted(failing | hanging)
