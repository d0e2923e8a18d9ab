"""A line that won't do what it seems to gets a warning, and a sound one gets none."""

import pytest

from bot.policy.load import PolicyError
from tools import tool

HEAD = "roles: {admin: [1, 2], finance: [2, 3], legal: [4]}\ngroups: [-5]\ntools:\n"
FIRST_RULE = 7


@tool
def refund(amount: float, to: str = "", count: int = 1) -> str:
    """Give money back."""
    return ""


@tool
def remote(command: str) -> str:
    """Run a command on the build server."""
    return ""


@tool
def lamp(command: str) -> str:
    """Switch a light."""
    return ""


@pytest.fixture(autouse=True)
def more_tools(registry):
    registry.add([refund, remote, lamp])


def entry(*rules, name="refund", keys="irreversible: true"):
    lines = "".join(f"      - {{{rule}}}\n" for rule in rules) or "      []\n"
    return f"{HEAD}  {name}:\n    {keys}\n    rules:\n{lines}"


def deny(condition):
    return f"when: {{to: {{{condition}}}}}, action: deny"


def ask(bounds, approval, of="amount"):
    return f"when: {{{of}: {{{bounds}}}}}, action: ask, approval: {{{approval}}}"


def allow_command(condition, name="run_shell"):
    return entry(f"when: {{command: {{{condition}}}}}, action: allow", name=name)


FINANCE, ADMIN, LEGAL = (f"approvers: [{role}]" for role in ("finance", "admin", "legal"))
BOTH = "approvers: {finance: 1, admin: 1}"
UNDOABLE = "action: allow\n    irreversible: false"


@pytest.mark.parametrize(
    ("condition", "fix"),
    [
        ("path_under: ['private/*']", "Name the folder alone"),
        ("path_under: [a, '**/keys']", "Name the folder alone"),
        (r"path_under: ['hr\private']", "with `/`"),
        (r'path_under: ["hr\team"]', "with `/`"),
        ("path_under: ['~/.ssh']", "isn't expanded"),
        ("host_in: [.gmail.com]", "'*.example.com'"),
        ("host_in: ['*..gmail.com']", "extra dot"),
        (r'regex: "(?is).*\bdrop\b.*"', "single quotes"),
        (r'glob: "docs\archive*"', "single quotes"),
        (r"regex: '.*\\bdrop\\b.*'", "each backslash once"),
        (r"regex: '(?i)\b(drop|truncate)\b'", "Add `.*`"),
        ("regex: '^rm '", "Add `.*`"),
        ("glob: '*.{exe,sh}'", "Use `regex`"),
        (r"glob: '.*\.exe'", "Use `regex`"),
        ("in: ['*@gmail.com']", "Use `glob`"),
        ("equals: '@gmail.com'", "Use `host_in`"),
    ],
)
@pytest.mark.parametrize("section", ["when", "unless"])
def test_a_condition_that_misses_is_pointed_out(check, condition, fix, section):
    (warning,) = check(entry(deny(condition).replace("when", section))).warnings
    assert warning.line == FIRST_RULE and fix in warning.message


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (entry(ask("max: 500", FINANCE), ask("min: 501", BOTH)), 8, "Write `min: 500`"),
        (entry(ask("min: 900", BOTH), ask("min: 100, max: 500", LEGAL)), 7, "500 and 900"),
        (entry(ask("max: 9", ""), ask("min: 10", LEGAL), keys=UNDOABLE), 9, "is allowed"),
        (entry(f"when: {{amount: {{max: 5}}}}, action: allow, approval: {{{LEGAL}}}"), 7, "unused"),
        (entry(f"{deny('equals: a')}, approval: {{{LEGAL}}}"), 7, "Write `action: ask`"),
        (entry(keys=f"{UNDOABLE}\n    approval: {{{LEGAL}}}"), 7, "special cases"),
        (entry(keys=f"action: deny\n    approval: {{{LEGAL}}}"), 6, "unused"),
        (entry(ask("min: 5", FINANCE), ask("min: 50", ADMIN)), 7, "{finance: 1, admin: 1}"),
        (entry(ask("min: 5", FINANCE), ask("not_in: [a]", ADMIN, "to")), 7, "one person"),
        (allow_command("glob: 'git *'"), 7, "Use `runs`"),
        (allow_command("regex: 'ls( .*)?'"), 7, "Use `runs`"),
        (allow_command("regex: 'ls [^;&|]*'", "remote"), 7, "Use `runs`"),
        (entry("unless: {command: {glob: 'ls*'}}, action: deny", name="remote"), 7, "`runs`"),
        (entry(f"{deny('equals: a')}, unless: {{to: {{in: [a, b]}}}}"), 7, "never decides"),
        (entry(ask("min: 5", "approvers: {finance: 2, admin: 2}")), 7, "apart from the others"),
        (entry(ask("min: 5", "escalate: {after: 2d, to: [admin]}")), 7, "expires before"),
    ],
)
def test_a_rule_that_seems_to_do_more_is_pointed_out(check, text, line, words):
    (warning,) = check(text).warnings
    assert warning.line == line and words in warning.message


def test_two_patterns_that_one_person_satisfies_are_pointed_out(check):
    patterns = f"  'ref*': {{approval: {{{FINANCE}}}}}\n  '*und': {{approval: {{{ADMIN}}}}}\n"
    warnings = check(f"{HEAD}  refund: {{irreversible: true}}\n{patterns}").warnings
    assert [warning.line for warning in warnings if "one person" in warning.message] == [4]


SMALL = "when: {amount: {max: 5}}, action: allow"


@pytest.mark.parametrize(
    "text",
    [
        entry(deny("path_under: [private, 'app/[id]', .git, ./a/]")),
        entry(deny("host_in: [gmail.com, '*.gmail.com']")),
        entry(deny(r"regex: '(?is).*\bdrop\b.*'"), deny(r"regex: 'C:\\bin\\.*'")),
        entry(deny(r"regex: '^[A-Z]{2}\d+'"), deny(r'regex: "(?s).*\n.*"')),
        entry(deny("glob: '.*'"), deny("glob: '*.exe'"), deny("in: ['*', '@bob', 'rm -rf *']")),
        entry(ask("max: 500", FINANCE), ask("min: 500", ADMIN)),
        entry(ask("max: 5", FINANCE, "count"), ask("min: 6", ADMIN, "count")),
        entry(SMALL, ask("min: 1000", BOTH)),
        entry(ask("min: 1, max: 5", LEGAL), ask("min: 9", BOTH), ask("min: 2", LEGAL)),
        entry(ask("max: 0", LEGAL), ask("min: 100", BOTH)),
        entry(ask("max: 15", LEGAL), ask("min: 28", LEGAL), keys=UNDOABLE),
        entry(ask("max: 5", LEGAL), ask("min: 6", FINANCE), keys="action: deny"),
        entry(ask("min: 5", FINANCE), ask("min: 50", LEGAL)),
        entry(ask("min: 5", FINANCE), ask("min: 50", BOTH)),
        entry(ask("min: 5", "approvers: [finance, admin]"), ask("min: 50", ADMIN)),
        entry(ask("equals: a", FINANCE, "to"), ask("not_in: [a]", ADMIN, "to")),
        entry(ask("min: 5", ""), keys=f"{UNDOABLE}\n    approval: {{{LEGAL}}}"),
        entry(ask("min: 5", f"{LEGAL}, quorum: 2, escalate: {{after: 1h, to: [admin]}}")),
        entry(ask("min: 5", "approvers: {requester: 1, legal: 1}, send_to: -5")),
        allow_command("runs: [git status, ls]"),
        allow_command(r"regex: 'git (status|log)( [\w./-]+)*'"),
        allow_command("glob: 'dim_*'", "lamp"),
        entry("when: {command: {glob: '*sudo*'}}, action: deny", name="run_shell"),
        entry(SMALL, "outside: mon-fri 09:00-18:00, action: deny"),
        entry(SMALL, "during: sat-sun, action: ask"),
        entry(SMALL, "unless: {to: {host_in: [example.com]}}, action: deny"),
    ],
)
def test_a_sound_policy_gets_no_warning(check, text):
    assert check(text).warnings == ()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("rules: [{unless: {too: {equals: a}}, action: deny}]", "no argument 'too'"),
        ("rules: [{unless: {to: {max: 1}}, action: deny}]", "`max` needs a number"),
        ("rules: [{when: {amount: {runs: [ls]}}, action: deny}]", "`runs` needs text"),
        ("totals: [{of: amont, max: 1}]", "Did you mean 'amount'"),
        ("totals: {of: to, max: 1}", "`totals` needs a number"),
        ("totals: [{of: amount, max: 1, approval: {approvers: [boss]}}]", "role 'boss'"),
        ("approval: {approvers: {finanse: 1, admin: 1}}", "Did you mean 'finance'"),
        ("approval: {escalate: {after: 1h, to: [boss]}}", "role 'boss'"),
        ("approval: {send_to: -6}", "under `groups`"),
        ("}\ntests: [{tool: balance, role: [admin, boss], expect: ask}]#", "role 'boss'"),
        ("}\ntests: [{tool: balance, approvers: {boss: 1}, expect: ask}]#", "role 'boss'"),
    ],
)
def test_every_name_must_exist_and_fit(check, keys, words):
    with pytest.raises(PolicyError, match=words):
        check(f"{HEAD}  refund: {{{keys}}}".replace("#", " #"))
