"""Schemas are adapted, and a tool that is refused even so is left out."""

import asyncio
import copy
import random
from dataclasses import replace

import pytest

from bot.providers import ModelError, Request, ToolSpec
from tests.providers.rig import HELLO, only
from tests.standins.model import Answer
from tests.standins.model_types import unfit_for_openai
from tests.standins.world import ADMIN, MEMBER

TEXT = {"type": "string"}
TOOLS = [ToolSpec(f"tool{n}", "", {"type": "object", "properties": {}}) for n in range(7)]
ASK = Request("", [HELLO], TOOLS)


def refusing(*names):
    """An objection that, like most servers', doesn't say which tool it means."""
    return lambda view: view.tools.keys() & set(names) and "a JSON schema is invalid"


async def test_a_union_at_the_top_becomes_one_object_and_arrays_get_items(rig):
    schema = {
        "allOf": [{"properties": {"tags": {"type": "array"}}, "required": ["tags"]}],
        "oneOf": [
            {"properties": {"do": {"const": "get"}, "id": TEXT}, "required": ["do", "id"]},
            {"properties": {"do": {"const": "list"}, "id": TEXT}, "required": ["do"]},
        ],
        "properties": {"items": True, "pair": {"type": "array", "items": [TEXT, TEXT]}},
    }
    original = copy.deepcopy(schema)
    await rig.ask(Answer("Hi."), tools=[ToolSpec("pages", "Work on pages.", schema)])
    assert rig.model.views[-1].tools["pages"] == {
        "type": "object",
        "properties": {
            "do": {"anyOf": [{"const": "get"}, {"const": "list"}]},
            "id": TEXT,
            "tags": {"type": "array", "items": {}},
            "items": {},
            "pair": {"type": "array", "prefixItems": [TEXT, TEXT], "items": {}},
        },
        "required": ["tags"],
    }
    told = 'Work on pages. Give one of: do="get" and id; do="list".'
    assert told in str(rig.model.requests[-1]["tools"]) and schema == original


def test_any_json_for_a_schema_gives_a_plain_object():
    chance = random.Random(1)
    keys = ["type", "properties", "required", "items", "anyOf", "oneOf", "allOf", "not", "enum"]

    def schema(depth):
        return {key: value(depth - 1) for key in chance.sample(keys, 3)}

    def value(depth):
        simple = chance.choice([None, True, False, 1, "object", [], {}])
        return chance.choice([simple, schema(depth), [schema(depth), simple]]) if depth else simple

    for _ in range(200):
        assert not unfit_for_openai({"odd": ToolSpec("odd", "", schema(3)).offered["parameters"]})


async def test_refused_tools_are_found_once_and_left_out_until_they_change(rig, models, caplog):
    rig.model.objection = refusing("tool1", "tool5")
    replies = await asyncio.gather(*(models.complete(rig.name, ASK) for _ in range(2)))
    assert [reply.text for reply in replies] == ["Hello."] * 2
    assert rig.model.offered() == ["tool0", "tool2", "tool3", "tool4", "tool6"]
    assert "tool1, tool5" in rig.model.messages()[0].text
    causes = models.take_left_out()[rig.name]
    assert list(causes) == ["tool1", "tool5"] and "schema is invalid" in causes["tool1"]
    assert caplog.text.count("no longer offered") == 2

    rig.model.refused.clear()
    await models.complete(rig.name, ASK)
    assert rig.model.refused == [] and models.take_left_out() == {}

    rig.model.objection = refusing()
    mended = replace(TOOLS[1], parameters={"properties": {"id": TEXT}})
    await models.complete(rig.name, replace(ASK, tools=[mended, TOOLS[5]]))
    assert rig.model.offered() == ["tool1"]


@only("chat")
@pytest.mark.parametrize(
    "objection",
    [lambda _: "bad schema", lambda view: view.messages[-1].text == "Hello" and "bad schema"],
    ids=["every request", "the chat's text"],
)
async def test_no_tool_is_blamed_for_another_fault(rig, models, objection):
    rig.model.objection = objection
    with pytest.raises(ModelError, match="bad schema"):
        await models.complete(rig.name, ASK)
    assert models.take_left_out() == {} and len(rig.model.refused + rig.model.requests) <= 3


async def test_the_turn_goes_on_and_only_the_admins_hear_of_it_once(world):
    await world.start()
    world.model.objection = refusing("balance")
    answers = [await world.done(world.ask(user=MEMBER), chat=MEMBER) for _ in range(2)]
    told = await world.sees("now works without them: balance.")
    assert "a JSON schema is invalid" in told.text
    assert world.telegram.chats[ADMIN] == [told] and world.telegram.chats[MEMBER] == answers
    world.model.refused.clear()  # these were meant
