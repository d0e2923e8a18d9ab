"""Making text safe to show: nothing hidden, nothing unbounded."""

import re
import unicodedata

from tools.redaction import redact

MOST_LINKS = 50
# Printable as far as Unicode's categories go, yet drawn as nothing.
BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


def visible(text: str, keep: str = "") -> str:
    """Spell out characters that show nothing or turn the text around, as ⟨U+202E⟩."""
    return "".join(
        char
        if char in keep or (char.isprintable() and char != "⟨" and not BLANKS.match(char))
        else f"⟨U+{ord(char):04X}⟩"
        for char in text
    )


def without_controls(text: str) -> str:
    """Spell out control characters, which a terminal would take as commands."""
    return "".join(visible(c, "\n\t") if unicodedata.category(c) == "Cc" else c for c in text)


def well_formed(text: str) -> str:
    """Replace the half characters and NULs that no database or API takes."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")


def shorten(text: str, limit: int) -> str:
    """Cut a text to the limit, but never through a secret."""
    text = redact(text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def cap(text: str, limit: int) -> str:
    """Shorten for a model, saying how much is missing."""
    text = redact(text)
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[cut: the first {limit} of {len(text)} characters are shown]"


def typed_links(text: str) -> list[str]:
    """Find the web addresses, each also without punctuation that may end its sentence."""
    found = re.findall(r"https?://[^\s<>]+", text)[:MOST_LINKS]
    return sorted({form for link in found for form in (link, link.rstrip(".,;:!?)]}\"'»"))})
