"""Emphasis in scripts such as Chinese, where Markdown's rules miss the spaces between words."""

import re
import unicodedata
from collections.abc import Callable

from markdown_it.rules_inline import StateInline

Rule = Callable[[StateInline, bool], bool]
NARROW_AND_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff]")  # Thai to Burmese, and Khmer


def is_unspaced(char: str) -> bool:
    """Say whether this is a letter or a sign that needs no space before the next word."""
    is_wide = bool(char) and unicodedata.east_asian_width(char) in ("W", "F", "H")
    return is_wide or bool(NARROW_AND_UNSPACED.match(char))


def also_without_spaces(rule: Rule) -> Rule:
    """Let the rule's marks open and close between punctuation and a word: **天晴。**明天."""

    def widened(state: StateInline, silent: bool) -> bool:
        start, known = state.pos, len(state.delimiters)
        if not rule(state, silent):
            return False
        marks = state.src[start : state.pos]
        before, after = state.src[start - 1 : start], state.src[state.pos : state.pos + 1]
        may_multiply = marks == "*" and (before.isascii() or after.isascii())  # 单价*(1+税率)*数量
        if (is_unspaced(before) or is_unspaced(after)) and marks[0] != "_" and not may_multiply:
            for delimiter in state.delimiters[known:]:
                delimiter.open, delimiter.close = bool(after.strip()), bool(before.strip())
        return True

    return widened
