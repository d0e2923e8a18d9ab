"""Errors whose text is written for the one who reads it."""

import difflib
from collections.abc import Iterable


class ToolError(Exception):
    """A call cannot be done. The text goes to the model, so say what to do instead."""


class SetupError(Exception):
    """Something that the admin must mend. The text names the cause and the fix."""


def did_you_mean(word: object, known: Iterable[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(str(word).lower()[:100], by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""
