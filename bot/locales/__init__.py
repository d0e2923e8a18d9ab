"""Every sentence that a chat user reads. A language is one TOML file in this folder."""

import gettext
import time
import tomllib
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

FILES = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}
FALLBACK = "en"
HALF_A_YEAR = 182 * 86400


class Words:
    def __init__(self, language: str) -> None:
        table = tomllib.loads(FILES[language].read_text(encoding="utf-8"))
        self._form = gettext.c2py(table.pop("plural"))
        self.sentences: dict[str, Any] = {
            f"{section}.{key}": text for section in table for key, text in table[section].items()
        }

    def __call__(self, key: str, /, **values: Any) -> str:
        """Fill in a sentence, choosing among its plural forms by `count`."""
        text = self.sentences[key]
        if isinstance(text, list):
            text = text[self._form(values["count"])]
        return str(text).format(**values)

    def duration(self, seconds: float) -> str:
        for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
            if seconds % size == 0:
                return self(f"time.{unit}", count=int(seconds // size))
        return self("time.seconds", count=round(seconds))

    def number(self, value: int) -> str:
        return f"{value:,}".replace(",", self("time.thousands"))

    def moment(self, when: float, zone: ZoneInfo) -> str:
        is_far = abs(when - time.time()) > HALF_A_YEAR
        pattern = self("time.format_with_year" if is_far else "time.format")
        return datetime.fromtimestamp(when, zone).strftime(pattern)


@cache
def _load(language: str) -> Words:
    return Words(language)


def words_for(language: str) -> Words:
    """Return the language for a tag such as `ru` or `pt-BR`, or else English."""
    tag = language.lower()
    return _load(next((name for name in (tag, tag.split("-")[0]) if name in FILES), FALLBACK))
