"""`--where`: picking calls by the value of an argument."""

import json
import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self

import typer

FORM = re.compile(r"\s*([^<>=!~\s][^<>=!~]*?)\s*(>=|<=|!=|==?|>|<|~)\s*(?![<>=~\s])(.*?)\s*", re.S)
NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,4})?")
ORDERS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def number_in(text: str) -> Decimal | None:
    return Decimal(text) if NUMBER.fullmatch(text.strip()) else None


def texts_at(value: Any, path: list[str]) -> Iterator[str]:
    """Yield as text each value at a dotted path, through lists, with keys in any letter case."""
    if isinstance(value, list):
        for item in value:
            yield from texts_at(item, path)
    elif not path:
        yield value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key.lower() == path[0].lower():
                yield from texts_at(item, path[1:])


@dataclass(frozen=True)
class Where:
    name: str
    sign: str
    wanted: str

    @classmethod
    def parse(cls, typed: str) -> Self:
        if not (found := FORM.fullmatch(typed)):
            raise typer.BadParameter(
                "--where takes an argument, one of = != ~ > >= < <=, and a value. "
                "Put it in quotes for the shell: --where 'amount>500'"
            )
        name, sign, wanted = found.groups()
        if len(wanted) > 1 and wanted[0] == wanted[-1] and wanted[0] in "'\"":
            wanted = wanted[1:-1]
        if sign in ORDERS and number_in(wanted) is None:
            raise typer.BadParameter(f"--where needs a number after {sign}, such as 1500.50.")
        return cls(name, sign, wanted)

    def values(self, arguments: Any) -> list[str]:
        return list(texts_at(arguments, self.name.split(".")))

    def holds_for(self, value: str) -> bool:
        """Compare one value. Digits in text count as a number, since decimals are stored so."""
        number, wanted = number_in(value), number_in(self.wanted)
        if self.sign == "~":
            return self.wanted.casefold() in value.casefold()
        if number is None or wanted is None:
            is_equal = value.casefold() == self.wanted.casefold()
        elif self.sign in ORDERS:
            return bool(ORDERS[self.sign](number, wanted))
        else:
            is_equal = number == wanted
        return self.sign not in ORDERS and is_equal != (self.sign == "!=")
