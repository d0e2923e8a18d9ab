"""Trying a call against a policy without running it: for `tests:` and `policy explain`."""

from collections.abc import Iterator

from bot.decision import Decision
from bot.policy.decide import Situation, decide
from bot.policy.document import Fault
from bot.policy.model import Policy
from bot.policy.schema import Expectation
from tools import Context, Tool, ToolError
from tools.registry import Registry


def try_call(policy: Policy, tool: Tool, test: Expectation, context: Context) -> Decision:
    """Decide on an imagined call. Raises ToolError if its arguments don't pass validation."""
    situation = Situation(frozenset(test.role), exposed=test.exposed)
    return decide(policy, tool, tool.validate(test.args, context), situation)


def run_tests(policy: Policy, tools: Registry, context: Context) -> Iterator[Fault]:
    for number, test in enumerate(policy.file.tests):
        line, is_unsure = policy.document.line("tests", number), tools.may_be_absent(test.tool)
        if not (tool := tools.named(test.tool)):
            yield from [] if is_unsure else [Fault(line, "a test names one tool, not a pattern.")]
            continue
        try:
            decision = try_call(policy, tool, test, context)
        except ToolError as error:
            yield Fault(line, f"this test's args don't fit {tool.name}: {error}", is_unsure)
            continue
        if decision.action != test.expect:
            by = f"line {decision.line}" if decision.line else "the default"
            yield Fault(
                line, f"test failed: expected {test.expect}, but {by} gives {decision.action}."
            )
