"""How long a model's server may take. An SDK counts any byte, even a keep-alive, as an answer."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from bot.providers.base import ModelError
from bot.stalls import waiting

TIMEOUTS_PER_REPLY = 12


@contextlib.asynccontextmanager
async def patience(seconds: float) -> AsyncIterator[Callable[[], None]]:
    """Fail a block that goes `seconds` without calling what it is given, or that never ends."""
    now = asyncio.get_running_loop().time
    end = now() + seconds * TIMEOUTS_PER_REPLY

    def note_progress() -> None:
        if not limit.expired():
            limit.reschedule(min(now() + seconds, end))

    try:
        with waiting(seconds * TIMEOUTS_PER_REPLY):
            async with asyncio.timeout(seconds) as limit:
                yield note_progress
    except TimeoutError:
        if limit.when() == end:  # not an outage, which would be tried again for as long
            raise ModelError(
                "refused", f"the reply ran past {seconds * TIMEOUTS_PER_REPLY:g} s"
            ) from None
        raise ModelError("outage", f"the server sent nothing new for {seconds:g} s") from None
