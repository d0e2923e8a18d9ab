"""The webhook, the status endpoints and the log."""

import json
import socket

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from bot.store import StoreError
from bot.store.sqlite import Sqlite
from tests.standins.servers import free_port
from tests.standins.world import ADMIN, pay


async def start_on_a_webhook(world, port):
    world.env["SIGNOFF_WEBHOOK_URL"] = f"http://127.0.0.1:{port}/telegram"
    world.env["SIGNOFF_WEBHOOK_LISTEN"] = str(port)
    world.telegram.webhook = {}
    world.launch()
    await world.until(lambda: world.telegram.webhook, "setWebhook", seconds=30)


async def get(port, path):
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}") as response:
        return response.status, await response.text()


async def test_an_update_that_got_its_200_survives_kill_9_and_runs_once(process):
    await start_on_a_webhook(process, port := free_port())
    process.model.delay = 30
    tag = process.ask(pay())
    [update] = process.telegram.updates
    assert [await process.telegram.push(update, secret) for secret in ("", "wrong")] == [403, 403]
    assert process.rows("SELECT * FROM updates") == []
    assert await process.telegram.push(update) == 200
    await process.stop()

    process.model.delay = 0
    await start_on_a_webhook(process, port)
    assert await process.telegram.push(update) == 200
    process.press(await process.card(), "Approve")
    await process.telegram.push(process.telegram.updates[0])
    await process.done(tag)
    assert process.ledger == ["bob 50"] and len(process.telegram.chats[ADMIN]) == 2
    assert not process.telegram.called("getUpdates")
    assert process.telegram.webhook["secret_token"] not in process.log.read_text()

    del process.env["SIGNOFF_WEBHOOK_URL"]  # back to polling
    await process.restart()
    await process.done(process.ask())


async def test_what_cannot_be_stored_or_read_is_not_confirmed(world, monkeypatch):
    async def disk_full(*_):
        raise StoreError("database or disk is full")

    await start_on_a_webhook(world, free_port())
    assert await world.telegram.push([1]) == 400
    assert await world.telegram.push({"update_id": 1, "padding": "x" * 1_000_001}) == 413
    tag = world.ask()
    [update] = world.telegram.updates
    with monkeypatch.context() as patch:
        patch.setattr(Sqlite, "commit", disk_full)
        assert await world.telegram.push(update) == 503
    assert await world.telegram.push(update) == 200
    await world.done(tag)
    assert len(world.model.requests) == 1  # the turn that began with the lost commit asked nothing


async def test_health_and_metrics_are_on_loopback_and_true(world):
    await world.start(SIGNOFF_STATUS_LISTEN=str(port := free_port()), SIGNOFF_MODEL='openai:a"b')
    world.ask(pay())
    await world.card()
    assert await get(port, "/healthz") == (200, "ok\n")
    families = text_string_to_metric_families((await get(port, "/metrics"))[1])
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert found["signoff_calls", "pending"] == 1 and found["signoff_inbox_messages",] == 0
    assert found["signoff_input_tokens_total", 'openai:a"b'] == 100
    socket.create_server(("127.0.0.2", port)).close()  # free, so only 127.0.0.1 is taken
    await world.change_rows("UPDATE state SET value = '1' WHERE key = 'listening_at'")
    assert (await get(port, "/healthz"))[0] == 503


@pytest.mark.parametrize(
    "variable, value, error",
    [
        ("SIGNOFF_STATUS_LISTEN", "localhost", "write a port"),
        ("SIGNOFF_WEBHOOK_SECRET", "hunter 22", "write 16 to 256"),
        ("SIGNOFF_DATABASE_URL", "postgres//me:hunter22@db", "write postgresql://"),
        ("SIGNOFF_DATABASE_URL", "postgresql://me:hunter/22@127.0.0.1/x", "write postgresql://"),
        ("SIGNOFF_DATABASE_URL", "postgresql://me:a@hunter22@127.0.0.1/x", "write postgresql://"),
    ],
)
async def test_a_bad_setting_is_named_and_not_quoted(world, variable, value, error):
    world.env[variable] = value
    said = (await world.cli("run")).stderr
    assert f"{variable}: {error}" in said and "hunter" not in said


async def test_json_logs_name_the_chat_the_turn_and_the_call_but_no_content(process):
    await process.start(SIGNOFF_LOG_FORMAT="json")
    tag = process.ask(pay("mallory"))
    process.press(await process.card(), "Approve")
    await process.done(tag)
    lines = [json.loads(line) for line in process.log.read_text().splitlines()]
    about_pay = [
        (line["chat"], line["turn"], line["call"]) for line in lines if "pay:" in line["message"]
    ]
    assert about_pay == process.rows("SELECT chat, turn, id FROM calls") * 2
    assert "mallory" not in process.log.read_text()
