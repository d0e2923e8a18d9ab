"""Letting people's turns go first, between the steps of a long job."""

import asyncio

from bot.store import Store

PAUSE_SECONDS = 0.03
MOST_PAUSES = 5  # after one step, so that the job goes on however busy the chats are


class RightOfWay:
    """The store's queue is fair, so each of a turn's transactions would wait for a step of ours."""

    def __init__(self, store: Store) -> None:
        self._store, self._seen = store, store.uses

    async def give(self) -> None:
        """After a step, pause for as long as anything else is using the store."""
        self._seen += 1  # the step itself
        for _ in range(MOST_PAUSES):
            if self._store.uses <= self._seen:
                break
            self._seen = self._store.uses
            await asyncio.sleep(PAUSE_SECONDS)
        self._seen = self._store.uses
