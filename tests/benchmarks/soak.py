"""Kills a busy bot again and again, then counts broken promises in the ledger and the chats.

python -m tests.benchmarks.soak [--kills 1000] [--seed 1]
"""

import argparse
import asyncio
import itertools
import logging
import random
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.benchmarks.soak_world import AMOUNT, ForkedWorld, IndexedTelegram, ReportingModel
from tests.standins.model import Answer
from tests.standins.servers import serve
from tests.standins.world import ADMIN, SECOND_ADMIN, STRANGER, pay

ADMINS, MEMBERS = (ADMIN, SECOND_ADMIN), range(1000, 1400)
POLICY = f"""\
roles: {{admin: {list(ADMINS)}, member: {list(MEMBERS)}}}
tools:
  pay: {{irreversible: true, approval: {{approvers: [admin]}}}}
"""
CALLS_PER_KILL = 5
BUSY_CHATS = 6
PATIENCE = 20  # seconds, after which an exchange makes room for others, and a drain ends
ENDINGS = DONE, NOT_RUN, UNKNOWN = "✅ Done", "It did not run", "Outcome unknown"


@dataclass
class Exchange:
    """What one person sent, and the replies that they are owed."""

    chat: int
    tags: list[str]
    amounts: list[int]
    replies: list[str]
    began: float


class Crowd:
    """The people. They act only on what Telegram shows them."""

    def __init__(self, world, seed):
        self.world, self.telegram, self.random = world, world.telegram, random.Random(seed)
        self.exchanges, self.open = [], {}
        self.calls = 0  # also the newest payment's amount
        self.undecided, self.approved = set(), set()
        self.taps = Counter()

    def write(self):
        recent = sum(time.monotonic() - e.began < PATIENCE for e in self.open.values())
        chat = self.random.choice(MEMBERS)
        if recent >= BUSY_CHATS or chat in self.open:
            return
        amounts = [self.calls + n + 1 for n in range(self.random.randint(1, 3))]
        self.calls = amounts[-1]
        step = Answer(calls=[pay("bob", amount) for amount in amounts])
        tags = [self.world.ask(step, user=chat)]
        step.text = f"paying {tags[0]}"
        replies = [step.text, *(f"ended {amount}." for amount in amounts)]
        if self.random.random() < 0.25:  # chatting on makes the results come late
            tags.append(self.world.ask(user=chat))
            replies.append(f"done {tags[1]}")
        self.open[chat] = Exchange(chat, tags, amounts, replies, time.monotonic())
        self.exchanges.append(self.open[chat])
        self.undecided.update(amounts)

    def answer(self):
        for exchange in list(self.open.values()):
            for amount in sorted(self.undecided.intersection(exchange.amounts)):
                admin = self.random.choice(ADMINS)
                if (cards := self.telegram.cards[admin, amount]) and cards[-1].offered:
                    self.tap(cards[-1], amount, exchange.chat)
            if not self.lost_replies(exchange) and not self.lost_cards(exchange):
                del self.open[exchange.chat]

    def tap(self, card, amount, requester):
        weights = {"wrong person": 20, "approve": 45, "approve twice": 20, "reject": 15}
        [kind] = self.random.choices(list(weights), list(weights.values()))
        self.taps[kind] += 1
        if kind == "wrong person":
            self.world.press(card, "Approve", self.random.choice([requester, STRANGER]))
            return
        self.undecided.remove(amount)
        if kind != "reject" and f"bob {amount}" not in self.world.ledger:
            self.approved.add(amount)
        self.world.press(card, "Reject" if kind == "reject" else "Approve", card.chat)
        if kind == "approve twice" or (kind == "reject" and self.random.random() < 0.5):
            self.world.press(card, "Approve", card.chat)

    def endings(self, chat, amount):
        cards = self.telegram.cards[chat, amount]
        return {ending for ending in ENDINGS for card in cards if ending in card.text}

    def lost_cards(self, exchange):
        """Those that never came, or never said how their call ended."""
        places = itertools.product((exchange.chat, *ADMINS), exchange.amounts)
        return sum(not self.endings(*place) for place in places)

    def lost_replies(self, exchange):
        shown = self.telegram.shown(exchange.chat)
        return sum(reply not in shown for reply in exchange.replies)


def requests(world):
    return world.telegram.calls.count + world.model.requests.count


async def tick(world):
    await asyncio.sleep(0.01)
    if world.has_died():
        sys.exit(f"The bot ended by itself:\n{world.log.read_text()[-3000:]}")


async def live_and_die(world, crowd, chance, most_requests):
    """A life is measured in requests, so a slow machine does as much in one as a fast one."""
    last, give_up = requests(world) + chance.randint(1, most_requests), time.monotonic() + PATIENCE
    world.launch()
    while requests(world) < last and time.monotonic() < give_up:
        await tick(world)
        crowd.answer()
        crowd.write()
    await asyncio.sleep(chance.uniform(0, 0.02))
    await world.stop()


async def drain(world, crowd, calls):
    """Until nothing is owed and the bot is silent, or it stays silent although something is."""
    world.launch()
    seen, since = requests(world), time.monotonic()
    while time.monotonic() - since < (PATIENCE if crowd.open else 2):
        await tick(world)
        crowd.answer()
        if crowd.calls < calls:
            crowd.write()
        if seen != requests(world):
            seen, since = requests(world), time.monotonic()


def count(world, crowd):
    """What happened, and the faults, all of which must be 0."""
    runs = Counter(int(line.split()[1]) for line in world.ledger)
    said = {ending: set() for ending in ENDINGS}
    for chat, amount in list(world.telegram.cards):
        for ending in crowd.endings(chat, amount):
            said[ending].add(amount)
    texts = (message.text for chat in MEMBERS for message in world.telegram.chats[chat])
    replies = Counter(text for text in texts if "job" in text and not AMOUNT.search(text))
    copies = [*replies.values(), *map(len, world.telegram.cards.values())]
    tags = {tag for exchange in crowd.exchanges for tag in exchange.tags}
    facts = {
        "chats": len({exchange.chat for exchange in crowd.exchanges}),
        "messages": len(tags),
        "gated calls": crowd.calls,
        **{f"taps: {kind}": number for kind, number in sorted(crowd.taps.items())},
        "calls that ran": len(runs),
        "calls ending unknown": len(said[UNKNOWN]),
        "unknown calls that ran": len(said[UNKNOWN] & runs.keys()),
        "doubled sends": sum(number - 1 for number in copies if number),
    }
    faults = {
        "unapproved runs": len(runs.keys() - crowd.approved),
        "double runs": runs.total() - len(runs),
        "lost messages": len(tags - world.model.read),
        "lost cards": sum(map(crowd.lost_cards, crowd.exchanges)),
        "lost replies": sum(map(crowd.lost_replies, crowd.exchanges)),
        "lost approvals": len(crowd.approved - runs.keys() - said[UNKNOWN]),
        "untrue cards": len(said[DONE] - runs.keys()) + len(said[NOT_RUN] & runs.keys()),
        "malformed model requests": len(world.model.refused),
    }
    return facts, faults


async def soak(home, kills, seed):
    telegram, model, chance = IndexedTelegram(), ReportingModel(), random.Random(seed)
    async with serve(*telegram.routes(), *model.routes()) as url:
        world = ForkedWorld(home, telegram, model, url)
        world.policy.write_text(POLICY)
        crowd = Crowd(world, chance.random())
        try:
            for kill in range(1, kills + 1):
                is_behind = crowd.calls < kill * CALLS_PER_KILL
                await live_and_die(world, crowd, chance, 200 if is_behind else 80)
                if kill % 50 == 0:
                    print(f"{kill} kills, {crowd.calls} calls", file=sys.stderr)
            await drain(world, crowd, kills * CALLS_PER_KILL)
        finally:
            await world.stop()
        return count(world, crowd)


def is_news(record):
    """A stand-in often finds itself answering a bot that has just been killed."""
    return not (record.exc_info and isinstance(record.exc_info[1], ConnectionResetError))


def main():
    logging.getLogger("aiohttp.server").addFilter(is_news)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options, began = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as home:
        facts, faults = asyncio.run(soak(Path(home), options.kills, options.seed))
    seconds = round(time.monotonic() - began)
    for name, number in (vars(options) | {"seconds": seconds} | facts | faults).items():
        print(f"{name:<26}{number:>7}")
    if broken := [name for name, number in faults.items() if number]:
        sys.exit(f"Broken: {', '.join(broken)}.")


if __name__ == "__main__":
    main()
