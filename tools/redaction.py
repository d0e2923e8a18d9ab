"""Keeping secrets out of logs, chats and the model's view."""

from collections.abc import Iterable
from urllib.parse import quote

MIN_SECRET_CHARS = 6  # anything shorter is a placeholder, and would match ordinary words
_secrets: set[str] = set()


def keep_secret(values: Iterable[str]) -> None:
    for value in values:
        if len(value) >= MIN_SECRET_CHARS:
            _secrets.update({value, quote(value, safe="")})


def redact(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "[secret]")
    return text
