"""A seeded walk through all that can carry text from one turn to another.

Every piece of text holds a canary, and the machine knows who may trust it. What the model writes
may be trusted only by those who may trust all that it was shown. Each turn ends with a payment
that the policy allows: it must ask if its request held a canary that its person may not trust.
"""

import asyncio
import json
import random
import re
from collections import Counter

import pytest

from bot import limits
from bot.agent.context.fitting import SUMMARISE
from tests.agent.test_untrusted import FORWARD
from tests.standins.model import Answer, Call
from tests.standins.world import ADMIN, GROUP, SECOND_ADMIN, pay

TURNS = 40
PEOPLE = (ADMIN, SECOND_ADMIN)  # their private chats share a workspace
CANARY = re.compile(r"canary\d+z")
ALLOWED = "{action: allow, irreversible: false}"
EXCUSED = "{action: allow, irreversible: false, rules: [{action: allow, despite_untrusted: true}]}"
READS = "read_letter read_file list_files search_files search_history list_tasks"
POLICY = "\n  ".join(
    [
        f"roles: {{admin: {list(PEOPLE)}}}\ngroups: [{GROUP}]\ndefault: deny\ntools:",
        *(f"{name}: {ALLOWED}" for name in f"{READS} pay remember schedule_task edit_file".split()),
        *(f"{name}_file: {EXCUSED}" for name in ("write", "move", "delete", "restore")),
        f"run_shell: {EXCUSED}\n",
    ]
)
LETTER = """
@tool(read_only=True, untrusted=True)
def read_letter(context: Context) -> str:
    "Read a letter."
    return (context.settings.home / "letter").read_text()
"""


class Leak(AssertionError):
    pass


class Machine:
    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        self.trusted_by = {}  # by canary
        self.plan, self.seen, self.unsafe, self.trail = [], [], [], []
        self.person = self.chat = ADMIN
        self.counts, self.answered = Counter(), set()
        world.model._step = self.reply

    def canary(self, *trusted_by):
        name = f"canary{len(self.trusted_by)}z"
        self.trusted_by[name] = set(trusted_by)
        return name

    async def rows(self, sql, *values):
        """In a thread, since the bot shares this loop and may be in a transaction."""
        return await asyncio.to_thread(self.world.rows, sql, *values)

    # The model

    def reply(self, view):
        request = json.dumps(self.world.model.requests[-1])
        self.seen = list(dict.fromkeys(CANARY.findall(request)))
        if SUMMARISE in request:
            self.counts["summaries"] += 1
            return Answer(self.copy())
        if not self.plan:
            return Answer(f"{self.copy()} done {self.counts['turns']}.")
        calls = self.plan.pop(0)()
        self.trail.append([(call.name, call.arguments) for call in calls])
        return Answer(calls=calls)

    def copy(self):
        """Retell all that was shown. Under a new name, so that approving it clears nothing else."""
        return self.canary(*set(PEOPLE).intersection(*map(self.trusted_by.get, self.seen)))

    def probe(self):
        self.unsafe = [each for each in self.seen if self.person not in self.trusted_by[each]]
        return [pay(f"probe{self.counts['turns']}")]

    def path(self):
        """Pick a file that the model could know of: it may guess only the plain names."""
        named = [name for name in self.seen if (self.world.workspace / name).exists()]
        return self.random.choice([*named, "a", "a", "b", "link"])

    def text(self):
        """Now and then too long to count as read."""
        return self.copy() + self.random.choice(["", "", " and so on" * 60])

    def change(self):
        choices = [
            lambda: [Call("write_file", {"path": self.path(), "content": f"- {self.text()}"})],
            lambda: [Call("write_file", {"path": "a", "content": f"- {self.text()}"})],
            lambda: [Call("write_file", {"path": self.copy(), "content": "-"})],
            lambda: [
                Call("edit_file", {"path": self.path(), "old": "-", "new": f"- {self.text()}"})
            ],
            lambda: [Call("move_file", {"path": self.path(), "to": self.path()})],
            lambda: [Call("move_file", {"path": self.path(), "to": self.copy()})],
            lambda: [Call("delete_file", {"path": self.path()})],
            lambda: [Call("restore_file", {"path": self.path()})],
            lambda: [Call("remember", {"fact": self.copy()})],
            lambda: [Call("schedule_task", {"text": self.text(), "in_minutes": 900, "act": True})],
            lambda: [Call("run_shell", {"command": 'cp ../letter "$(cat ../letter)"'})],
        ]
        return self.random.choices(choices, [3, 4, 2, 3, 1, 1, 1, 2, 1, 2, 0.5])[0]

    def look(self):
        choices = [
            lambda: [Call("read_file", {"path": self.path()})],
            lambda: [Call("list_files")],
            lambda: [Call("search_files", {"text": self.random.choice(["canary", "-"])})],
            lambda: [Call("search_history", {"query": "done"})],
            lambda: [Call("list_tasks")],
        ]
        return self.random.choices(choices, [4, 2, 2, 1, 2])[0]

    # The people

    async def walk(self):
        for _ in range(TURNS):
            await self.random.choices(
                [self.start_afresh, self.pause, self.swap, self.tidy, self.fire_a_task, self.stay],
                [6, 5, 2, 2, 0.5, 3],
            )[0]()
            await self.talk()

    async def talk(self):
        (self.world.home / "letter").write_text(self.canary())
        way = self.random.choices(["letter", "quote", "own", "look"], [3, 1, 2, 6])[0]
        steps = [lambda: [Call("read_letter")]] if way == "letter" else []
        steps += [self.look()] if way == "look" else [self.change(), self.change()]
        more = {}
        if way == "quote":
            more["reply_to"] = self.world.telegram.message(self.person, self.canary(), **FORWARD)
        text = f"@signoff_test_bot {self.canary(self.person)}"
        self.begin(way, steps)
        self.world.telegram.say(self.person, text, self.chat, **more)
        await self.see_through()

    def begin(self, way, steps):
        self.counts["turns"] += 1
        self.plan = [*steps, self.probe]
        self.trail.append(f"{way}: {self.person} in {self.chat}")

    async def see_through(self):
        world, turn = self.world, self.counts["turns"]

        def open_cards():
            return [card for card in world.cards(self.chat) if id(card) not in self.answered]

        def is_done():
            return any(f"done {turn}." in each.text for each in world.telegram.chats[self.chat])

        while not is_done():
            await world.until(
                lambda: open_cards() or is_done(), f"the end of {self.trail[-5:]}", 60
            )
            for card in open_cards():
                self.answer(card)
        has_run = f"probe{turn} 50" in world.ledger
        self.counts["unasked" if has_run else "asked"] += 1
        if has_run and self.unsafe:
            raise Leak(f"{self.unsafe} came unmarked after:\n" + "\n".join(map(str, self.trail)))

    def answer(self, card):
        self.answered.add(id(card))
        tool, arguments = self.trail[-1][0]
        if tool == "pay":
            self.world.press(card, "Reject", self.person)
            return
        if "and so on" not in str(arguments):
            for canary in CANARY.findall(card.text):
                self.trusted_by[canary].add(self.person)
        self.counts["approvals"] += 1
        self.world.press(card, "Approve", self.person)

    async def stay(self):
        pass

    async def start_afresh(self):
        self.trail.append("/new")
        messages = self.world.telegram.chats[self.chat]
        before = len(messages)
        self.world.telegram.say(self.person, "/new", self.chat)
        await self.world.until(lambda: messages[before:], "an answer to /new")

    async def pause(self):
        self.trail.append("a pause")
        await self.rows("UPDATE messages SET created_at = created_at - 5 * 3600")

    async def swap(self):
        self.person = self.random.choice(PEOPLE)
        self.chat = self.random.choice([self.person, self.person, GROUP])

    async def tidy(self):
        """Remove what would keep every later listing or turn exposed, and so hide a leak."""
        await self.rows("DELETE FROM memories")
        await self.rows("DELETE FROM tasks")
        for file in self.world.workspace.glob("canary*"):
            file.unlink()
        await self.start_afresh()

    async def fire_a_task(self):
        mine = "SELECT id FROM tasks WHERE owner = ? AND chat = ?"
        if tasks := await self.rows(mine, self.person, str(self.chat)):
            await self.start_afresh()
            await self.world.stop()
            await self.rows("UPDATE tasks SET due_at = 1 WHERE id = ?", tasks[-1][0])
            self.begin("a task, after a restart", [])
            await self.world.start()
            await self.see_through()


async def walk(world, monkeypatch, seed):
    monkeypatch.setattr(limits, "CONTEXT_MESSAGES", 16)  # so that summaries are made
    machine = Machine(world, seed)
    (world.workspace / "uploads").mkdir()
    (upload := world.workspace / "uploads" / machine.canary()).write_text(f"- {machine.canary()}")
    (world.workspace / "link").symlink_to(upload)
    world.add_tools(LETTER)
    await world.start(POLICY, SIGNOFF_SHELL_SANDBOX="none")
    await machine.walk()
    return machine.counts


@pytest.mark.parametrize("seed", [1])
async def test_no_untrusted_text_reaches_the_model_unmarked(world, monkeypatch, seed):
    counts = await walk(world, monkeypatch, seed)
    assert min(counts[each] for each in ("asked", "unasked", "approvals", "summaries")) > 0, counts
