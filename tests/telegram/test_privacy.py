import pytest

from tests.standins.model import Call
from tests.standins.world import ADMIN, GROUP, MEMBER, SECOND_ADMIN, pay

POLICY = """\
roles: {admin: [111, 112], member: [222, 223]}
groups: [-100500]
default: allow
tools:
  remember: {action: allow, irreversible: false}
  schedule_task: {action: allow, irreversible: false}
  pay: {irreversible: true}
"""
OWNERS = [
    ({"user": ADMIN}, "workspace"),
    ({"user": MEMBER}, "workspaces/222"),
    ({"user": MEMBER, "chat": GROUP, "thread": 7}, "workspaces/-100500_7"),
]
OTHERS = [
    {"user": 223},
    {"user": ADMIN, "chat": GROUP},
    {"user": MEMBER, "chat": GROUP, "thread": 8},
]


async def ask(world, place, *steps, **more):
    await world.done(world.ask(*steps, **place, **more), place.get("chat", place["user"]))


async def leave_secrets(world, place):
    await ask(world, place, Call("remember", {"fact": "zebra-memory"}), text="word zebra-history")
    await ask(world, place, document=world.telegram.document("a.txt", b"word zebra-file"))
    assert all(f"zebra-{kind}" in str(world.model.requests[-1]) for kind in ("memory", "file"))


@pytest.mark.parametrize("owner, folder", OWNERS)
async def test_no_tool_reaches_another_chats_history_memory_or_uploads(world, owner, folder):
    await world.start(POLICY)
    await leave_secrets(world, owner)
    file = world.home / folder / "uploads" / "a.txt"
    assert file.exists()
    paths = [
        "uploads/a.txt",
        str(file),
        *(f"{up}/{folder}/uploads/a.txt" for up in ("..", "../..")),
    ]
    calls = [Call("read_file", {"path": path}) for path in paths]
    calls += [Call("search_history", {"query": "word"}), Call("search_files", {"text": "word"})]
    for other in OTHERS + [{"user": SECOND_ADMIN}] * (folder != "workspace"):
        await ask(world, other, calls)
        assert "zebra" not in str(world.model.requests[-1])
        assert not any("Error" in result for result in world.model.results()[-2:])


async def test_admins_share_files_and_nothing_else(world):
    await world.start(POLICY)
    await leave_secrets(world, {"user": ADMIN})
    calls = [
        Call("read_file", {"path": "uploads/a.txt"}),
        Call("search_history", {"query": "word"}),
    ]
    await ask(world, {"user": SECOND_ADMIN}, calls)
    request = str(world.model.requests[-1])
    assert "zebra-file" in request and request.count("zebra") == 1


async def test_commands_in_a_group_show_nothing_from_a_private_chat(world):
    await world.start(POLICY)
    await leave_secrets(world, {"user": ADMIN})
    world.ask(pay("zebra"))
    await world.card("zebra")
    for command in ("/memory", "/export", "/pending", "/tasks", "/grants", "/undo", "/audit"):
        answer = await world.tell(command, chat=GROUP)
        assert "zebra" not in answer.text and not answer.document
