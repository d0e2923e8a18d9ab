"""The other ways in which a person or a tool might read a text."""

import unicodedata
from typing import Any

from bot.text import BLANKS


def cleaned(text: str, gap: str = "") -> str:
    """Put `gap` for each character that shows nothing, and drop the outer spaces."""
    if text.isascii() and text.isprintable():
        return text.strip()
    text = BLANKS.sub(gap, unicodedata.normalize("NFKC", text))
    shown = "".join(char if char.isprintable() else gap for char in text)
    # Again, since a hidden character may have kept an accent from its letter.
    return unicodedata.normalize("NFKC", shown).strip()


def fold(value: Any) -> Any:
    """Reduce a text to what all its spellings share. Other values stay as they are."""
    return cleaned(value).casefold() if isinstance(value, str) else value


def readings(text: str) -> set[str]:
    """Return the text with its hidden characters and line breaks dropped, or read as spaces."""
    words = filter(None, map(cleaned, text.split()))
    return {cleaned(text), " ".join(words), " ".join(cleaned(text, " ").split())}


def lines_of(text: str) -> set[str]:
    return set(filter(None, map(cleaned, text.splitlines())))
