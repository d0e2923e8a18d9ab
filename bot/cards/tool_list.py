"""What a person may use, in words."""

from collections import defaultdict

from bot.agent.source import Core
from bot.locales import Words
from bot.policy.decide import possible_actions
from bot.policy.model import FIND_TOOLS


def describe_tools(core: Core, person: int, words: Words) -> str:
    groups: dict[str, list[str]] = defaultdict(list)
    for tool in core.tools_for(person):
        if tool.name == FIND_TOOLS:
            continue
        actions = possible_actions(core.policy, tool.name, core.policy.roles_of(person)) - {"deny"}
        groups[actions.pop() if len(actions) == 1 else "depends"].append(tool.name)
    lines = [
        words(f"tools.{kind}", names=", ".join(groups[kind]))
        for kind in ("allow", "ask", "depends")
        if kind in groups
    ]
    return "\n\n".join(lines) or words("tools.none")
