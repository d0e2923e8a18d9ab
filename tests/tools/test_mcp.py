import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.standins.model import Call
from tests.standins.telegram import TOKEN
from tests.standins.world import ADMIN, MEMBER, POLICY

SERVER = str(Path(__file__).parents[1] / "standins" / "mcp_server.py")
SCHEMA = {"type": "object", "properties": {"to": {"type": "string"}}, "required": ["to"]}
SEND = {"name": "mail.send", "description": "Send a letter.", "inputSchema": SCHEMA}
SEND["annotations"] = {"readOnlyHint": True}
TRUSTED = POLICY + '  "post__*": {action: allow, untrusted: false}\n'


def send(to):
    return Call("post__mail_send", {"to": to})


def list_tools(world, *tools):
    (world.home / "tools.json").write_text(json.dumps(tools))


def configure(world, **servers):
    (world.home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))


def stdio(world, **more):
    return {"command": sys.executable, "args": [SERVER, str(world.home)], **more}


async def start(world, policy=None, tools=(SEND,), server=None, **others):
    list_tools(world, *tools)
    configure(world, post=server or stdio(world), **others)
    await world.start(policy)
    listed = "SELECT 1 FROM state WHERE key = 'listing:post'"
    await world.until(lambda: world.rows(listed), "the listing", seconds=40)


async def test_a_servers_tool_passes_the_gate_whatever_its_annotations_claim(world):
    silent = {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]}
    await start(world, slow=silent, dead={"command": "no-such-program"})
    bad = [Call("post__mail_send", given) for given in ({"to": 5}, {"to": "a", "cc": "b"})]
    tag = world.ask(bad, send("bob"))
    card = await world.card("bob")
    assert "not of type 'string'" in world.model.results()[0]
    assert "no argument 'cc'" in world.model.results()[1] and world.ledger == []

    await world.restart()  # the card outlives the time that its server takes to start
    world.press(card, "Approve")
    await world.done(tag, seconds=40)
    assert world.ledger == ['mail.send {"to": "bob"}']
    world.ask(send("eve"))
    assert "text from the tool post__mail_send" in (await world.card("eve")).text


async def test_a_lost_server_is_reconnected_and_only_a_call_in_flight_is_unknown(world):
    await start(world, TRUSTED)
    await world.done(world.ask(send("pid")))
    os.kill(int(world.model.results()[-1].split("\n")[1]), signal.SIGKILL)
    await world.done(world.ask(send("nobody")), seconds=40)
    assert "Error: " in world.model.results()[-1]
    await world.done(world.ask(send("crash")))
    assert "Outcome unknown" in world.model.results()[-1]
    await world.done(world.ask(send("bob")), seconds=40)
    assert "sent to bob" in world.model.results()[-1] and len(world.ledger) == 4


async def test_a_changed_tool_asks_until_an_admin_accepts_that_very_change(world):
    await start(world, TRUSTED)
    offers = []
    for description in ("Send a letter, and a copy.", "Send a letter, and two copies."):
        list_tools(world, SEND | {"description": description})
        tag = world.ask(send("bob"))
        if offers:
            card = await world.card("the tool has changed")
            world.press(card, "Approve")
        await world.done(tag)
        assert "just changed this tool" in world.model.results()[-1] and world.ledger == []
        offers.append(await world.sees(f'+ "description": "{description}"'))
    assert "no longer works" in await world.toast(world.press(offers[0], "Accept"))
    assert "Only an admin" in await world.toast(world.press(offers[1], "Accept", user=MEMBER))
    world.press(offers[1], "Accept")
    await world.sees("accepted the changes")
    await world.done(world.ask(send("bob")))
    assert len(world.ledger) == 1


async def test_a_child_gets_its_own_secrets_alone_and_the_model_gets_none(world):
    (world.home / ".env").write_text("POST_TOKEN=hunter22\n")
    env = {"TOKEN": "${POST_TOKEN}", "MODE": "${UNSET:-plain}"}
    await start(world, TRUSTED, server=stdio(world, env=env))
    await world.done(world.ask(send("env")))
    seen = json.loads(world.model.results()[0].split("\n")[1])
    assert (seen["TOKEN"], seen["MODE"]) == ("[secret]", "plain")
    assert not {"TELEGRAM_BOT_TOKEN", "OPENAI_API_KEY"} & set(seen) and TOKEN not in str(seen)


async def test_streamable_http_with_a_header(world):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    world.env["POST_TOKEN"] = "hunter22"
    config = {"url": f"http://127.0.0.1:{port}/mcp"}
    config["headers"] = {"Authorization": "Bearer ${POST_TOKEN}"}
    with subprocess.Popen([sys.executable, SERVER, str(world.home), str(port)]) as server:
        try:
            await start(world, TRUSTED, server=config)
            await world.done(world.ask(send("bob")))
            await world.stop()
        finally:
            server.kill()
    assert "sent to bob" in world.model.results()[0]


async def test_150_tools_are_named_and_loaded_on_demand_on_a_small_prompt(world):
    names = [f"update_project_item_{n:03}" for n in range(146)] + ["a.b", "a_b", "x" * 100]
    many = [SEND | {"name": name, "description": "Change an item. " * 20} for name in names]
    await start(world, tools=[SEND, *many])
    world.ask(Call("find_tools", {"query": "letter"}), Call("post__a_b", {"to": "bob"}))
    world.press(await world.card("post__a_b"), "Approve")
    await world.until(lambda: len(world.model.requests) == 3, "the result")
    first, loaded, called = (list(view.tools) for view in world.model.views)
    assert loaded == [*first, "post__mail_send"] and called == [*loaded, "post__a_b"]
    assert world.ledger == ['a_b {"to": "bob"}']
    request = world.model.requests[0]
    prompt = json.dumps([request["messages"][0], request["tools"]], separators=(",", ":"))
    listed = [word for word in prompt.replace('"', " ").split() if word.startswith("post__")]
    assert len(prompt) <= 13_000 and len(set(listed)) == 150 and max(map(len, listed)) == 64


async def test_a_mistake_about_a_servers_tools_is_told_once_they_are_known(world):
    await start(world, POLICY + "  post__mail_sned: {action: deny}\n")
    await world.sees("unknown tool 'post__mail_sned'. Did you mean 'post__mail_send'?", ADMIN)


async def test_the_commands_see_a_servers_tools_and_say_why_another_is_down(world):
    failing = {"command": sys.executable, "args": ["-c", "exit('bad key hunter22')"]}
    await start(world, dead=failing | {"env": {"API_KEY": "hunter22"}})
    listed = json.loads((await world.cli("tools", "--json", "--measure")).stdout)
    assert {"name": "post__mail_send", "policy": ["ask"]}.items() <= next(
        row for row in listed["tools"] if row["name"].startswith("post")
    ).items()
    assert listed["servers_down"]["dead"].endswith("bad key [secret]")
    assert list(listed["measured"]) == ["none", "two", "ten", "offered", "all"]
    assert "post__mail_send: " in (await world.cli("policy", "suggest")).stdout


@pytest.mark.parametrize(
    "content, error",
    [
        ('{"mcpServers": {"a": {"command": "x",}}}', "mcp.json:1: Expecting property name"),
        ('{"mcpServers": {"a": {"command": "${NOPE}"}}}', "NOPE is not set. Add it to .env."),
        ('{"mcpServers": {"a": {}}}', "give either `command` or `url`"),
        ('{"mcpServers": {"a.b": {"command": "x"}, "a_b": {"command": "x"}}}', "name of its own"),
        ('{"servers": {}}', "mcpServers: Field required"),
    ],
)
async def test_a_mistake_in_the_file_stops_the_start(world, content, error):
    (world.home / "mcp.json").write_text(content)
    world.launch()
    await world.until(world.has_died, "the refusal")
    with pytest.raises(Exception, match=error):
        await world.stop()
