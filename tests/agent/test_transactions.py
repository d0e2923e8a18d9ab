"""While the bot holds a transaction every chat waits, so it must not touch the home folder."""

import sys
from pathlib import Path

from tests.agent.test_receipts import READ_MAIL, preset, receipt_for, write
from tests.standins.model import Call
from tests.standins.world import pay


def holder_of_a_transaction():
    """Name the innermost function on the stack that was given a transaction, or return ""."""
    frame = sys._getframe()
    while frame:
        if "tx" in frame.f_code.co_varnames[: frame.f_code.co_argcount]:
            return frame.f_code.co_qualname
        frame = frame.f_back
    return ""


async def test_no_file_is_touched_by_code_that_was_given_a_transaction(world, monkeypatch):
    (world.home / "prompt.md").write_text("Be brief.")
    await world.start(preset("personal"))
    touched = set()

    def watch(method):
        def watched(path, *arguments, **named):
            if path.is_relative_to(world.home) and (holder := holder_of_a_transaction()):
                touched.add((holder, path.name))
            return method(path, *arguments, **named)

        return watched

    for name in ("open", "stat", "exists", "is_file", "resolve", "iterdir", "glob"):
        monkeypatch.setattr(Path, name, watch(getattr(Path, name)))
    receipt = await receipt_for(world, READ_MAIL, write("list"), Call("list_files"))
    world.press(receipt, "Undo")
    await world.sees("Undone")
    await world.tell("/tools")
    tag = world.ask(pay("eve@outside.test"))
    world.press(await world.card("eve"), "Approve")
    await world.done(tag)
    assert not touched
