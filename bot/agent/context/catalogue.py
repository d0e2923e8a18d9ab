"""Which schemas a request carries. Each costs tokens every time, and a long list makes choices
worse, so past a threshold tools are only named, and `find_tools` loads them."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from bot.agent.source import Core
from bot.policy.model import FIND_TOOLS
from bot.providers import ToolSpec
from bot.store import Conversation, Transaction
from tools import Tool

CORE = {"calculate", "current_time", "get_weather", "web_search", "fetch_url", "remember"}
CORE |= {"list_files", "read_file", "write_file", "delete_file", "schedule_task"}
NAMES_CHARS = 6000
MOST_LOADED = 12
MOST_CACHED = 100


def trimmed(schema: Any) -> Any:
    """Without what only validation needs."""
    if not isinstance(schema, dict):
        return schema
    return {
        key: trimmed(value)
        for key, value in schema.items()
        if (key, value) != ("additionalProperties", False)
        and not (key == "maxLength" and isinstance(value, int))
    }


def spec_of(tool: Tool) -> ToolSpec:
    return ToolSpec(tool.name, tool.description, trimmed(tool.parameters))


def cost_of(spec: ToolSpec) -> int:
    """In characters, as sent."""
    return len(json.dumps({"type": "function", "function": spec.as_json()}, separators=(",", ":")))


def arrange(
    tools: list[Tool], custom: Collection[str], room: int, loaded: Sequence[str] = ()
) -> list[ToolSpec]:
    """The core, then while they fit the admin's own, the other built-ins, and whole servers."""
    specs = {tool.name: spec_of(tool) for tool in tools}
    finder = specs.pop(FIND_TOOLS, None)
    if not finder or sum(map(cost_of, specs.values())) <= room:
        return list(specs.values())
    ranked = sorted(
        (tool for tool in tools if tool.name in specs),
        key=lambda tool: (tool.server, tool.name not in CORE, tool.name not in custom),
    )
    offered, named, room = [], list[Tool](), room - cost_of(finder)
    for name, members in groupby(
        ranked, key=lambda tool: f"{tool.server}__" if tool.server else tool.name
    ):
        group = list(members)
        cost = sum(cost_of(specs[tool.name]) for tool in group)
        if cost <= room or name in CORE:
            offered += [specs[tool.name] for tool in group]
            room -= cost
        else:
            named += group
    finder = replace(finder, description=f"{finder.description} {names_of(named)}")
    extra = [specs[name] for name in loaded if name in specs and specs[name] not in offered]
    return [*offered, finder, *extra] if named else offered


def names_of(tools: list[Tool]) -> str:
    """The largest servers give way to a count, if the names alone are too many."""
    sizes = Counter(tool.server for tool in tools if tool.server)
    folded: dict[str, int] = {}
    while True:
        names = [tool.name for tool in tools if tool.server not in folded]
        text = " ".join(names + [f"{server}__* ({size} tools)" for server, size in folded.items()])
        if len(text) <= NAMES_CHARS or len(folded) == len(sizes):
            return text
        folded = dict(sizes.most_common(len(folded) + 1))


def offer(core: Core, conversation: Conversation) -> list[ToolSpec]:
    roles, loaded = core.policy.roles_of(conversation.requester), tuple(conversation.loaded_tools)
    key = (core.policy.version, roles, loaded, tuple(core.tools.usable()))
    if key not in core.offers:
        if len(core.offers) >= MOST_CACHED:
            core.offers.clear()
        tools = core.tools_for(conversation.requester)
        core.offers[key] = arrange(tools, core.tools.custom, core.settings.catalogue_chars, loaded)
    return core.offers[key]


async def load(tx: Transaction, conversation: Conversation, names: list[str]) -> None:
    kept = [name for name in conversation.loaded_tools if name not in names]
    if not set(names) <= set(conversation.loaded_tools):
        await tx.conversations.update(conversation, loaded_tools=[*kept, *names][-MOST_LOADED:])
