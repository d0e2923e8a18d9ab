"""Other people's MCP clients, calling a tool that Signoff runs."""

import asyncio

import aiohttp
import pytest
from aiohttp import web

from tests.standins.agents import AGENTS, start_gateway
from tests.standins.servers import serve

BOB = {"to": "bob", "amount": 50}
each_client = pytest.mark.parametrize("client", ["claude", "codex", "openai_agents"], indirect=True)
# The tool's other scenarios need a server with its own sample tools, prompts and resources.
SCENARIOS = ["server-initialize", "ping", "tools-list"]


@pytest.fixture
async def coder(process):
    return (await start_gateway(process, AGENTS.replace("wait: 2s", "wait: 30s"))).agents["coder"]


def pay(client, coder):
    client.connect(coder)
    return asyncio.create_task(client.run(client.lent("pay", BOB)))


@each_client
async def test_a_call_approved_after_a_clients_retry_runs_once(process, client, coder):
    paying = pay(client, coder)
    card = await process.card("bob")
    await asyncio.sleep(7)  # openai-agents has sent it again by now
    process.press(card, "Approve")
    assert "receipt-bob-50" in (await paying)[0]
    assert process.ledger == ["bob 50"] and process.rows("SELECT state FROM calls") == [("done",)]


@each_client
async def test_a_rejected_call_does_not_run_and_the_model_hears_why(process, client, coder):
    paying = pay(client, coder)
    await process.tell("Pay him tomorrow", reply_to=await process.card("bob"))
    assert "Pay him tomorrow" in (await paying)[0] and not process.ledger


@each_client
async def test_with_the_bot_killed_the_model_gets_no_result(process, client, coder):
    paying = pay(client, coder)
    await process.card("bob")
    await process.stop()
    await asyncio.wait([paying])  # a client may also give up altogether
    paying.exception()
    assert "receipt" not in str(client.model.results) and not process.ledger


@pytest.mark.parametrize("scenario", SCENARIOS)
async def test_the_conformance_tool_passes_it(clients, coder, scenario):
    async def add_the_token(request):  # the tool has no option for one
        headers = {k: v for k, v in request.headers.items() if k.lower() != "host"}
        headers["Authorization"] = f"Bearer {coder.token}"
        passed = {"headers": headers, "data": await request.read()}
        async with aiohttp.request(request.method, f"{coder.url}/mcp", **passed) as answer:
            body, kind = await answer.read(), answer.content_type
            return web.Response(status=answer.status, body=body, content_type=kind)

    async with serve(web.post("/mcp", add_the_token)) as url:
        program = clients / "node_modules" / ".bin" / "conformance"
        ended = await coder.start(
            program, "server", "--url", f"{url}/mcp", "--scenario", scenario, cwd="/tmp"
        )
    assert ended.returncode == 0 and " 0 failed" in ended.stdout, ended.stdout + ended.stderr
