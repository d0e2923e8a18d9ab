"""Every mistake is reported with its line."""

import json
from pathlib import Path

import pytest

from bot.policy import load_policy
from bot.policy.load import PolicyError
from tools.errors import SetupError
from tools.mcp.config import ServerConfig
from tools.mcp.server import Server

ROLES = "roles: {admin: [1]}\n"


def pay(entry):
    return f"tools:\n  pay: {entry}"


def rule(keys):
    return f"tools:\n  pay:\n    rules:\n      - {{action: allow, {keys}}}"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("defualt: ask", 2, "unknown key 'defualt'. Did you mean default"),
        ("default: alow", 2, "Did you mean allow"),
        ("default: ask\ndefault: deny", 3, "duplicate key 'default', first on line 2"),
        ("default: ask\nDefault: deny", 3, "duplicate key 'Default', first on line 2"),
        ("groups: [5]", 2, "negative"),
        ("tools:\n\tpay: {}", 3, "not tabs"),
        ("tools: [pay]", 2, "expected keys and values"),
        ("tools:\n  pya: {}", 3, "unknown tool 'pya'. Did you mean pay"),
        ("approval:\n  approvers: [admn]", 3, "unknown role 'admn'. Did you mean admin"),
        ("approval:\n  approvers:", 3, "give a value"),
        ("approval: {timeout: 30}", 2, "a number and a unit"),
        ("approval: {quorum: true}", 2, "integer"),
        ("approval: {self_approve: false}", 2, "requester alone"),
        (pay("allow"), 3, "expected keys and values"),
        (pay("{irreversible: }"), 3, "give a value"),
        (pay("{irreversible: true, action: allow}"), 3, "Keep one"),
        (pay("{action: allow}\n  'p*': {irreversible: true}"), 3, "a pattern marks pay"),
        (pay("{rate_limit: {calls: 3}}"), 3, "'per' is missing"),
        (rule("roles: "), 5, "give a value"),
        (rule("roles: [boss]"), 5, "unknown role 'boss'"),
        (rule("when: {amont: {max: 1}}"), 5, "no argument 'amont'. Did you mean amount"),
        (rule("when: {to.name: {equals: a}}"), 5, "no argument 'to.name'"),
        (rule("when: {amount: {maxx: 1}}"), 5, "Did you mean max"),
        (rule("when: {amount: {}}"), 5, "give an operator"),
        (rule("when: {amount: {max: }}"), 5, "give a value"),
        (rule("when: {amount: {max: .nan}}"), 5, "finite"),
        (rule("when: {amount: {equals: '1'}}"), 5, "Take the quotes off"),
        (rule("when: {to: {max: 1}}"), 5, "needs a number"),
        (rule("when: {to: {regex: '('}}"), 5, "regular expression"),
        (rule("when: {to: {host_in: ['https://a.test']}}"), 5, "a host alone"),
        (rule("when: {to: {not_in: 'eve, mallory'}}"), 5, "in brackets"),
        ("tests:\n  - {tool: balance, expect: deny}", 3, "expected deny, but the default gives"),
        ("tests:\n  - {tool: pay, expect: ask}", 3, "args don't fit"),
        ("tests:\n  - {tool: 'p*', expect: ask}", 3, "not a pattern"),
    ],
)
def test_an_error_names_its_line_and_cause(check, text, line, words):
    with pytest.raises(PolicyError) as caught:
        check(ROLES + text)
    assert str(caught.value).startswith(f"policies/policy.yaml:{line}: ")
    assert words in str(caught.value).replace("mean '", "mean ")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "'roles' is missing"),
        ("roles: {admin: ['@ada']}", "Telegram user's number"),
        ("roles: {requester: [1]}", "another name"),
    ],
)
def test_roles_are_needed_and_hold_user_ids(check, text, words):
    with pytest.raises(PolicyError, match=f":1: .*{words}"):
        check(text)


def test_errors_come_all_at_once(check):
    text = "defualt: ask\ntools:\n  pya: {}\n  pay:\n    action: ask\n    action: ask\n"
    with pytest.raises(PolicyError) as caught:
        check(ROLES + text + "    rules: [{when: {amont: {max: 1}}, action: alow}]")
    assert [fault.line for fault in caught.value.faults] == [2, 4, 7, 8, 8]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("tools:\n  'zz*': {}", 3, "matches no tool"),
        ("tools:\n  down__send: {}", 3, "until its MCP server answers"),
        (pay("{action: allow}"), 3, "allows pay, with effects"),
        ("default: allow", 2, "with effects"),
        (rule("when: {amount: {min: 2, max: 1}}"), 5, "never decides"),
        (rule("when: {to: {host_in: []}}"), 5, "never decides"),
        (rule("when: {amount: {max: 5}}}\n      - {action: ask"), 5, "a stricter rule"),
        (pay("{rules: [{action: ask, despite_untrusted: true}]}"), 3, "only with allow"),
        (pay("{approval: {approvers: [admin], quorum: 2}}"), 3, "2 must approve and 1 can"),
    ],
)
def test_a_likely_mistake_is_a_warning(check, registry, text, line, words):
    registry.servers["down"] = Server("down", ServerConfig(command="absent"), Path())
    (warning,) = check(ROLES + text).warnings
    assert warning.line == line and words in warning.message


def test_effects_that_can_be_undone_earn_no_warning(check):
    entry = "{action: allow, irreversible: false}"
    assert not check(f"{ROLES}tools: {{'pa?': {entry}, '?ay': {entry}}}").warnings


def bomb(shape):
    levels = [f"a{n + 1}: &a{n + 1} {shape % ', '.join([f'*a{n}'] * 9)}" for n in range(12)]
    return "\n".join(["a0: &a0 {x: 1}", *levels])


OVERSIZED = {
    "aliases": bomb("[%s]"),
    "merges": bomb("{<<: [%s]}"),
    "cycle": "a: &a [*a]",
    "depth": "a: " + "[" * 50 + "]" * 50,
    "bytes": "#" * 300_000,
    "rules": pay("{rules: [&r {action: ask}" + ", *r" * 1000 + "]}"),
}


@pytest.mark.parametrize("kind", OVERSIZED)
def test_a_file_past_a_limit_is_refused(registry, kind):
    registry.settings.policy_file.parent.mkdir()
    registry.settings.policy_file.write_text(ROLES + OVERSIZED[kind])
    with pytest.raises(SetupError, match=r"policy.yaml:\d+: .*over the limit"):
        load_policy(registry.settings, registry)


@pytest.mark.parametrize(
    "keys",
    [{"command": "x"}, {}, {"url": "${UNSET_ADDRESS}", "type": "sse", "args": ["${UNSET_KEY}"]}],
)
def test_a_disabled_server_stops_nothing(check, registry, keys):
    servers = {"mcpServers": {"My files": keys | {"disabled": True}}}
    (registry.settings.home / "mcp.json").write_text(json.dumps(servers))
    registry.add_servers()
    entries = "tools:\n  my_files__write: {rules: [{when: {a: {max: 1}}, action: deny}]}\n"
    tests = "tests: [{tool: my_files__write, expect: ask}]"
    warnings = check(f"{ROLES}{entries}  '*__write': {{}}\n{tests}").warnings
    assert [warning.line for warning in warnings if "disabled" in warning.message] == [3, 4, 5]
    assert not registry.servers
    with pytest.raises(PolicyError, match="unknown tool 'files__write'"):
        check(ROLES + "tools: {files__write: {}}")
