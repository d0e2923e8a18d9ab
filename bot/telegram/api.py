"""The connection to Telegram's Bot API."""

import asyncio
import contextlib
import logging
import warnings
from collections.abc import AsyncIterator, Iterator
from datetime import timedelta

from telegram import Bot, LinkPreviewOptions
from telegram.error import InvalidToken, RetryAfter, TelegramError
from telegram.request import HTTPXRequest
from telegram.warnings import PTBUserWarning

from bot.settings import Settings
from tools.errors import SetupError
from tools.redaction import redact

log = logging.getLogger(__name__)
# Telegram would otherwise fetch the first link, with whatever a model had put into it.
NO_PREVIEW = LinkPreviewOptions(is_disabled=True)
BAD_TOKEN = "Telegram refused TELEGRAM_BOT_TOKEN. Get the token from @BotFather and put it in .env."
LONGEST_BACKOFF = 30

warnings.filterwarnings("ignore", "Please use 'Bot.getUpdates'|.*`retry_after`", PTBUserWarning)


def backoff() -> Iterator[float]:
    delay = 0.5
    while True:
        yield delay
        delay = min(delay * 2, LONGEST_BACKOFF)


def seconds_to_wait(error: RetryAfter) -> float:
    wait = error.retry_after
    return wait.total_seconds() if isinstance(wait, timedelta) else wait


@contextlib.asynccontextmanager
async def connect(settings: Settings, *, patient: bool = False) -> AsyncIterator[Bot]:
    """A bot whose token has been checked. If `patient`, an outage is waited out."""
    if not settings.telegram_bot_token:
        raise SetupError("TELEGRAM_BOT_TOKEN is not set. Run `signoff init`, or put it in .env.")
    request = HTTPXRequest(read_timeout=20, write_timeout=20, pool_timeout=None)
    bot = Bot(
        settings.telegram_bot_token.get_secret_value(),
        base_url=f"{settings.telegram_api_url}/bot",
        base_file_url=f"{settings.telegram_api_url}/file/bot",
        request=request,
        get_updates_request=request,
    )
    try:
        for delay in backoff():
            try:
                await bot.initialize()
                break
            except InvalidToken:
                raise SetupError(BAD_TOKEN) from None
            except TelegramError as error:
                problem = (
                    f"Cannot reach Telegram ({error}). Check the network and TELEGRAM_API_URL."
                )
                if not patient:
                    raise SetupError(redact(problem)) from None
                log.warning(problem)
                await asyncio.sleep(delay)
        yield bot
    finally:
        await request.shutdown()
