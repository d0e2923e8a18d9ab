import asyncio

import pytest
from aiohttp import web

from bot.telegram.outgoing import live
from tests.standins import model
from tests.standins.model import Call
from tests.standins.telegram import Refusal, room
from tests.standins.world import ADMIN, GROUP, POLICY, pay

OPENING = "The opening, see example.com/x. ".ljust(200, "o")  # one piece of the stream
REPLY = f"{OPENING} And the ending."
ALLOWING = POLICY.replace("irreversible: true", "{action: allow, irreversible: false}")


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    for name in ("QUIET_SECONDS", "DRAFT_SECONDS", "EDIT_SECONDS"):
        monkeypatch.setattr(live, name, 0.01)


@pytest.fixture
def go_on(monkeypatch):
    """The model falls silent after its first piece, until this is set."""
    event = asyncio.Event()

    async def send_stream(request, content_type, frames, _):
        response = web.StreamResponse(headers={"Content-Type": content_type})
        await response.prepare(request)
        await response.write("".join(frames[:2]).encode())
        await event.wait()
        await response.write("".join(frames[2:]).encode())
        return response

    monkeypatch.setattr(model, "send_stream", send_stream)
    yield event
    event.set()


async def first_draft(world):
    return (await world.until(lambda: world.telegram.called("sendMessageDraft"), "a draft"))[0]


async def shows_only(world, text):
    await world.until(lambda: world.telegram.shown(GROUP) == text, f"nothing but {text!r}")


async def test_a_private_chat_gets_a_draft_without_links_and_then_one_message(world, go_on):
    await world.start()
    world.ask(REPLY)
    draft = await first_draft(world)
    assert draft["text"].startswith("The opening") and "example.com" not in draft["text"]
    assert not world.telegram.chats[ADMIN]
    go_on.set()
    await world.sees("the ending")
    assert world.telegram.shown(ADMIN) == REPLY and not world.telegram.refused


async def test_a_group_gets_a_silent_partial_that_gives_way_to_the_whole_reply(world, go_on):
    await world.start()
    world.ask(REPLY, chat=GROUP, thread=7)
    partial = await world.sees("The opening", GROUP)
    assert partial.thread == 7 and not partial.preview
    assert world.telegram.called("sendMessage")[0]["disable_notification"] == "true"
    go_on.set()
    await shows_only(world, REPLY)
    assert not world.telegram.called("sendMessageDraft")


async def test_a_fast_reply_costs_one_call(world, monkeypatch):
    monkeypatch.setattr(live, "QUIET_SECONDS", 60)
    await world.start()
    await world.done(world.ask(Call("balance")))
    await world.quiet()
    sends = [name for name, _ in world.telegram.calls if name.startswith(("send", "edit", "del"))]
    assert sends == ["sendmessage"]


async def test_the_tool_at_work_gets_one_line_that_is_edited_and_then_goes(world, go_on):
    go_on.set()
    await world.start(ALLOWING)
    world.ask(pay("slow"), REPLY, chat=GROUP)
    await shows_only(world, "⚙️ pay …")
    go_on.clear()
    world.release()
    await world.sees("The opening", GROUP)
    assert len(world.telegram.chats[GROUP]) == 1
    go_on.set()
    await shows_only(world, REPLY)


@pytest.mark.parametrize("opening", ["<think>hidden", '{"name": "hidden", "arguments": {'])
async def test_thoughts_and_calls_written_as_text_are_not_shown(world, go_on, opening):
    await world.start()
    world.ask(opening.ljust(300))
    await world.until(lambda: world.model.requests, "the request")
    await world.quiet()
    assert world.telegram.called("sendChatAction")
    assert not world.telegram.called("sendMessageDraft")


async def test_a_draft_that_must_wait_holds_up_no_reply(world, go_on):
    await world.start()
    world.telegram.fail_next("sendMessageDraft", Refusal(429, "Too Many Requests", retry_after=600))
    world.ask(REPLY)
    await first_draft(world)
    go_on.set()
    await world.sees("the ending")


async def test_a_partial_is_deleted_through_an_outage(world, go_on):
    await world.start()
    world.telegram.fail_next("deleteMessage", Refusal(502, "Bad Gateway"))
    world.ask(REPLY, chat=GROUP)
    await world.sees("The opening", GROUP)
    go_on.set()
    await shows_only(world, REPLY)
    assert len(world.telegram.called("deleteMessage")) == 2


async def test_stop_takes_the_partial_away(world, go_on):
    await world.start()
    world.ask(REPLY, chat=GROUP)
    await world.sees("The opening", GROUP)
    world.telegram.say(ADMIN, "/stop", GROUP)
    await shows_only(world, "Stopped.")


async def test_the_drafts_own_stop_button_works(world, go_on):
    await world.start()
    world.ask(REPLY)
    stopped = {"chat": room(ADMIN), "draft_id": int((await first_draft(world))["draft_id"])}
    world.telegram.happen(stopped_message_generation=stopped)
    await world.sees("Stopped.")
    go_on.set()
    await world.quiet()
    assert world.telegram.shown(ADMIN) == "Stopped."


async def draft_goes(world):
    telegram = world.telegram
    await world.until(lambda: telegram.called("deleteMessage"), "the draft being cleared")
    await world.until(lambda: "…" not in [m.text for m in telegram.chats[ADMIN]], "no trace")
    assert not telegram.drafts


async def test_no_draft_stands_while_another_card_waits(world, monkeypatch):
    monkeypatch.setattr(live, "FOLLOWING_SECONDS", 0.05)
    await world.start()
    world.ask([pay("slow"), pay("carl")])
    first, second = await world.card("slow"), await world.card("carl")
    world.press(first, "Approve")
    await world.until(lambda: world.telegram.drafts, "the tool's line")
    world.release()
    await draft_goes(world)
    assert world.telegram.chats[ADMIN] == [first, second]
    assert world.telegram.called("sendMessage")[-1]["disable_notification"] == "true"


async def test_a_draft_that_lands_after_the_reply_is_cleared(world, go_on, monkeypatch):
    monkeypatch.setattr(live, "FOLLOWING_SECONDS", 0.05)
    answer = world.telegram._answer

    async def with_late_drafts(method, params):
        if method == "sendmessagedraft":
            go_on.set()
            await world.sees("the ending")
            await world.until(lambda: not world.rows("SELECT 1 FROM outbox"), "its record")
            await world.quiet()
        return await answer(method, params)

    monkeypatch.setattr(world.telegram, "_answer", with_late_drafts)
    await world.start()
    world.ask(REPLY)
    await draft_goes(world)
    assert world.telegram.shown(ADMIN) == REPLY


@pytest.mark.parametrize("ending", [REPLY, pay("carl")], ids=["reply", "card"])
async def test_a_draft_that_a_message_follows_costs_no_other(world, ending):
    await world.start(POLICY + "    rules: [{when: {to: {equals: slow}}, action: allow}]\n")
    world.ask(pay("slow"), ending)
    await world.until(lambda: world.telegram.drafts, "the tool's line")
    world.release()
    await world.sees("the ending" if ending == REPLY else "carl")
    await world.quiet()
    await world.stop()  # which clears at once any draft that it believes to stand
    assert not world.telegram.drafts and not world.telegram.called("deleteMessage")


async def test_a_shutdown_leaves_no_draft(world, go_on):
    await world.start()
    world.ask(REPLY)
    await first_draft(world)
    await world.stop()
    assert not world.telegram.drafts and world.telegram.shown(ADMIN) == ""


async def test_a_shutdown_leaves_no_partial(world, go_on):
    await world.start()
    world.ask(REPLY, chat=GROUP)
    await world.sees("The opening", GROUP)
    await world.stop()
    assert world.telegram.shown(GROUP) == ""


async def test_a_crash_leaves_no_partial(process, go_on):
    await process.start()
    process.ask(REPLY, chat=GROUP, thread=7)
    await process.until(lambda: process.rows("SELECT 1 FROM state WHERE key LIKE 'partial%'"), "it")
    await process.stop()
    go_on.set()
    await process.start()
    await shows_only(process, REPLY)
