"""Whether a rule's conditions hold for a call's validated arguments."""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterator
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any

import httpx

from bot.policy.schema import Condition, Rule
from bot.policy.values import whole_match
from tools.base import Json

Answer = bool | None  # None: the value is missing or of the wrong type, so there is no telling
MAILBOX = re.compile(r"[\w.+'-]+@([\w.-]+)")


def rule_matches(rule: Rule, arguments: Json) -> bool:
    """What can't be told counts against the call: it never allows, and always asks or denies."""
    for path, condition in rule.when.items():
        values = list(values_at(arguments, path.split(".")))
        answers = [holds(condition, value) for value in values]
        if rule.action == "allow":
            if not answers or not all(answers):
                return False
        elif all(answer is False for answer in answers) and not (
            rule.action == "deny" and any(resembles(condition, value) for value in values)
        ):
            return False
    return True


def values_at(value: Any, path: list[str]) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from values_at(item, path)
    elif not path:
        yield value
    else:
        fields = value.items() if isinstance(value, dict) else ()
        for field in [item for key, item in fields if key.lower() == path[0].lower()] or [None]:
            yield from values_at(field, path[1:])


def holds(condition: Condition, value: Any) -> Answer:
    answers = [
        OPERATORS[name](value, getattr(condition, name)) for name in condition.model_fields_set
    ]
    return False if False in answers else None if None in answers else True


def resembles(condition: Condition, value: Any) -> bool:
    """So that ' Mallory' doesn't slip past a denial of 'mallory'."""
    if not isinstance(value, str):
        return False
    loose = {
        name: [fold(item) for item in wanted] if isinstance(wanted, list) else fold(wanted)
        for name in ("equals", "in_", "glob", "path_under")
        if (wanted := getattr(condition, name)) is not None
    }
    exact = condition.model_fields_set - loose.keys()
    return (
        bool(loose)
        and all(OPERATORS[name](fold(value), wanted) is not False for name, wanted in loose.items())
        and all(OPERATORS[name](value, getattr(condition, name)) is not False for name in exact)
    )


def fold(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    shown = filter(str.isprintable, unicodedata.normalize("NFKC", value))
    return "".join(shown).strip().casefold()


def as_number(value: Any) -> Decimal | None:
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = Decimal(str(value))
    return number if number.is_finite() else None


def equals(value: Any, wanted: Any) -> Answer:
    if (number := as_number(value)) is not None and (other := as_number(wanted)) is not None:
        return number == other
    if type(value) is not type(wanted):
        return None
    if isinstance(value, str) and value != wanted:
        # Accents and spaces that look the same can be stored in several ways.
        forms = {unicodedata.normalize("NFKC", text) for text in (value, wanted)}
        return None if len(forms) == 1 else False
    return bool(value == wanted)


def is_in(value: Any, wanted: list[Any]) -> Answer:
    answers = [equals(value, item) for item in wanted]
    alike = [a for a, item in zip(answers, wanted, strict=True) if type(item) is type(value)]
    if True in answers:
        return True
    return None if value is None or None in alike or set(answers) == {None} else False


def not_in(value: Any, wanted: list[Any]) -> Answer:
    answer = is_in(value, wanted)
    if answer is None or (not answer and is_in(fold(value), list(map(fold, wanted)))):
        return None  # so that ' Mallory' isn't allowed as someone other than 'mallory'
    return not answer


def path_under(value: str, folders: list[str]) -> Answer:
    def parts(path: str) -> list[str]:
        return [part for part in posixpath.normpath(path).split("/") if part not in ("", ".")]

    if "\\" in value or "\0" in value or value.startswith("~") or ".." in parts(value):
        return None
    # A relative path may or may not lie under an absolute folder, and the other way round.
    comparable = [folder for folder in folders if folder.startswith("/") == value.startswith("/")]
    if any(parts(value)[: len(parts(folder))] == parts(folder) for folder in comparable):
        return True
    return False if len(comparable) == len(folders) else None


def host_of(value: str) -> str | None:
    """Of a URL, a mail address or a bare host. Nothing that two parsers could read differently."""
    if not value.isprintable() or re.search(r"[\s\\]", value):
        return None
    if mailbox := MAILBOX.fullmatch(value):
        value = mailbox[1]
    if "://" not in value and not re.fullmatch(r"[\w.-]+", value):
        return None
    try:
        url = httpx.URL(value if "://" in value else f"https://{value}")
    except (httpx.InvalidURL, ValueError):
        return None
    host = url.raw_host.decode().rstrip(".")
    return host if host and not url.userinfo and "%" not in host else None


def host_in(value: str, hosts: list[str]) -> Answer:
    if not (host := host_of(value)):
        return None
    for wanted in hosts:
        name = host_of(wanted.removeprefix("*.")) or wanted.lower()
        if host.endswith(f".{name}") if wanted.startswith("*.") else host == name:
            return True
    return False


def on_text(test: Callable[[str, Any], Answer]) -> Callable[[Any, Any], Answer]:
    return lambda value, wanted: test(value, wanted) if isinstance(value, str) else None


def on_number(test: Callable[[Decimal, Decimal], bool]) -> Callable[[Any, Any], Answer]:
    return lambda value, wanted: None if (n := as_number(value)) is None else test(n, wanted)


OPERATORS: dict[str, Callable[[Any, Any], Answer]] = {
    "equals": equals,
    "in_": is_in,
    "not_in": not_in,
    "glob": on_text(fnmatchcase),
    "regex": on_text(lambda value, pattern: whole_match(pattern).isinstance_python(value)),
    "min": on_number(lambda value, least: value >= least),
    "max": on_number(lambda value, most: value <= most),
    "path_under": on_text(path_under),
    "host_in": on_text(host_in),
}
