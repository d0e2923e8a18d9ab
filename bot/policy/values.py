"""Single values in the policy file, read as people write them."""

import re
from datetime import datetime
from functools import cache
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
DURATION = r"(\d{1,8}(?:\.\d+)?) ?([smhd])"
MAX_DAYS = 3650
MAX_AGENT_NAME = 24


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def lower_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return {} if value is None else value
    lowered = {lower(key): item for key, item in value.items()}
    if len(lowered) < len(value):
        raise ValueError("two keys here differ only in letter case. Keep one")
    return lowered


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


def one_or_more(value: Any) -> Any:
    if isinstance(value, str) and "," in value:
        raise ValueError("put a list in brackets, such as [a, b]")
    return listed(value)


def seconds(value: Any) -> float:
    found = re.fullmatch(DURATION, str(lower(value)))
    if not found:
        raise ValueError("write a number and a unit (s, m, h or d), such as 30m")
    total = float(found[1]) * UNITS[found[2]]
    if not 0 < total <= MAX_DAYS * UNITS["d"]:
        raise ValueError(f"must be more than 0 and at most {MAX_DAYS}d")
    return total


def unquoted(value: Any) -> Any:
    is_number = isinstance(value, str) and re.fullmatch(r"\s*-?[0-9]{1,18}\s*", value)
    return int(value) if is_number else value


def user_id(value: Any) -> Any:
    if type(value := unquoted(value)) is not int or not 0 < value < 2**63:
        raise ValueError("write a Telegram user's number. The bot tells a stranger theirs")
    return value


def group_id(value: Any) -> Any:
    if type(value := unquoted(value)) is not int or not -(2**63) < value < 0:
        raise ValueError("write a group's id, which is a negative number")
    return value


def folder_name(value: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,39}", value):
        raise ValueError("name a folder with at most 40 letters, digits and dashes, such as family")
    return value


def agent_name(value: str) -> str:
    """Check a name. With `__` in it or `_` last, one agent could name another's tools."""
    if len(value) > MAX_AGENT_NAME or not re.fullmatch(r"[a-z][a-z0-9]*([_-][a-z0-9]+)*", value):
        raise ValueError(
            f"name an agent with at most {MAX_AGENT_NAME} Latin letters and digits, a letter "
            "first, and single - or _ between words, such as ci or code-review"
        )
    return value


@cache
def whole_match(pattern: str) -> SchemaValidator:
    """Compile a pattern for a whole value with pydantic's engine, which runs in linear time."""
    try:
        SchemaValidator(core_schema.str_schema(pattern=pattern))  # alone, so `a)|(b` can't escape
        return SchemaValidator(core_schema.str_schema(pattern=rf"\A(?:{pattern})\z"))
    except SchemaError as error:
        cause = str(error).splitlines()[-1].strip().removeprefix("error: ")
        raise ValueError(f"not a usable regular expression: {cause}") from None


def regular_expression(pattern: str) -> str:
    whole_match(pattern)
    return pattern


def host_name(value: str) -> str:
    if not re.fullmatch(r"(\*\.)?[\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*", value):
        raise ValueError("write a host alone, such as example.com or *.example.com")
    return value


def scalar(value: Any) -> Any:
    if not isinstance(value, bool | int | float | str):
        raise ValueError("write one text, number, true or false")
    return value


def command_prefix(value: str) -> str:
    if not re.fullmatch(r"[^\n;&|<>()$`*?\\]+", value) or not value.strip():
        raise ValueError("write a command's leading words alone, such as git status")
    return value


def moment(value: Any) -> datetime:
    try:
        when = value if isinstance(value, datetime) else datetime.fromisoformat(value.strip())
    except (ValueError, AttributeError):
        raise ValueError("write a date and a time, such as 2027-01-04T10:00") from None
    if when.year in (datetime.min.year, datetime.max.year):  # another zone could overflow it
        raise ValueError("write a year nearer to ours")
    return when


def roles_or_counts(value: Any) -> Any:
    """Read `approvers` as a list of roles, or as a number of people for each role."""
    if not value:
        raise ValueError("name at least one role")
    if not isinstance(value, dict):
        roles = [lower(role) for role in one_or_more(value)]
        if not all(isinstance(role, str) for role in roles):
            raise ValueError("write roles as [finance, admin], or as {finance: 1, admin: 1}")
        return roles
    counts = {role: unquoted(count) for role, count in lower_keys(value).items()}
    if not all(type(count) is int and count >= 1 for count in counts.values()):
        raise ValueError("give each role a number from 1, such as {finance: 1, admin: 1}")
    return counts
