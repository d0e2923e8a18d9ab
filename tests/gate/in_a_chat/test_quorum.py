from tests.standins.world import ADMIN, GROUP, MEMBER, POLICY, SECOND_ADMIN, pay

TWO_ADMINS = POLICY + "    approval: {approvers: [admin], quorum: 2, self_approve: false}\n"


async def test_two_people_must_approve_all_and_every_copy_shows_the_votes(world):
    await world.start(TWO_ADMINS)
    tag = world.ask([pay("anna"), pay("boris")], user=MEMBER)
    first, second = [await world.card("boris", chat) for chat in (ADMIN, SECOND_ADMIN)]
    assert not (await world.sees("Waiting for 111, 112", MEMBER)).buttons
    for _ in range(2):
        assert "More are needed" in await world.toast(world.press(first, "Approve all"))
    for chat in (ADMIN, SECOND_ADMIN, MEMBER):
        await world.sees("by User111 (1 of 2)", chat)
    assert world.ledger == []
    world.press(second, "Approve all", SECOND_ADMIN)
    await world.done(tag, MEMBER)
    await world.until(lambda: not world.cards() + world.cards(SECOND_ADMIN), "closed copies")
    assert world.ledger == ["anna 50", "boris 50"]


async def test_one_rejection_closes_every_copy_and_an_impossible_quorum_is_explained(world):
    await world.start(TWO_ADMINS)
    tag = world.ask(pay(), user=MEMBER)
    await world.toast(world.press(await world.card(), "Approve"))
    world.press(await world.card(chat=SECOND_ADMIN), "Reject", SECOND_ADMIN)
    await world.done(tag, MEMBER)
    for chat in (ADMIN, SECOND_ADMIN, MEMBER):
        assert not (await world.sees("Rejected by User112", chat)).buttons
    await world.done(world.ask(pay()))
    assert "needs 2 approval(s), and the policy lets 1" in world.model.results()[-1]
    assert world.ledger == []


async def test_an_unreachable_approver_is_named_and_pending_brings_their_card(world):
    await world.start(TWO_ADMINS)
    world.telegram.unreachable.add(ADMIN)
    tag = world.ask(pay(), user=MEMBER)
    waiting = await world.sees("I can't reach 111", MEMBER)
    world.press(await world.card(chat=SECOND_ADMIN), "Approve", SECOND_ADMIN)
    world.telegram.unreachable.clear()
    assert "Nothing is waiting" in (await world.tell("/pending", chat=GROUP)).text
    await world.tell("/pending")
    await world.until(lambda: "can't reach" not in waiting.text, "the warning going")
    world.press(await world.tell("/pending"), "Approve")
    await world.done(tag, MEMBER)
    await world.until(lambda: not world.cards(), "both copies closing")
    assert world.ledger == ["bob 50"]
