"""The entry keys `despite_untrusted` and `receipt`, and what the presets do with them."""

import pytest

from bot.policy import Situation, decide, parse_policy
from tests.gate.rig import ADMIN, MEMBER, pay, policy_with
from tests.policy.test_shipped import PRESETS

EXCUSED = "{action: allow, despite_untrusted: true}"
CAREFUL = (
    "{action: allow, despite_untrusted: true, "
    "rules: [{when: {amount: {min: 100}}, action: allow, despite_untrusted: false}]}"
)
PLAIN = {"text": "Call Anna", "act": False}


def decided(entries, arguments=None, **situation):
    policy = parse_policy(policy_with(**entries))
    return decide(
        policy, pay, arguments or {"amount": 5}, Situation(frozenset(["admin"]), **situation)
    )


@pytest.mark.parametrize(
    ("entries", "amount", "action"),
    [
        ({"pay": "{action: allow}"}, 5, "ask"),
        ({"pay": EXCUSED}, 5, "allow"),
        ({"p*": EXCUSED}, 5, "allow"),
        ({"p*": EXCUSED, "*y": "{despite_untrusted: false}"}, 5, "ask"),
        ({"p*": EXCUSED, "pay": "{despite_untrusted: false}"}, 5, "ask"),
        ({"pay": "{irreversible: true, despite_untrusted: true}"}, 5, "ask"),
        ({"pay": CAREFUL}, 5, "allow"),
        ({"pay": CAREFUL}, 500, "ask"),
        ({"pay": CAREFUL}, "unclear", "ask"),
    ],
)
def test_an_entry_excuses_only_what_it_surely_allows(entries, amount, action):
    assert decided(entries, {"amount": amount}, exposed=True).action == action


def test_only_a_call_with_a_receipt_asks_when_it_cannot_be_undone():
    entries = {"p*": "{action: allow, receipt: true, approval: {grant: 5m}}"}
    assert decided(entries).receipt
    asking = decided(entries, can_be_undone=False, grants=[decided(entries).rule])
    assert (asking.action, asking.why, asking.receipt, asking.grant) == ("ask", "no_undo", False, 0)
    without = decided({"pay": "{action: allow}"}, can_be_undone=False)
    assert (without.action, without.receipt) == ("allow", False)


@pytest.mark.parametrize(
    ("entry", "warning"),
    [
        ("pay: {irreversible: true, despite_untrusted: true}", "lifts no `ask`"),
        ("pay: {irreversible: true, receipt: true}", "runs without a card"),
        ("balance: {action: allow, receipt: true}", "only reads"),
        ("balance: {action: allow, despite_untrusted: true}", "only reads"),
        ("pay: {action: allow, despite_untrusted: true, receipt: true}", "Undo can't take"),
        ("write_file: {action: allow, despite_untrusted: true}", "Undo can't take"),
    ],
)
def test_a_key_that_will_not_do_what_it_seems_to_gets_a_warning(check, entry, warning):
    policy = check(f"roles: {{admin: [1]}}\ntools:\n  {entry}\n")
    assert any(warning in str(fault) for fault in policy.warnings), policy.warnings


def for_a_member(preset, tool, arguments, **situation):
    text = PRESETS[preset].replace("admin: []", f"admin: [{ADMIN}]")
    policy = parse_policy(text.replace("member: []", f"member: [{MEMBER}]"))
    return decide(
        policy, tool, arguments, Situation(frozenset(["member"]), requester=MEMBER, **situation)
    )


@pytest.mark.parametrize("preset", ["personal", "team"])
def test_a_members_files_and_reminders_leave_a_receipt_and_never_go_to_the_admins(preset, registry):
    for name in ("write_file", "edit_file", "move_file", "schedule_task", "cancel_task"):
        tool = registry.known[name]
        assert for_a_member(preset, tool, PLAIN, exposed=True).receipt
        for situation in ({"started": {3600: 60}}, {"setbacks": ("rejected",)}):
            assert for_a_member(preset, tool, PLAIN, **situation).approvers == [MEMBER]
    for exposed in (False, True):
        acting = for_a_member(
            preset, registry.known["schedule_task"], PLAIN | {"act": True}, exposed=exposed
        )
        assert acting.approvers == [MEMBER]
    assert for_a_member(preset, registry.known["remember"], {}, exposed=True).approvers == [MEMBER]


@pytest.mark.parametrize("name", ["send_email", "http_request", "run_shell", "pay"])
def test_a_members_use_of_the_owners_tools_goes_to_the_owner(name, registry):
    assert for_a_member("personal", registry.known[name], {}).approvers == [ADMIN]
