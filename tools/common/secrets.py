"""Keeping secrets out of logs, chats and the model's view."""

import json
import re
from collections import deque
from collections.abc import Iterable
from urllib.parse import quote, quote_plus, unquote

MASK = "[secret]"
MIN_SECRET_CHARS = 6  # anything shorter is a placeholder, and would match ordinary words
MIN_LINE_CHARS = 16  # of one line of a secret that has several
JSON_VALUE = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*')
_secrets: set[str] = set()
SECRET_NAME = re.compile(
    r"(?i)(key|token|secret|pass(word|wd|phrase|code)?|_pwd?|(^|_)(pin|pat)|auth(orization)?"
    r"|cookie|credentials?|salt|dsn|webhook(_url)?)(_?\d+)?$"
)
SECRET_WORD = re.compile(r"(?i)secret|password|(^|_)(key|token|pass)_")
ORDINARY_NAME = re.compile(
    r"(?i)(^|_)(city|country|region|zone|tz|lang|language|locale|currency|name|user|username|title"
    r"|host|port|domain|model|mode|level|env|version|format|dir|folder|file|path|bucket|url)$"
)
MAILBOX = re.compile(r"[\w.+%-]+(@|%40)[\w-]+(\.[\w-]+)+")
SWITCHES = {"enabled", "disabled", "required", "optional", "default", "bearer"}
ORDINARY_VALUE = re.compile(
    r"""
    -?\d{1,13}([.,]\d+)?                          # a number, up to the length of a chat's id
    | \d{1,4}([-.:/]\d{1,5}){2,4}                 # a date, a version or an IP address
    | ([\w.+-]+@)?([a-z0-9-]+\.)+[a-z]{2,12}(:\d+)?  # a host or a mail address
    | localhost:\d+
    | (~|\.{1,2})?(/[a-z0-9_.-]+)+/?              # a path
    """,
    re.VERBOSE,
)
URL = re.compile(r"(?i)[a-z][a-z0-9+.:-]*://(?:(?P<login>\S*)@)?[^/?#\s]*(?P<rest>\S*)")
LONGEST_WORD = 14


def keep_secret(values: Iterable[str]) -> None:
    """Mask these values from now on."""
    for value in map(str.strip, values):
        if len(value) >= MIN_SECRET_CHARS and value not in MASK:
            _secrets.update(spellings(value))


def forget_secret(value: str) -> None:
    """Stop masking a value that has long been replaced."""
    _secrets.difference_update(spellings(value))


class RecentSecrets:
    """Masks the latest tokens of one login. A bot that runs for a year is given thousands."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._values: deque[str] = deque()

    def keep(self, *values: str) -> None:
        keep_secret(values)
        for value in filter(None, values):
            if value in self._values:
                self._values.remove(value)
            self._values.append(value)
        while len(self._values) > self._most:
            forget_secret(self._values.popleft())


def spellings(value: str) -> set[str]:
    """List a value as it shows in plain text, a URL, JSON, a `repr` and the lines of a diff."""
    raw = value.encode(errors="replace")
    in_urls = {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    quoted = {json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value)}
    lines = {line.strip() for line in value.splitlines() if len(line.strip()) >= MIN_LINE_CHARS}
    return {value, *in_urls, *(text[1:-1] for text in quoted), *lines}


def redact(text: str) -> str:
    """Mask every known secret. Do this before cutting a text: half a secret isn't recognised."""
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def redact_json(text: str) -> str:
    """Mask the secrets in a JSON text, which stays JSON even if one of them is a number."""
    if "\\" not in text and redact(text) == text:  # only an escape could hide one from this
        return text

    def masked(found: re.Match[str]) -> str:
        value = json.loads(found[0]) if found[0].startswith('"') else found[0]
        hidden = redact(value)
        return found[0] if hidden == value else json.dumps(hidden, ensure_ascii=False)

    return JSON_VALUE.sub(masked, text)


def secrets_in(name: str, value: str) -> list[str]:
    """List what to mask of a variable in `.env`: all of it, parts of an address, or nothing."""
    value = value.strip()
    if SECRET_NAME.search(name) or (SECRET_WORD.search(name) and not ORDINARY_NAME.search(name)):
        return [] if value.lower() in SWITCHES else [value, *credentials_in(value)]
    if URL.fullmatch(value):
        return credentials_in(value)
    pieces = re.findall(r"[^\W_]+", value)
    is_ordinary = ORDINARY_NAME.search(name) or ORDINARY_VALUE.fullmatch(value) or is_words(value)
    if is_ordinary and not any(len(piece) > LONGEST_WORD and is_random(piece) for piece in pieces):
        return credentials_in(value)
    return [value, *credentials_in(value)]


def credentials_in(value: str) -> list[str]:
    """List the password and the keys in an address, and the token after a word such as Bearer."""
    found = re.findall(r"(?i)^(?:bearer|basic|token) +(\S+)$", value)
    for url in URL.finditer(value):
        user, _, password = (url["login"] or "").partition(":")
        found.append(password)
        pairs = re.findall(r"([\w-]+)=([^&;#]+)", url["rest"])
        found += [text for key, text in pairs if SECRET_NAME.search(key)]
        parts = [user, *re.split(r"[/?#&;=]", url["rest"])]
        # A calendar's address often holds its owner's mail address, which is no key.
        found += [each for each in parts if is_random(each) and not MAILBOX.fullmatch(each)]
    return [form for text in found if text for form in (text, unquote(text))]


def is_words(value: str) -> bool:
    """Say whether this is one word, or a name such as Rio de Janeiro or Europe/Berlin."""
    words = re.split(r"[ ,./'_-]+", value.rstrip("."))
    return all(map(is_word, words)) and (len(words) == 1 or words[0].istitle())


def is_word(text: str) -> bool:
    has_ordinary_case = text.istitle() or text in (text.lower(), text.upper())
    return text.isalpha() and has_ordinary_case and len(text) <= LONGEST_WORD


def is_random(text: str) -> bool:
    """Say whether a part of a value looks like a key, and not like words, a version or a date."""
    pieces = re.findall(r"[^\W_]+", text)
    return any(len(piece) >= 8 and not is_word(piece) for piece in pieces)
