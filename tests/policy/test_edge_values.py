"""Each operator at its edges: a value surely fits, surely doesn't, or can't be told."""

from decimal import Decimal
from functools import cache

import pytest

from bot.policy import Situation, decide, parse_policy
from tests.gate.rig import ROLES, pay

parsed = cache(parse_policy)
# The cause under an allow, an ask and a deny rule.
FITS, OTHER = ("rule",) * 3, ("default",) * 3
UNCLEAR = ("default", "possible", "possible")


def matches(when, arguments):
    def by(action):
        policy = parsed(f"{ROLES}tools: {{pay: {{rules: [{{when: {when}, action: {action}}}]}}}}")
        return decide(policy, pay, arguments, Situation(frozenset(["admin"]))).why

    return by("allow"), by("ask"), by("deny")


EDGES = {
    "equals: bob": {
        FITS: ["bob", ["bob", ["bob"]]],
        OTHER: ["eve", []],
        UNCLEAR: [1, None, "ｂob", ["bob", "eve"], " Bob", "b\u200bob", "Ｂob"],
    },
    "equals: 0.1": {FITS: [0.1, Decimal("0.10")], OTHER: [1], UNCLEAR: ["0.1", True]},
    "equals: false": {FITS: [False], OTHER: [True], UNCLEAR: [0]},
    "in: [Bob, 7]": {FITS: ["Bob", 7.0], OTHER: ["eve", 8], UNCLEAR: ["Ｂob", {}, "bob"]},
    "not_in: [Bob]": {FITS: ["eve"], OTHER: ["Bob"], UNCLEAR: ["bob", " Bob", 1, None]},
    "min: 1, max: 3": {FITS: [1, 3], OTHER: [0.9, 3.1], UNCLEAR: ["2", True, float("nan")]},
    "glob: 'A*'": {FITS: ["Ab"], OTHER: ["b"], UNCLEAR: [1, "ab"]},
    "glob: 'a*', regex: '.b'": {FITS: ["ab"], OTHER: ["ac", "bb", "Ac", "AB"], UNCLEAR: ["Ab"]},
    "equals: a, max: 3": {OTHER: ["b", 4], UNCLEAR: ["a", 2, "A"]},
    "path_under: [a/b]": {
        FITS: ["a/b", "./a//b/c", "c/../a/b"],
        OTHER: ["a", "a/bc", "a/b/.."],
        UNCLEAR: ["../a", "/a/b", "c\\d", "c\0", "~c", 1, "A/b"],
    },
    "path_under: [/a, .]": {FITS: ["/a/b", "b"], UNCLEAR: ["/b"]},
    "path_under: [/]": {FITS: ["/a"], UNCLEAR: ["a"]},
    "host_in: [A.test, '*.B.test', пример.рф]": {
        FITS: ["a.test.", "Bob@a.test", "http://x.b.test:8/", "пример.рф"],
        OTHER: ["b.test", "xb.test", "x.a.test", "https://a.testx"],
        UNCLEAR: [
            *("a.test/x", "https://u@a.test", "https://a%2etest", "https://", "https://a.test:x"),
            *("https://a.test/ x", "https://a.test/\\", "https://a.test/\u200b", 1),
        ],
    },
}


@pytest.mark.parametrize("condition", EDGES, ids=range(len(EDGES)))
def test_an_operator_at_its_edges(condition):
    for expected, values in EDGES[condition].items():
        for value in values:
            assert matches(f"{{to: {{{condition}}}}}", {"to": value}) == expected, value


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"a": [{"B": {"c": 1}}], "d": 1}, FITS),
        ({"a": {"B": {"c": 1}}, "d": 2}, OTHER),
        ({"a": {"B": {"c": 2}}, "d": 1}, OTHER),
        ({"a": {"b": {"c": 1}}, "d": 1}, UNCLEAR),
        ({"a": {"B": {"x": 1}}, "d": 1}, UNCLEAR),
        ({"a": 1, "d": 1}, UNCLEAR),
    ],
)
def test_every_condition_of_a_rule_must_hold_at_its_own_path(arguments, expected):
    assert matches("{a.B.c: {max: 1}, d: {max: 1}}", arguments) == expected
