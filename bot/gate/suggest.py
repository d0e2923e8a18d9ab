"""Narrow allow rules that would have spared cards which were always approved."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from bot.gate.replay import Replayed
from bot.policy import Policy
from bot.policy.conditions import host_of
from bot.policy.lookup import as_number, values_at
from bot.policy.matching import rule_matches
from bot.policy.schema import Rule
from tools.base import Json

MOST_CHOICES = 3
LONGEST_CHOICE = 200


@dataclass(frozen=True)
class Suggestion:
    tool: str
    cards: int
    rule: Json
    unconstrained: list[str]  # arguments that the rule lets be anything


def suggest(policy: Policy, history: list[Replayed], least: int) -> Iterator[Suggestion]:
    """Propose a rule for each group of calls that act on a like first argument."""
    groups: dict[tuple[str, str], list[Replayed]] = defaultdict(list)
    for past in filter(could_be_spared, history):
        name, value = next(iter(past.arguments.items()), ("", None))
        target = as_number(value) is not None or condition_for(name, [value])
        groups[past.tool.name, json.dumps(target, default=str)].append(past)
    refused = [p for p in history if p.call.state == "rejected" or p.call.ending == "edited"]
    for (tool, _), calls in groups.items():
        names = list(dict.fromkeys(name for past in calls for name in past.arguments))
        when = {
            name: condition
            for name in names
            if (condition := condition_for(name, [past.arguments.get(name) for past in calls]))
        }
        roles = [policy.roles_of(past.call.requester) for past in calls]
        shared = sorted(frozenset.intersection(*roles) or frozenset.union(*roles))
        rule = {"when": when, "roles": shared, "action": "allow"}
        if names and names[0] not in when:
            continue
        parsed = Rule.model_validate(rule)
        spared = sum(rule_matches(parsed, past.arguments) for past in calls)
        overrules = any(p.tool.name == tool and rule_matches(parsed, p.arguments) for p in refused)
        if spared >= least and not overrules:
            yield Suggestion(tool, spared, rule, [name for name in names if name not in when])


def could_be_spared(past: Replayed) -> bool:
    """Say whether an allow rule could spare this card. None lifts exposure or a quorum."""
    call, now = past.call, past.verdict
    was_approved = bool(call.votes and call.started_at) and not call.editors
    asks = now.action == "ask" and now.why in ("entry", "irreversible", "default")
    return was_approved and asks and now.quorum == 1 and not call.exposure


def condition_for(name: str, given: list[Any]) -> Json | None:
    values = list(values_at(given, []))
    if values and all(as_number(value) is not None for value in values):
        numbers = [float(value) if isinstance(value, Decimal) else value for value in values]
        return {"min": min(numbers), "max": max(numbers)}
    if not values or not all(isinstance(value, str | bool) for value in values):
        return None
    operator, texts = "in", [str(value) for value in values]
    if all("://" in text and host_of(text) for text in texts):
        operator, values = "host_in", list(map(host_of, texts))
    elif name == "path" and all(posixpath.dirname(text).strip("/") for text in texts):
        operator, values = "path_under", list(map(posixpath.dirname, texts))
    choices = sorted(set(values), key=str)
    is_few = len(choices) <= MOST_CHOICES and max(map(len, texts)) <= LONGEST_CHOICE
    # What an admin can't see in a rule, they can't agree to.
    return {operator: choices} if is_few and all(map(str.isprintable, texts)) else None
