"""Reading a text as a person would see it, without losing how it is really spelt."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from bot.text import BLANKS

HIDDEN = "\0"
UNUSUAL = re.compile(r"[^\t\n\r -~]")
STAND_INS = {"\u3002": ".", "\uff61": ".", "\u2010": "-", "\u2011": "-"}  # beyond NFKC's


@lru_cache(maxsize=4096)
def plain_form(char: str) -> str:
    if unicodedata.category(char) in ("Cc", "Cf", "Mn", "Me") or BLANKS.match(char):
        return HIDDEN
    normal = STAND_INS.get(char) or unicodedata.normalize("NFKC", char)
    return normal if len(normal) == 1 else char


class Reading:
    """`plain` is the text without its invisible characters, and with look-alikes made ordinary."""

    def __init__(self, text: str) -> None:
        self._text = text
        plain = text.translate({ord(c): plain_form(c) for c in set(text) if UNUSUAL.match(c)})
        self._places: Sequence[int] = range(len(text))
        if HIDDEN in plain:
            self._places = [place for place, char in enumerate(plain) if char != HIDDEN]
        self.plain = plain.replace(HIDDEN, "")

    def spelling(self, start: int, end: int) -> str:
        """Return a part of `plain` as it was written, with the invisible characters beside it."""
        first = self._places[start - 1] + 1 if start else 0
        last = self._places[end] if end < len(self._places) else len(self._text)
        return self._text[first:last]
