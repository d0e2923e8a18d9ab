import json

from tests.standins.world import POLICY, STRANGER, pay


async def test_every_command_in_the_menu_answers_without_the_model(world):
    await world.start()
    [menu, *_] = await world.until(lambda: world.telegram.called("setMyCommands"), "the menu")
    names = [entry["command"] for entry in json.loads(menu["commands"])]
    for name in ["start", *names]:
        assert "don't know that command" not in (await world.tell(f"/{name}")).text
    assert "don't know that command" in (await world.tell("/dance")).text
    assert len(names) <= 8 and world.model.requests == []


async def test_new_empties_the_context_and_cancels_waiting_cards(world):
    await world.start()
    old = world.ask(pay())
    card = await world.card()
    await world.tell("/new")
    assert "Cancelled" in await world.toast(world.press(card, "Approve"))
    await world.done(world.ask())
    assert old not in str(world.model.requests[-1]) and world.ledger == []


async def test_tools_says_what_asks_and_leaves_out_what_is_denied(world):
    await world.start(POLICY.replace("default: ask", "default: deny"))
    answer = await world.tell("/tools")
    assert answer.text == "Without asking: balance, broken, read_inbox\n\nWith approval: pay"


async def test_pending_brings_a_working_card_back_and_both_copies_close(world):
    await world.start()
    tag = world.ask(pay())
    await world.card()
    world.press(await world.tell("/pending"), "Approve")
    await world.done(tag)
    await world.until(lambda: not world.cards(), "both copies closing")
    assert world.ledger == ["bob 50"]


async def test_a_slow_model_shows_typing(world):
    await world.start()
    world.model.delay = 0.8
    await world.done(world.ask())
    assert world.telegram.called("sendChatAction")[0]["action"] == "typing"


async def test_a_stranger_is_told_their_id_and_never_reaches_the_model(world):
    await world.start()
    assert str(STRANGER) in (await world.tell("Hello", user=STRANGER)).text
    assert world.model.requests == []
