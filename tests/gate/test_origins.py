"""Untrusted text in a chat makes whatever can act or leak ask."""

import pytest

from bot.store import Chat
from tests.gate.rig import ADMIN, GROUP, MEMBER

KNOWN = "https://example.org/a"


async def test_an_allowed_effect_asks_and_a_plain_read_does_not(rig):
    await rig.adopt(pay="{action: allow}")
    assert (await rig.submit(exposure="fetch")).verdict.causes == ("exposed",)
    assert (await rig.submit("balance", exposure="fetch")).state == "approved"


@pytest.mark.parametrize(
    ("arguments", "fields", "state", "known"),
    [
        ({"url": KNOWN}, {}, "approved", True),
        ({"url": KNOWN, "page": 2}, {}, "approved", True),
        ({"url": KNOWN + "?secret"}, {}, "pending", False),
        ({"url": KNOWN, "note": "secret"}, {}, "pending", False),
        ({"url": KNOWN}, {"by": MEMBER, "chat": Chat(ADMIN)}, "pending", False),
        ({"url": KNOWN}, {"chat": GROUP}, "pending", False),
        ({"url": KNOWN}, {"exposure": ""}, "approved", False),
    ],
)
async def test_only_an_address_that_the_person_gave_is_fetched_unasked(
    rig, arguments, fields, state, known
):
    await rig.adopt(fetch="{action: allow}")
    await rig.do(lambda tx: tx.links.add(Chat(ADMIN), ADMIN, [KNOWN]))
    call = await rig.submit("fetch", arguments, **{"exposure": "mail"} | fields)
    assert (call.state, call.verdict.known_address) == (state, known)
