"""Recognising a client library's time-out by its class's name, so that none need be imported."""

import re
from collections.abc import Iterator

from tools import OutcomeUnknown, ToolError

TIMED_OUT = re.compile(r"(?i)timed?out|DeadlineExceeded")
# By package and class. urllib3 also uses its class for a connection that was refused.
BEFORE_SENDING = {
    *(
        (package, name)
        for package in ("httpx", "httpx2", "httpcore", "httpcore2")
        for name in ("ConnectTimeout", "PoolTimeout")
    ),
    ("requests", "ConnectTimeout"),
    ("urllib3", "ConnectTimeoutError"),
}


def may_have_acted(error: BaseException) -> bool:
    """Say whether an error is, wraps or follows a time-out after which a request may be out."""
    seen: set[int] = set()
    waiting = [(error, False)]
    while waiting:
        error, is_connecting = waiting.pop()
        if id(error) in seen:
            continue
        seen.add(id(error))
        kinds = {(k.__module__.partition(".")[0], k.__name__) for k in type(error).__mro__}
        if kinds & BEFORE_SENDING:
            is_connecting = True
        elif is_connecting and type(error) is TimeoutError:
            pass  # the socket's own error, under the library's
        elif isinstance(error, OutcomeUnknown) or any(TIMED_OUT.search(name) for _, name in kinds):
            return True
        waiting += [(inner, is_connecting) for inner in errors_behind(error)]
    return False


def errors_behind(error: BaseException) -> Iterator[BaseException]:
    """Yield what an error wraps. `raise ToolError(…) from None` is the tool's own last word."""
    if isinstance(error, ToolError) and error.__suppress_context__ and not error.__cause__:
        return
    grouped = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for inner in (error.__cause__, error.__context__, *error.args, *grouped):
        if isinstance(inner, BaseException):
            yield inner
