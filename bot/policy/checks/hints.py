"""What to write in place of a key or a choice that the policy file doesn't have."""

from tools.errors import did_you_mean, opposite_of

OPERATORS = ("glob", "regex", "path_under", "host_in", "runs", "origin", "min", "max")
SWITCHES = (
    "irreversible",
    "untrusted",
    "outbound",
    "read_only",
    "self_approve",
    "despite_untrusted",
    "receipt",
    "show_request",
    "exists",
    "exposed",
)
HOW_TO_NEGATE = {
    **{name: f"put `{name}` under the rule's `unless`" for name in OPERATORS},
    **{name: f"write `{name}: false`" for name in SWITCHES},
    "equals": "write `not_in`",
    "in": "write `not_in`",
    "when": "write `unless`",
    "during": "write `outside`",
    "outside": "write `during`",
    "allow": "write `deny`",
}


def hint_for(word: object, known: list[str]) -> str:
    """Say how to write the opposite of a known name, if the word tries to, or offer a near one."""
    if (name := opposite_of(word, known)) in HOW_TO_NEGATE:
        return f" For the opposite of `{name}`, {HOW_TO_NEGATE[name]}."
    return did_you_mean(word, known)
