"""Webhook mode. The 200 confirms an update, so it goes out only once the update is on disk."""

import asyncio
import json
import logging
import secrets
import time

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from telegram.error import BadRequest, InvalidToken, TelegramError

from bot.runtime.serving import serving
from bot.store import StoreError
from bot.telegram.api import BAD_TOKEN, backoff
from bot.telegram.incoming.polling import POLL_SECONDS, note_listening
from bot.telegram.incoming.router import UPDATE_KINDS, Router
from tools.errors import SetupError
from tools.redaction import keep_secret

log = logging.getLogger(__name__)
MAX_BYTES = 1_000_000


async def listen(router: Router) -> None:
    settings = router.core.settings
    given = settings.webhook_secret
    keep_secret([secret := given.get_secret_value() if given else secrets.token_urlsafe(32)])

    async def receive(request: Request) -> Response:
        sent = request.headers.get("X-Telegram-Bot-Api-Secret-Token", "")
        if not secrets.compare_digest(sent.encode(), secret.encode()):
            return Response(status_code=403)
        body = bytearray()
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_BYTES:
                return Response(status_code=413)
        try:
            update = dict(json.loads(body))
        except (ValueError, TypeError, RecursionError):
            return Response(status_code=400)
        try:
            await router.receive(update)
        except StoreError as error:
            log.error("Cannot store an update (%s), so Telegram keeps it.", error)
            return Response(status_code=503)
        return Response()

    # Any path, since a proxy in front may rewrite it.
    route = Route("/{path:path}", receive, methods=["POST"])
    async with serving(settings.webhook_listen, "SIGNOFF_WEBHOOK_LISTEN", route):
        await register(router, secret)
        while True:
            await router.core.store.insist(lambda tx: note_listening(tx, time.time()))
            await asyncio.sleep(POLL_SECONDS)


async def register(router: Router, secret: str) -> None:
    url = str(router.core.settings.webhook_url)
    for delay in backoff():
        try:
            await router.bot.set_webhook(url, allowed_updates=UPDATE_KINDS, secret_token=secret)
            return
        except InvalidToken:
            raise SetupError(BAD_TOKEN) from None
        except BadRequest as error:
            fix = "It must be a public https address on port 443, 80, 88 or 8443."
            raise SetupError(f"Telegram refused SIGNOFF_WEBHOOK_URL: {error}. {fix}") from None
        except TelegramError as error:
            log.warning("Cannot reach Telegram: %s", error)
            await asyncio.sleep(delay)
