from tests.standins.model import Call
from tests.standins.world import GROUP, MEMBER, POLICY, pay

ALLOWING = POLICY.replace("irreversible: true", "{action: allow, irreversible: false}")


async def test_stop_ends_the_turn_sets_the_queue_aside_and_leaves_the_chat_usable(world):
    await world.start()
    assert "nothing of yours" in (await world.tell("/stop")).text
    world.model.delay = 60
    world.ask(pay())
    await world.until(lambda: world.model.requests, "the request")
    world.ask(pay("carol")), world.ask(pay("dave"))
    assert (await world.tell("/stop")).text.startswith("Stopped. 2 messages")
    world.model.delay = 0
    await world.done(world.ask())
    assert len(world.model.requests) == 2 and not world.cards()


async def test_stop_withdraws_only_that_persons_cards(world):
    await world.start()
    world.ask(pay("bob"), chat=GROUP)
    mine = await world.card("bob", GROUP)
    tag = world.ask(pay("carol"), chat=GROUP, user=MEMBER)
    theirs = await world.card("carol", GROUP)
    assert "1 waiting call was cancelled" in (await world.tell("/stop", chat=GROUP)).text
    await world.toast(world.press(mine, "Approve"))
    world.press(theirs, "Approve", MEMBER)
    await world.done(tag, GROUP)
    assert world.ledger == ["carol 50"] and "Cancelled" in mine.text


async def test_stop_leaves_another_speakers_turn_alone(world):
    await world.start(ALLOWING)
    tag = world.ask(pay("slow"), chat=GROUP, user=MEMBER)
    await world.until(lambda: world.ledger, "the payment")
    world.telegram.say(111, "/stop", GROUP)
    await world.sees("nothing of yours", GROUP)
    world.release()
    await world.done(tag, GROUP)


async def test_a_call_that_has_begun_is_owned_up_to_and_the_next_never_runs(world):
    await world.start(ALLOWING)
    world.ask([pay("slow"), pay("carol")])
    await world.until(lambda: world.ledger, "the payment")
    answer = (await world.tell("/stop")).text
    assert "can't be stopped" in answer and "Stopped." not in answer
    world.release()
    await world.sees("Done")
    await world.quiet()
    assert world.ledger == ["slow 50"] and len(world.model.requests) == 1


async def test_stop_names_what_the_turn_had_already_done(world):
    await world.start(ALLOWING)
    world.ask([Call("balance"), pay("slow")])
    await world.until(lambda: world.ledger, "the payment")
    world.model.delay = 60
    world.release()
    await world.until(lambda: len(world.model.requests) == 2, "the second request")
    assert (await world.tell("/stop")).text.endswith("stays done: Pay: to slow, amount 50.")


async def test_stop_during_a_download_drops_the_upload(world):
    await world.start()
    world.telegram.downloads.clear()
    world.telegram.say(111, document=world.telegram.document("a.txt", b"first"))
    await world.until(lambda: world.telegram.called("getFile"), "the download")
    assert "set aside" in (await world.tell("/stop")).text
    await world.done(world.ask())
    world.telegram.downloads.set()
    await world.quiet()
    assert len(world.model.requests) == 1 and not (world.workspace / "uploads").exists()
