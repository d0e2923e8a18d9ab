"""HTTP to Telegram: each request ends in time, and a proxy's page is not taken for Telegram's."""

import asyncio
import contextlib
import json
from http import HTTPStatus
from typing import Any

from telegram.error import BadRequest, NetworkError, TimedOut
from telegram.request import HTTPXRequest, RequestData

REPLY_SECONDS = 20
WHOLE_REQUEST_SECONDS = 180  # the library's limits are for each read, so a trickle passes them
WHOLE_TRANSFER_SECONDS = 900  # with a file


class Unanswered(NetworkError):
    """Something on the way answered in Telegram's place, or Telegram itself lost track."""

    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status} in place of Telegram's answer. Is a proxy in the way?")
        self.status = status


class Transport(HTTPXRequest):
    def __init__(self) -> None:
        # The wait for a free connection counts towards the whole request's limit.
        super().__init__(read_timeout=REPLY_SECONDS, write_timeout=REPLY_SECONDS, pool_timeout=None)

    async def do_request(
        self, url: str, method: str, request_data: RequestData | None = None, *more: Any, **own: Any
    ) -> tuple[int, bytes]:
        is_download = method == "GET"
        has_file = is_download or bool(request_data and request_data.contains_files)
        try:
            async with asyncio.timeout(
                WHOLE_TRANSFER_SECONDS if has_file else WHOLE_REQUEST_SECONDS
            ):
                status, body = await super().do_request(url, method, request_data, *more, **own)
        except TimeoutError:
            raise TimedOut from None
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:  # whoever says so, it never passes
            raise BadRequest("Request entity too large")
        if status == HTTPStatus.OK and (is_download or b'"result"' in body):
            return status, body
        # A 404 means a malformed token only until the token has once been accepted.
        is_misrouted = status == HTTPStatus.NOT_FOUND and not url.endswith("/getMe")
        if is_misrouted or status == HTTPStatus.GATEWAY_TIMEOUT or not is_refusal(body):
            raise Unanswered(status)
        return status, body


def is_refusal(body: bytes) -> bool:
    """Say whether this is an error in the Bot API's own form."""
    with contextlib.suppress(ValueError, RecursionError):
        return isinstance(answer := json.loads(body), dict) and answer.get("ok") is False
    return False
