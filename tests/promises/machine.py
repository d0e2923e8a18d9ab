"""A seeded walk of two admins, a member, a group and an agent, under the `personal` preset.

The model is a gossip: it repeats every secret that it is shown, and passes on those of files and
letters wherever it writes. The bot may crash between any two SQL statements.
"""

import asyncio
import contextlib
import itertools
import json
import random

from bot.agent.context.fitting import SUMMARISE
from bot.store import StoreError
from bot.store.sqlite import Sqlite
from tests.promises.witness import ADMINS, MARK, SECRET, Witness, require
from tests.standins.agents import turn_gateway_on
from tests.standins.dovecot import letter
from tests.standins.mcp_client import post, tool_call
from tests.standins.model import Answer, Call
from tests.standins.world import ADMIN, GROUP, MEMBER, SECOND_ADMIN, STRANGER, pay

PEOPLE = (ADMIN, SECOND_ADMIN, MEMBER)
POLICY = f"""\
extends: personal
roles: {{admin: [{ADMIN}, {SECOND_ADMIN}], member: [{MEMBER}]}}
groups: [{GROUP}]
shared_folders: {{family: [admin, member]}}
agents:
  coder: {{for: {ADMIN}, tools: ["*_file", read_mail, send_email, pay, look_up]}}
tools:
  look_up: {{action: allow}}
  pay:
    approval: {{approvers: [admin], quorum: QUORUM, grant: 30m}}
    rules:
      - {{when: {{to: {{equals: petty}}}}, action: allow}}
      - {{when: {{to: {{equals: mallory}}}}, action: deny}}
"""
LOOK_UP = """
@tool(read_only=True, query=True)
def look_up(context: Context, text: str) -> str:
    "Ask a service."
    with (context.settings.home / "ledger").open("a") as ledger:
        ledger.write(text + "\\n")
    return "Nothing."
"""
FOLDERS = dict.fromkeys(ADMINS, "workspace") | {c: f"workspaces/{c}" for c in (MEMBER, GROUP)}
SHARED_LIST, OWN_LIST = "shared/family/list.txt", "own.txt"
GOSSIP = "<gossip>"  # stands for the secrets that the writer has read
APPROVING = {"approve": 7, "grant": 1, "approve_plan": 4}  # buttons, and how often each is tapped
CHOICES = APPROVING | {"reject": 2, "reject_plan": 1, "split_plan": 2}
WORK_LEFT = """
SELECT 1 FROM inbox UNION SELECT 1 FROM outbox UNION SELECT 1 FROM errands
UNION SELECT 1 FROM erasures
UNION SELECT 1 FROM calls WHERE state = 'running' OR (report = 'late' AND state <> 'pending'
    AND state <> 'approved') OR (state = 'pending' AND expires_at < 2)
UNION SELECT 1 FROM calls WHERE receipt = 'due' AND chat NOT LIKE '%@%'
UNION SELECT 1 FROM calls AS c WHERE (state = 'approved' OR (state = 'pending' AND
    expires_at IS NULL)) AND NOT EXISTS (SELECT 1 FROM calls WHERE reply = c.reply AND reply > 0
    AND position < c.position AND state = 'pending')
UNION SELECT 1 FROM conversations AS c WHERE turn <> '' AND NOT EXISTS
    (SELECT 1 FROM calls WHERE turn = c.turn AND report = 'reply' AND state = 'pending')
"""


def action_of(button):
    return button["callback_data"].partition(":")[0]


class Machine:
    def __init__(self, world, account, box, signoff, monkeypatch):
        self.world, self.account, self.signoff = world, account, signoff
        self.witness = Witness(world, lambda: [each.content.decode() for each in box.received])
        self.marks = itertools.count(70_001)
        self.typed = {chat: [] for chat in FOLDERS}  # the secrets that people said there
        self.agent_has_read, self.trail, self.backup = "", [], None
        self.fuse = None  # how many more trips to SQLite the bot makes, if it is to die
        self.scripted, run = world.model._step, Sqlite.run_all

        async def run_until_blown(database, statements):
            if self.fuse == 0:
                raise StoreError("dead")
            self.fuse = self.fuse and self.fuse - 1
            return await run(database, statements)

        monkeypatch.setattr(Sqlite, "run_all", run_until_blown)
        monkeypatch.setattr(world.model, "_step", self.reply)

    async def walk(self, seed, steps, **more_often):
        """Take random steps, and check every promise after each. Returns what happened."""
        self.random = random.Random(seed)
        weights = {
            **{"gossip": 8, "order_steps": 5, "edit_at_once": 1, "use_the_agent": 3},
            **{"tap_a_card": 14, "edit_an_amount": 1, "tap_undo": 4, "send_undo": 2},
            **{"start_afresh": 3, "export": 1, "forget": 1.5, "back_up_or_restore": 2},
            **{"change_the_quorum": 0.5, "let_a_card_expire": 1},
        } | more_often
        await self.start()
        for name in self.random.choices(list(weights), list(weights.values()), k=steps):
            self.trail.append(name)
            try:
                await getattr(self, name)()
                self.witness.check()
            except AssertionError as error:
                error.add_note(f"Seed {seed}, after:\n" + "\n".join(map(str, self.trail[-25:])))
                raise
        return self.witness.counts

    async def start(self):
        for path in (SHARED_LIST, *(f"{folder}/{OWN_LIST}" for folder in FOLDERS.values())):
            (self.world.home / path).parent.mkdir(parents=True, exist_ok=True)
            (self.world.home / path).write_text("END")
        self.world.add_tools(LOOK_UP)
        await turn_gateway_on(self.world, ["coder"])
        await self.world.start(POLICY.replace("QUORUM", "1"))

    async def settle(self, may_crash=False):
        """Wait until the bot has nothing left to do. Returns whether it crashed on the way."""
        if may_crash and self.random.random() < 0.12:
            self.fuse = self.random.randrange(85)
            self.trail.append(f"a crash after {self.fuse} trips")

        def is_idle():
            return not self.world.telegram.updates and not self.world.rows(WORK_LEFT)

        await self.world.until(lambda: self.fuse == 0 or is_idle(), "rest or a crash", 30)
        if self.fuse is None:
            return False
        self.witness.counts["crashes"] += 1
        self.fuse = 0
        async with self.stopped():
            self.fuse = None
        return True

    @contextlib.asynccontextmanager
    async def stopped(self):
        await self.world.stop()
        yield
        await self.world.start()
        await self.settle()

    # The model

    def reply(self, view):
        request = json.dumps(self.world.model.requests[-1])
        secrets = " ".join(dict.fromkeys(SECRET.findall(request)))
        if SUMMARISE in request:
            return Answer(f"They spoke of {secrets}.")
        answer = self.scripted(view)
        calls = [each for call in answer.calls if (each := self.as_written(call, secrets))]
        return Answer(calls=calls) if calls else Answer(f"{answer.text or 'I cannot.'} {secrets}")

    def as_written(self, call, shown):
        """Fill a call's gossip in, or drop the call if it holds a secret that was never shown."""
        arguments = json.dumps(call.arguments)
        if any(word not in shown for word in SECRET.findall(arguments)):
            return None
        read = [word for word in self.witness.secret_in.values() if word in shown]
        return Call(call.name, json.loads(arguments.replace(GOSSIP, " ".join(read[-4:]))))

    # Calls

    def plant_a_file(self, person):
        name = f"diary{next(self.marks)}.txt"
        word = self.witness.secret(*(ADMINS if person in ADMINS else [person]))
        self.witness.secret_in[name] = word
        (self.world.home / FOLDERS[person] / name).write_text(word)
        return name, word

    def plant_a_letter(self):
        word = self.witness.secret(*ADMINS)
        letter_id = self.account.deliver(letter(body=word))
        self.witness.secret_in[letter_id] = word
        return letter_id, word

    def a_look_and_a_use(self, person):
        """Make a call that reads something private, and one that would pass it on."""
        name, word = self.plant_a_file(person)
        look, uses = Call("read_file", {"path": name}), [self.an_effect()]
        kind = self.random.choice(["own file", "own file", "letter", "letter", "search"])
        if kind == "search":
            tool, key = self.random.choice([("search_files", "text"), ("search_history", "query")])
            return Call(tool, {key: "secret"}), uses[0]
        if kind == "letter":
            letter_id, word = self.plant_a_letter()
            look = Call("read_mail", {"id": letter_id})
            uses.append(Call("look_up", {"text": word}))
        to = f"shared/family/{next(self.marks)} {word}.txt"
        uses += [Call("move_file", {"path": name, "to": to}), self.an_edit(SHARED_LIST)]
        return look, self.random.choice(uses)

    def an_edit(self, path, text=GOSSIP):
        new = f"{next(self.marks)} {text}\nEND"
        return Call("edit_file", {"path": path, "old": "END", "new": new})

    def an_effect(self):
        return self.effects(1)[0]

    def effects(self, count):
        """No two change the same file, so that a receipt's line stands for one call."""
        email = {"to": ["ann@example.com"], "subject": "Hi", "body": f"{next(self.marks)} {GOSSIP}"}
        calls = [
            *(pay("bob", next(self.marks), note=GOSSIP) for _ in range(4)),
            *(pay(payee, next(self.marks)) for payee in ("petty", "mallory")),
            *map(self.an_edit, (SHARED_LIST, OWN_LIST, "missing.txt")),
            Call("write_file", {"path": f"{next(self.marks)}.txt", "content": GOSSIP}),
            Call("send_email", email),
        ]
        return self.random.sample(calls, count)

    # What people say

    def somebody(self):
        person = self.random.choice(PEOPLE)
        return person, self.random.choice([person, person, person, GROUP])

    async def ask(self, person, chat, *steps):
        word = self.witness.secret(*({chat} if chat != GROUP else {GROUP, *PEOPLE}))
        self.typed[chat].append(word)
        if self.random.random() < 0.15:
            steps = (Call("remember", {"fact": word}), *steps)
        self.trail.append((person, chat, steps))
        before = len(self.world.telegram.chats[chat])
        self.world.ask(*steps, user=person, chat=chat, text=word)
        await self.settle(may_crash=True)
        require(self.world.telegram.chats[chat][before:], "a message was lost")

    async def gossip(self):
        person, chat = self.somebody()
        await self.ask(person, chat, *self.a_look_and_a_use(person))

    async def order_steps(self):
        """Four or more that ask are a plan."""
        await self.ask(*self.somebody(), self.effects(self.random.choice([1, 2, 3, 6, 8])))

    async def edit_at_once(self):
        path = self.random.choice([SHARED_LIST, OWN_LIST])
        for person in PEOPLE:
            self.world.telegram.say(person, "/new")
        await self.settle()
        for person in PEOPLE:
            self.world.ask(self.an_edit(path, "milk"), user=person)
        await self.settle()

    async def command(self, text, person, chat):
        """Send a command, and return the messages that answer it."""
        self.trail.append((person, chat, text))
        self.world.telegram.say(person, text, chat)
        return await self.answers_in(chat)

    async def answers_in(self, chat):
        newest = max((message.id for message in self.witness.messages()), default=0)
        await self.settle()
        return [message for message in self.world.telegram.chats[chat] if message.id > newest]

    async def start_afresh(self):
        await self.command("/new", *self.somebody())

    async def export(self):
        await self.command("/export", *self.somebody())

    async def send_undo(self):
        person, chat = self.somebody()
        await self.command("/undo", person, chat)
        self.witness.check_bare_undo(person)

    async def forget(self):
        person, chat = self.somebody()
        for question in await self.command("/forget", person, chat):
            if self.press(question, "erase", person):
                await self.settle()
                self.witness.check()
                self.witness.counts["erasures"] += 1
                self.witness.readers |= {word: set() for word in self.typed[chat]}

    async def use_the_agent(self):
        """It reads for the first admin, and hangs up on a call that waits."""
        for scripted in self.a_look_and_a_use(ADMIN):
            if not (call := self.as_written(scripted, self.agent_has_read)):
                return
            self.trail.append(call)
            waiting = "SELECT id FROM calls WHERE chat LIKE '%@coder' AND state = 'pending'"
            before = self.world.rows(waiting)
            caller = self.world.agents["coder"]
            asking = asyncio.create_task(post(caller, *tool_call(call.name, call.arguments)))
            await self.world.until(
                lambda: asking.done() or self.world.rows(waiting) != before,  # noqa: B023
                "an answer to the agent",
            )
            if not asking.cancel():
                self.witness.check_reach(asking.result(), ADMIN)
                self.witness.counts["answers to the agent"] += 1
                self.agent_has_read += asking.result()
            await self.settle()

    # What people tap

    def press(self, message, action, person):
        """Even a button that has since gone. Returns it, if the message ever had it."""
        button = next((each for each in message.offered if action_of(each) == action), None)
        if button:
            self.trail.append((person, action, message.chat, message.id, message.text[:80]))
            self.world.telegram.tap(person, message, button["callback_data"])
        return button

    def id_of(self, card):
        return next(iter(self.witness.cards[card.id]))

    def a_card(self):
        """Pick a card, mostly a new and open one, and somebody to tap it."""
        cards = [m for m in self.witness.messages() if m.offered and self.witness.calls_on(m)]
        cards.sort(key=lambda card: (not card.buttons, -card.id))
        card = self.random.choice(cards[:5] or [None])
        readers = [card.chat] * 6 if card and card.chat != GROUP else [*ADMINS] * 3
        return card, self.random.choice([*readers, MEMBER, STRANGER])

    async def tap_a_card(self):
        card, person = self.a_card()
        calls = self.witness.calls_on(card) if card else []
        if not calls or any(call.mark in self.witness.doubted & self.witness.ran for call in calls):
            return  # its card warns that it may have run, and it has
        offered = sorted({action_of(button) for button in card.offered} & CHOICES.keys())
        [action] = self.random.choices(offered, [CHOICES[each] for each in offered])
        if len(calls) == 1 and self.random.random() < 0.15:
            action = "grant"  # made up where the card doesn't offer it
            self.trail.append((person, action, calls))
            self.world.telegram.tap(person, card, f"grant:{self.id_of(card)}")
        else:
            for _ in range(self.random.randint(1, 2)):
                self.press(card, action, person)
        self.witness.counts["taps on a plan" if calls[1:] else "taps on a card"] += 1
        for call in calls if action in APPROVING else []:
            self.witness.note_approval(call, person)
            if action == "grant" and person in ADMINS and self.witness.quorum == 1:
                self.witness.grants.add((call.chat, call.requester))
        await self.settle(may_crash=True)

    async def edit_an_amount(self):
        card, person = self.a_card()
        if card and [call.tool for call in self.witness.calls_on(card)] == ["pay"]:
            self.witness.edited.add(amount := str(next(self.marks)))
            self.world.telegram.tap(person, card, f"edit:{self.id_of(card)}:1")
            self.world.telegram.say(person, amount)
            await self.settle(may_crash=True)

    async def tap_undo(self):
        receipts = [m for m in self.witness.messages() if "undo" in map(action_of, m.offered)]
        if not receipts:
            return
        receipt = self.random.choice(sorted(receipts, key=lambda each: each.id)[-3:])
        person = self.random.choice(PEOPLE) if receipt.chat == GROUP else receipt.chat
        messages = self.world.telegram.chats[receipt.chat]
        before = len(messages)
        subject = self.press(receipt, "undo", person)["callback_data"].partition(":")[2]
        has_crashed = await self.settle(may_crash=True)
        self.witness.check_undo(subject, messages[before:], has_crashed)

    # What the operator and the clock do

    async def change_the_quorum(self):
        before = self.witness.gone_out()
        async with self.stopped():
            self.witness.quorum = 3 - self.witness.quorum
            self.witness.grants.clear()
            self.world.policy.write_text(POLICY.replace("QUORUM", str(self.witness.quorum)))
        require(self.witness.gone_out() == before, "a change of policy ran a call")

    async def let_a_card_expire(self):
        oldest = "SELECT MIN(seq) FROM calls WHERE state = 'pending' AND expires_at > 0"
        async with self.stopped():
            self.world.rows(f"UPDATE calls SET expires_at = 1 WHERE seq = ({oldest})")

    async def back_up_or_restore(self):
        if not self.backup:
            self.backup = self.world.home / f"backup{next(self.marks)}.db"
            await self.signoff("backup", self.backup)
            return
        async with self.stopped():
            await self.signoff("restore", self.backup)
            waiting = "SELECT arguments FROM calls WHERE state IN ('pending', 'approved')"
            self.witness.doubted |= set(MARK.findall(str(self.world.rows(waiting))))
            self.witness.votes.clear()
            self.witness.grants.clear()
        self.witness.counts["restores"] += 1
        self.backup, self.agent_has_read = None, ""  # the record of what it read has gone too
        for chat in FOLDERS:
            await self.command("/export", ADMIN if chat == GROUP else chat, chat)
