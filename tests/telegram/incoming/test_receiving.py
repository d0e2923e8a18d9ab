import pytest

from bot import limits
from tests.standins.telegram import TOKEN, Refusal
from tests.standins.world import ADMIN, GROUP, pay


async def test_a_webhook_is_removed_in_order_to_poll(world):
    world.telegram.webhook = {"url": world.url}
    await world.start()
    await world.done(world.ask())
    assert world.telegram.webhook == {}


async def test_a_rival_poller_and_an_outage_are_logged_without_the_token(process):
    process.telegram.fail_next("getMe", Refusal(502, f"No route to /bot{TOKEN}/getMe"))
    process.telegram.fail_next("getUpdates", Refusal(409, "Conflict: terminated by other"))
    await process.start()
    await process.done(process.ask())
    log = process.log.read_text()
    assert "Another program" in log and "Cannot reach Telegram" in log and TOKEN not in log


@pytest.mark.parametrize("method", ["getMe", "getUpdates"])
async def test_a_refused_token_stops_the_bot_and_names_the_fix(world, method):
    world.telegram.fail_next(method, Refusal(401, "Unauthorized"))
    result = await world.cli("run")
    assert result.returncode and "@BotFather" in result.stderr
    assert TOKEN not in result.stdout + result.stderr and "Traceback" not in result.stderr


async def test_an_update_delivered_twice_is_handled_once(world):
    await world.start()
    tag = world.model.script()
    update = world.telegram.say(ADMIN, tag)
    await world.done(tag)
    await world.quiet()
    world.telegram.deliver(update)
    await world.quiet()
    assert len(world.model.requests) == 1


async def test_ids_may_start_again_lower(world):
    await world.start()
    await world.done(world.ask())
    await world.quiet()
    tag = world.model.script()
    world.telegram.deliver({"update_id": 5, "message": world.telegram.message(ADMIN, tag)})
    await world.done(tag)


@pytest.mark.parametrize("update", [{"message": {"date": "x"}}, {"message": 7}, {"novelty": {}}])
async def test_an_unparseable_update_blocks_no_other(world, update):
    world.telegram.happen(**update)
    tag = world.ask()
    await world.start()
    await world.done(tag)


async def test_a_group_is_still_served_after_it_moves_and_a_restart(world):
    await world.start()
    world.telegram.say(ADMIN, chat=GROUP, migrate_to_chat_id=-100600)
    world.telegram.say(ADMIN, chat=-100600, migrate_from_chat_id=GROUP)
    await world.sees("became a supergroup")
    await world.quiet()
    await world.restart()
    await world.done(world.ask(chat=-100600), -100600)
    assert len(world.telegram.chats[ADMIN]) == 1


async def test_an_edit_is_not_acted_on(world):
    await world.start()
    world.telegram.happen(edited_message=world.telegram.message(ADMIN, "pay", edit_date=1))
    await world.sees("don't act on edits")
    assert world.model.requests == []


async def test_an_inaccessible_card_still_works(world):
    await world.start()
    tag = world.ask(pay())
    card = await world.card()
    wire = {"message_id": card.id, "date": 0, "chat": {"id": ADMIN, "type": "private"}}
    world.telegram.tap(ADMIN, wire, card.buttons[0]["callback_data"])
    await world.done(tag)
    assert world.ledger == ["bob 50"]


async def test_made_up_callback_data_decides_nothing(world):
    await world.start()
    world.ask(pay())
    card = await world.card()
    real = card.buttons[0]["callback_data"]
    for data in ["", "approve", "approve:1", "approve:%", "approve:\0", f"x{real}", f"{real}:"]:
        assert await world.toast(world.telegram.tap(ADMIN, card, data))
    await world.quiet()
    assert world.ledger == [] and world.cards() == [card]


@pytest.mark.parametrize(
    ("pieces", "turns"), [(["a" * 4096, "b" * 4000, "c"], 1), (["a" * 4096], 1), (["a", "b"], 2)]
)
async def test_only_a_nearly_full_piece_waits_for_more(world, pieces, turns):
    await world.start()
    for piece in pieces:
        world.telegram.say(ADMIN, piece)
    await world.until(lambda: len(world.telegram.chats[ADMIN]) == turns, "the answers")
    asked = [turn.text for turn in world.model.messages() if turn.role == "user"]
    assert len(asked) == turns and all(piece in "".join(asked) for piece in pieces)


async def test_a_paste_over_the_limit_is_cut_once_and_has_no_hole(world):
    await world.start()
    for piece in ["a" * 4096] * 18 + ["the-end"]:
        world.telegram.say(ADMIN, piece)
    await world.until(lambda: world.model.requests, "the request")
    await world.quiet()
    assert world.telegram.shown(ADMIN).count("over the limit") == 1
    assert "the-end" not in str(world.model.requests)


async def test_messages_past_the_queue_limit_are_refused_aloud(world):
    world.model.delay = 2
    await world.start()
    for number in range(limits.QUEUED_MESSAGES + 10):
        world.telegram.say(ADMIN, f"message {number}")
    await world.sees("messages waiting")
    await world.quiet()
    assert world.rows("SELECT count(*) FROM inbox")[0][0] <= limits.QUEUED_MESSAGES


async def test_a_flood_of_strangers_costs_no_model_call_no_rows_and_few_replies(world):
    def count_rows():
        tables = world.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
        tables.remove(("sqlite_sequence",))  # SQLite's own counters
        return sum(world.rows(f'SELECT count(*) FROM "{name}"')[0][0] for (name,) in tables)

    await world.start()
    await world.quiet()
    before = count_rows()
    for stranger in range(5000, 5300):
        update = world.telegram.say(stranger, "hello")
        world.telegram.tap(stranger, update["message"], "approve:1")
    await world.quiet()
    await world.until(lambda: count_rows() == before, "the replies leaving the outbox")
    assert world.model.requests == [] and len(world.telegram.toasts) <= 20
    assert len(world.telegram.called("sendMessage")) == 20
