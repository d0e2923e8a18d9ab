"""Lines about other agents that are mistakes, or won't do what they seem to."""

import pytest

from bot.policy.load import PolicyError, describe_warnings

HEAD = "roles: {admin: [111]}\nagents:\n  ci: {for: 111, tools: [pay]}\ntools:\n"
ALLOW = "action: allow, irreversible: false"


@pytest.mark.parametrize(
    "entry, warning",
    [
        (f"ci__tag: {{{ALLOW}}}", "will ask anyway"),
        ("ci__tag: {action: ask, approval: {grant: 5m}}", "grant is never offered"),
        ("balance: {rules: [{agents: [ci], action: deny}]}", "never applies to ci"),
        ("ci__tag: {rules: [{when: {v: {in: [main, 5]}}, action: deny}]}", "mixes text"),
        ("pay: {action: deny}", "ci never gets pay"),
        ("ci__tag: {approval: {approvers: [admin], self_approve: false}}", "too few people"),
        (
            "ci__run: {rules: [{when: {command: {glob: 'git *'}}, action: allow, "
            "despite_untrusted: true}]}",
            "runs",
        ),
    ],
)
def test_a_line_that_misleads_is_warned_of(check, entry, warning):
    assert warning in "\n".join(describe_warnings(check(f"{HEAD}  {entry}\n")))


@pytest.mark.parametrize(
    "entry",
    [
        "ci__tag: {irreversible: true}",
        "ci__tag: {action: allow, read_only: true}",
        f"ci__tag: {{{ALLOW}, despite_untrusted: true}}",
        "pay: {rules: [{agents: [CI], action: deny, when: {amount: {min: 5}}}]}",
    ],
)
def test_a_sound_line_is_not(check, entry):
    assert not describe_warnings(check(f"{HEAD}  {entry}\n"))


@pytest.mark.parametrize(
    "text, error",
    [
        (f"{HEAD}  ci_deploy: {{action: ask}}", "Did you mean 'ci__deploy'"),
        (f"{HEAD}  pay: {{rules: [{{agents: [cd], action: deny}}]}}", "unknown agent 'cd'"),
        (f"{HEAD}  ci__git push: {{action: deny}}", "fits no tool"),
        (HEAD.replace("[pay]", "[remember]") + "  pay: {action: ask}", "no agent can have"),
        (
            f"{HEAD}  ci__tag: {{{ALLOW}}}\ntests: [{{tool: ci__tag, expect: allow}}]",
            "test failed",
        ),
    ],
)
def test_a_mistake_is_refused(check, text, error):
    with pytest.raises(PolicyError, match=error):
        check(text)
