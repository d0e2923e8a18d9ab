"""When to try a send again: for good in an outage, and a few times if it alone keeps failing."""

import time
from http import HTTPStatus

import httpx
from telegram import Bot
from telegram.error import BadRequest, TelegramError, TimedOut

from bot.telegram import transport
from bot.telegram.api import backoff

CONFIRM_FILE_SECONDS = 120  # Telegram stores a file before it answers
LONGEST_CONFIRM_SECONDS = 160
TRIES_WHILE_REACHABLE = 3
LEAST_TRYING_SECONDS = 120  # for text, so that a few quick failures lose nothing
BLOCKED = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN)
TURNED_AWAY = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE)
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


class Unconfirmed(BadRequest):
    """A send that is given up on, though it may have arrived."""


class Retries:
    """The failures of one send."""

    def __init__(self, bot: Bot, is_file: bool) -> None:
        self._bot, self._is_file = bot, is_file
        self._delays, self._own_failures = backoff(), 0
        self._first_own_failure_at = 0.0
        self.patience: float = CONFIRM_FILE_SECONDS if is_file else transport.REPLY_SECONDS

    async def pause_after(self, error: TelegramError) -> float:
        """Return how long to wait before the next try, or raise BadRequest if there is none."""
        if isinstance(error, TimedOut):  # else a slow answer is never heard, and copies pile up
            self.patience = min(self.patience * 2, LONGEST_CONFIRM_SECONDS)
        is_blocked = isinstance(error, transport.Unanswered) and error.status in BLOCKED
        if (is_blocked or self._is_in_doubt(error)) and await self._is_reachable():
            self._count_own_failure(error, is_blocked)
        return next(self._delays)

    def _is_in_doubt(self, error: TelegramError) -> bool:
        """Say whether another try may make a copy. Text sits out a server that says it is down."""
        is_turned_away = isinstance(error, transport.Unanswered) and error.status in TURNED_AWAY
        return may_have_arrived(error) and (self._is_file or not is_turned_away)

    def _count_own_failure(self, error: TelegramError, is_blocked: bool) -> None:
        if not self._own_failures:
            self._first_own_failure_at = time.monotonic()
        self._own_failures += 1
        if self._own_failures < TRIES_WHILE_REACHABLE:
            return
        if is_blocked:
            raise BadRequest(error.message)
        if self._is_file or time.monotonic() - self._first_own_failure_at >= LEAST_TRYING_SECONDS:
            raise Unconfirmed(error.message)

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
