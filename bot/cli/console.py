"""The terminal. Whatever is printed is text: no markup, no control characters, no secrets."""

from functools import cache
from typing import TYPE_CHECKING

from bot.text import redact, without_controls

if TYPE_CHECKING:
    from rich.console import Console


@cache
def console() -> "Console":
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False)


def say(text: str, style: str = "") -> None:
    console().print(without_controls(redact(text)), style=style, soft_wrap=True)
