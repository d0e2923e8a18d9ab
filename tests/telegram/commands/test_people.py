import codecs
import json

from tests.standins.telegram import labelled
from tests.standins.world import ADMIN, GROUP, MEMBER, POLICY, SECOND_ADMIN, pay

STAFF = POLICY.replace("  member: [222]\n", '  member:\n    - "222"  # Mia\n  finance: []\n')


async def tap(world, message, label, user=ADMIN):
    """Press a button, and return the next message that has buttons."""
    messages = world.telegram.chats[user]
    world.press(message, label, user)
    return await world.until(
        lambda: next((m for m in messages if m.id > message.id and m.buttons), None), label
    )


async def screen_of(world, person, user=ADMIN):
    found = await world.tell(f"/people {person}", user)
    return await tap(world, found, found.buttons[0]["text"], user)


def changes(world):
    rows = world.rows("SELECT actor, content FROM audit WHERE event = 'roles_changed' ORDER BY seq")
    facts = [(actor, json.loads(content)) for actor, content in rows]
    return [(actor, c["change"], c["person"], c["roles"]) for actor, c in facts]


async def test_a_role_is_given_and_only_that_changes_in_a_file_from_windows(world):
    def saved(text):
        return codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()

    world.policy.write_bytes(saved(STAFF))
    world.telegram.names[MEMBER] = "Mia"
    await world.start()
    assert "Only an admin" in (await world.tell("/people", MEMBER)).text
    await world.tell("/people", chat=GROUP)
    listing = await world.sees("Mia – member")
    assert "Mia" not in world.telegram.shown(GROUP)
    screen = await tap(world, listing, "Mia")
    assert "Only an admin" in await world.toast(world.press(screen, "Give finance", MEMBER))
    assert "only role" in await world.toast(world.press(screen, "Take member"))
    world.press(screen, "Give finance")
    world.press(screen, "Give finance")
    await world.sees("Roles: finance, member")
    await world.sees("User111 gave Mia (222) the role finance.", SECOND_ADMIN)
    await world.quiet()
    assert world.policy.read_bytes() == saved(STAFF.replace("finance: []", "finance: [222]"))
    assert changes(world) == [(ADMIN, "give", MEMBER, ["finance", "member"])]


async def test_removal_asks_first_ends_their_calls_and_no_old_button_brings_them_back(world):
    await world.start(STAFF + "approval: {approvers: [admin]}\n")
    world.ask(pay(), user=MEMBER)
    await world.card()
    screen = await screen_of(world, MEMBER)
    question = await tap(world, screen, "Remove")
    assert "222" in world.policy.read_text()
    world.press(question, "Yes, remove")
    await world.sees("User111 removed User222 (222).")
    assert "no longer" in await world.toast(world.press(screen, "Give finance"))
    assert "222" not in world.policy.read_text() and "# Mia" in world.policy.read_text()
    assert world.rows("SELECT state FROM calls") == [("denied",)]


async def test_of_two_admins_who_remove_each_other_one_stays_and_cannot_leave(world):
    await world.start(STAFF)
    first = await tap(world, await screen_of(world, SECOND_ADMIN), "Remove")
    second = await tap(world, await screen_of(world, ADMIN, SECOND_ADMIN), "Remove", SECOND_ADMIN)
    world.press(first, "Yes, remove")
    world.press(second, "Yes, remove", SECOND_ADMIN)
    await world.until(lambda: changes(world), "a removal")
    await world.quiet()
    [(left, *_)] = changes(world)
    assert f"admin: [{left}]" in world.policy.read_text()
    own = await screen_of(world, left, left)
    assert "last admin" in await world.toast(world.press(own, "Remove", left))


async def test_errands_left_by_a_crash_are_checked_again_and_recorded_once(world):
    await world.start(STAFF)
    await world.stop()
    for person, kind, words in [
        (SECOND_ADMIN, "change_roles", ["112", "remove", ""]),  # the file was written already
        (SECOND_ADMIN, "change_roles", ["112", "remove", ""]),
        (SECOND_ADMIN, "change_roles", ["222", "give", "admin"]),
        (SECOND_ADMIN, "add_member", ["999"]),
        (ADMIN, "change_roles", ["111", "remove", ""]),
    ]:
        sql = "INSERT INTO errands (chat, person, kind, words) VALUES (?, ?, ?, ?)"
        world.rows(sql, str(person), person, kind, json.dumps(words))
    await world.start(written := STAFF.replace("111, 112", "111"))
    await world.sees("last admin")
    await world.until(lambda: not world.rows("SELECT 1 FROM errands"), "the errands ending")
    assert world.policy.read_text() == written
    assert changes(world) == [(SECOND_ADMIN, "remove", SECOND_ADMIN, [])]


async def test_a_change_warns_of_a_quorum_and_is_refused_while_the_file_is_broken(world):
    await world.start(STAFF + "approval: {approvers: [admin], quorum: 2}\n")
    world.press(await tap(world, await screen_of(world, SECOND_ADMIN), "Remove"), "Yes, remove")
    assert "warning" in (await world.sees("removed 112")).text
    await world.sees("2 people")
    screen = await screen_of(world, MEMBER)
    world.policy.write_text(broken := STAFF + "oops: [\n")
    world.press(screen, "Give finance")
    await world.sees("Nothing has changed")
    assert world.policy.read_text() == broken


async def test_a_hundred_people_come_in_pages_and_can_be_searched(world):
    role = "бухгалтерия-и-финансовый-контроль-компании"
    await world.start(f"roles:\n  admin: [111]\n  {role}: {list(range(1000, 1100))}\n")
    world.telegram.names |= {1001: "Ann", 1002: "ann"}
    for person in (1001, 1002):
        await world.tell("/help", person)
    page, seen = await world.tell("/people"), set()
    assert page.text.startswith("101 people:\nAnn (1001) – ")
    for _ in range(7):
        seen |= {button["callback_data"] for button in page.buttons[:-2]}
        page = await tap(world, page, "Next")
    assert len(seen) == 101 and "Page 1 of 7" in page.text
    assert (await world.tell("/people ANN")).text.startswith("2 people")
    assert (await world.tell("/people Admin")).text.startswith("1 person")
    assert "Nobody" in (await world.tell("/people " + "я" * 200)).text
    screen = await screen_of(world, ADMIN)
    assert all(len(button["callback_data"].encode()) <= 64 for button in screen.buttons)
    assert labelled(screen.buttons, "Take admin")
