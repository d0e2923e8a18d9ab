"""A card that two groups must approve says who is still needed."""

from tests.standins.world import ADMIN, MEMBER, pay

TREASURER = 333
TWO_GROUPS = """\
roles: {admin: [111], member: [222], treasurer: [333]}
tools:
  "p*": {approval: {approvers: [admin]}}
  "*y": {approval: {approvers: [treasurer]}}
  pay: {irreversible: true}
"""


async def test_a_card_that_still_waits_never_says_that_it_has_every_vote(world):
    await world.start(TWO_GROUPS)
    tag = world.ask(pay(), user=MEMBER)
    world.press(await world.card(), "Approve")
    for chat in (ADMIN, MEMBER, TREASURER):
        card = await world.sees("Approved so far by User111", chat)
        assert "Still needed from treasurer" in card.text
        assert "1 of 1" not in card.text and "needed from admin" not in card.text
    world.press(await world.card(chat=TREASURER), "Approve", TREASURER)
    await world.done(tag, MEMBER)
    assert world.ledger == ["bob 50"]
