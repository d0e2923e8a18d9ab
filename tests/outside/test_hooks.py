"""Claude Code and Codex, behind the hooks that `--install` writes and the shipped rules."""

import asyncio

import pytest

from tests.standins.agents import start_with_coding_rules

pytestmark = pytest.mark.parametrize("client", ["claude", "codex"], indirect=True)


@pytest.fixture(autouse=True)
async def _hooked(process, client):
    coder = await start_with_coding_rules(process)
    installed = await coder.signoff("hook", client.name, "--install", HOME=str(client.home))
    assert installed.returncode == 0, installed.stderr


async def test_an_approved_command_runs(process, client):
    running = asyncio.create_task(client.run(client.shell("touch made")))
    card = await process.card("touch made")
    assert not (client.project / "made").exists()
    process.press(card, "Approve")
    await running
    assert (client.project / "made").exists()
    state = "done" if client.name == "claude" else "unknown"
    assert process.rows("SELECT state FROM calls") == [(state,)]


async def test_a_rejected_command_does_not_and_the_model_hears_why(process, client):
    running = asyncio.create_task(client.run(client.shell("touch made")))
    await process.tell("Use the other branch", reply_to=await process.card("touch made"))
    assert "Use the other branch" in (await running)[0]
    assert not (client.project / "made").exists()


async def test_with_the_bot_down_nothing_runs(process, client):
    await process.stop()
    assert "Is the bot running" in (await client.run(client.shell("touch made")))[0]
    assert not (client.project / "made").exists()


async def test_an_edit_and_a_listed_command_need_no_card(process, client):
    *_, listing = await client.run(client.write("app.py"), client.shell("ls"))
    assert "app.py" in listing and not process.telegram.shown(111)
    assert process.rows("SELECT state FROM calls ORDER BY seq")[0] == ("done",)
