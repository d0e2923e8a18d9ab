"""When to try a send again: for good in an outage, and a few times if it alone keeps failing."""

from http import HTTPStatus

import httpx
from telegram import Bot
from telegram.error import BadRequest, TelegramError, TimedOut

from bot.telegram import transport
from bot.telegram.api import backoff

CONFIRM_FILE_SECONDS = 120  # Telegram stores a file before it answers
LONGEST_CONFIRM_SECONDS = 160
TRIES_WHILE_REACHABLE = 3
BLOCKED = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN)
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout)


class Unconfirmed(BadRequest):
    """A file that is given up on, though it may have arrived."""


class Retries:
    """The failures of one send."""

    def __init__(self, bot: Bot, is_file: bool) -> None:
        self._bot, self._is_file = bot, is_file
        self._delays, self._own_failures = backoff(), 0
        self.patience: float = CONFIRM_FILE_SECONDS if is_file else transport.REPLY_SECONDS

    async def pause_after(self, error: TelegramError) -> float:
        """Return how long to wait before the next try, or raise BadRequest if there is none."""
        if isinstance(error, TimedOut):  # else a slow answer is never heard, and copies pile up
            self.patience = min(self.patience * 2, LONGEST_CONFIRM_SECONDS)
        is_blocked = isinstance(error, transport.Unanswered) and error.status in BLOCKED
        is_suspect = is_blocked or (self._is_file and may_have_arrived(error))
        if is_suspect and await self._is_reachable():
            self._own_failures += 1
        if self._own_failures >= TRIES_WHILE_REACHABLE:
            raise (BadRequest if is_blocked else Unconfirmed)(error.message)
        return next(self._delays)

    async def _is_reachable(self) -> bool:
        try:
            await self._bot.get_me()
        except TelegramError:
            return False
        return True


def may_have_arrived(error: TelegramError) -> bool:
    if isinstance(error, transport.Unanswered):
        return error.status >= HTTPStatus.INTERNAL_SERVER_ERROR
    if isinstance(error.__cause__, NEVER_SENT):
        return False
    return isinstance(error, TimedOut) or isinstance(error.__cause__, httpx.TransportError)
