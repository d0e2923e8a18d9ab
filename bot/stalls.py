"""Noticing work that has stopped moving, so that /healthz can say so."""

import time
from collections.abc import Hashable

STUCK_SECONDS = 90


class Stalls:
    """Since when each piece of work has made no progress. A cause is shown, and a subject never."""

    def __init__(self) -> None:
        self._since: dict[tuple[str, Hashable], float] = {}
        self._last_seen: dict[tuple[str, Hashable], float] = {}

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
        return sorted({cause for (cause, _), since in self._since.items() if since < before})
