"""A hint never turns a rule round."""

import pytest

from bot.policy.load import PolicyError
from tools.errors import did_you_mean

PAIRS = [
    *[("not_host_in", "host_in"), ("host_not_in", "host_in"), ("in", "not_in"), ("min", "max")],
    *[("disallow", "allow"), ("reversible", "irreversible"), ("trusted", "untrusted")],
    *[("during", "outside"), ("when", "unless"), ("min_amount", "max_amount")],
    *[("unlock_door", "lock_door"), ("enable_user", "disable_user"), ("inbound", "outbound")],
]


@pytest.mark.parametrize(("one", "other"), PAIRS)
def test_neither_of_two_opposites_is_offered_for_the_other(one, other):
    assert did_you_mean(one, [other]) == did_you_mean(other, [one]) == ""


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[("hostin", "host_in"), ("notin", "not_in"), ("maximum", "max"), ("minimum", "min")],
        *[("ireversible", "irreversible"), ("unreversible", "irreversible"), ("alow", "allow")],
        *[("untrustd", "untrusted"), ("Max_Amont", "max_amount")],
    ],
)
def test_a_slip_in_typing_still_gets_its_hint(typed, meant):
    known = [name for pair in PAIRS for name in pair]
    assert did_you_mean(typed, known) == f" Did you mean {meant!r}?"


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("rules: [{when: {to: {not_host_in: [a.test]}}, action: deny}]", "`host_in` under the"),
        ("rules: [{when: {to: {not_glob: 'a*'}}, action: deny}]", "rule's `unless`"),
        ("rules: [{when: {to: {not_equals: a}}, action: deny}]", "write `not_in`"),
        ("rules: [{when_not: {to: {equals: a}}, action: deny}]", "write `unless`"),
        ("reversable: true", "write `irreversible: false`"),
        ("trusted: true", "write `untrusted: false`"),
        ("action: disallow", "write `deny`"),
    ],
)
def test_the_right_way_to_say_the_opposite_is_named(check, entry, words):
    with pytest.raises(PolicyError) as caught:
        check(f"roles: {{admin: [1]}}\ntools:\n  pay:\n    {entry}")
    assert words in str(caught.value) and "Did you mean" not in str(caught.value)
