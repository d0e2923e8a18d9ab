import json
import sys

import pytest

from bot.providers import models
from tests.standins.model import Call
from tests.standins.world import MEMBER, POLICY
from tools.errors import SetupError


async def test_the_default_prompt_and_schemas_fit_into_7000_characters(world):
    await world.start()
    await world.done(world.ask())
    request = world.model.requests[0]
    prompt = json.dumps([request["messages"][0], request["tools"]], separators=(",", ":"))
    assert len(prompt) <= 7000 and {"pay", "delete_file"} <= set(world.model.offered())


async def test_with_find_tools_denied_every_schema_is_offered(world):
    policy = POLICY + "  find_tools: {action: deny}\n"
    await world.start(policy, SIGNOFF_CATALOGUE_CHARS="1")
    await world.done(world.ask())
    assert "restore_file" in world.model.offered() and "find_tools" not in world.model.offered()


async def test_find_tools_never_reveals_a_denied_tool(world):
    await world.start(
        POLICY.replace("irreversible: true", "action: deny"), SIGNOFF_CATALOGUE_CHARS="1"
    )
    await world.done(world.ask(Call("find_tools", {"query": "pay"})))
    assert "No tool matches" in world.model.results()[0]
    assert " pay" not in json.dumps(world.model.requests[-1]["tools"])


async def test_the_fallback_answers_while_the_model_is_down(world, monkeypatch):
    monkeypatch.setattr(models, "RETRY_DELAYS", ())
    await world.start(SIGNOFF_FALLBACK_MODEL="ollama:spare")
    world.model.failures.append(503)
    await world.done(world.ask(Call("balance")))
    assert [body["model"] for body in world.model.requests] == ["scripted", "spare", "scripted"]


async def test_a_chat_switches_model_in_mid_conversation(world):
    await world.start(SIGNOFF_MODELS="ollama:other, openai:third")
    await world.done(world.ask(Call("balance")))
    world.press(await world.tell("/model"), "ollama:other")
    await world.sees("now uses ollama:other")
    await world.done(world.ask())
    assert world.model.requests[-1]["model"] == "other" and "4217" in world.model.results()[0]
    await world.done(world.ask(user=MEMBER), chat=MEMBER)
    assert world.model.requests[-1]["model"] == "scripted"
    assert "Tap another" in (await world.tell("/model openai:unlisted")).text


async def test_a_listed_model_without_its_extra_stops_the_start(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    world.env["SIGNOFF_FALLBACK_MODEL"] = "anthropic:spare"
    world.launch()
    await world.until(world.has_died, "the refusal")
    with pytest.raises(SetupError, match="needs an extra"):
        await world.stop()
