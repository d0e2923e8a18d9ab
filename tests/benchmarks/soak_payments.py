"""The soak's payments: how people ask for and decide them, and what their cards must say."""

import itertools
from collections import Counter

from tests.benchmarks.soak_world import CANCELLED, DONE, ENDINGS, NOT_RUN, UNKNOWN, Exchange
from tests.standins.model import Answer
from tests.standins.world import ADMIN, SECOND_ADMIN, STRANGER, pay

ADMINS = (ADMIN, SECOND_ADMIN)
SMALLEST_PLAN = 4
TAPS_ON_A_CARD = {"wrong person": 20, "approve": 45, "approve twice": 20, "reject": 15}
TAPS_ON_A_PLAN = {
    "wrong person": 20,
    "approve": 25,
    "approve twice": 15,
    "reject": 15,
    "one by one": 25,
}


class Payments(Exchange):
    """One reply's payments, each with an amount of its own."""

    def __init__(self, world, chance, chat, amounts):
        super().__init__(world, chance, chat)
        self.amounts, self.undecided, self.approved = amounts, set(amounts), set()
        self.is_plan = len(amounts) >= SMALLEST_PLAN
        self.split_by = None  # the admin who asked for the plan's steps one by one
        step = Answer(calls=[pay("bob", amount) for amount in amounts])
        self.tags.append(world.ask(step, user=chat))
        step.text = f"paying {self.tags[0]}"
        self.replies += [step.text, *(f"ended {amount}." for amount in amounts)]
        if chance.random() < 0.25:  # chatting on makes the results come late
            self.ask()

    def act(self):
        if self.is_plan and not self.split_by:
            if self.undecided and (plan := self.card_to_tap(self.amounts[0], is_plan=True)):
                self.tap(plan, self.amounts, is_plan=True)
            return
        for amount in sorted(self.undecided):
            if card := self.card_to_tap(amount, is_plan=False):
                self.tap(card, [amount], is_plan=False)

    def card_to_tap(self, amount, is_plan):
        admin = self.split_by or self.chance.choice(ADMINS)
        cards = self.telegram.cards[admin, amount]
        offering = [
            card for card in cards if card.offered and ("A plan of" in card.text) == is_plan
        ]
        return offering[-1] if offering else None

    def tap(self, card, amounts, is_plan):
        weights = TAPS_ON_A_PLAN if is_plan else TAPS_ON_A_CARD
        approve, reject = ("Approve all", "Reject all") if is_plan else ("Approve", "Reject")
        [kind] = self.chance.choices(list(weights), list(weights.values()))
        self.taps[f"{'plan' if is_plan else 'card'} taps: {kind}"] += 1
        if kind == "wrong person":
            self.world.press(card, approve, self.chance.choice([self.chat, STRANGER]))
            return
        if kind == "one by one":
            self.split_by = card.chat
            self.world.press(card, "One by one", card.chat)
            return
        self.undecided.difference_update(amounts)
        if kind != "reject":
            ledger = self.world.ledger
            self.approved.update(amount for amount in amounts if f"bob {amount}" not in ledger)
        self.world.press(card, reject if kind == "reject" else approve, card.chat)
        if kind == "approve twice" or (kind == "reject" and self.chance.random() < 0.5):
            self.world.press(card, approve, card.chat)

    def is_over(self):
        return not self.lost_replies() and not self.lost_cards()

    def lost_cards(self):
        """Those that never came, or never said how their call ended."""
        places = itertools.product((self.chat, *ADMINS), self.amounts)
        return sum(not self.telegram.endings(*place) for place in places)

    def said_to_have(self, ending):
        places = itertools.product((self.chat, *ADMINS), self.amounts)
        return {amount for chat, amount in places if ending in self.telegram.endings(chat, amount)}

    def count(self, ledger):
        runs = [amount for amount in ledger if amount in self.amounts]
        ran, said = set(runs), {ending: self.said_to_have(ending) for ending in ENDINGS}
        # No payment fails, so only an unknown outcome is a reason to cancel the later ones.
        stopped = {amount for amount in self.amounts if any(n < amount for n in said[UNKNOWN])}
        cancelled = said[CANCELLED] & stopped
        endings = Counter(amount for each in (DONE, NOT_RUN, UNKNOWN) for amount in said[each])
        untrue = (said[DONE] - ran) | (said[NOT_RUN] & ran) | (said[CANCELLED] - stopped)
        untrue |= {amount for amount, number in endings.items() if number > 1}
        facts = {
            "gated calls": len(self.amounts),
            "plans": self.is_plan,
            "calls that ran": len(ran),
            "calls ending unknown": len(said[UNKNOWN]),
            "unknown calls that ran": len(said[UNKNOWN] & ran),
            "calls cancelled after those": len(cancelled),
        }
        faults = {
            "unapproved runs": len(ran - self.approved),
            "double runs": len(runs) - len(ran),
            "runs out of turn": len(ran & stopped) + (runs != sorted(runs)),
            "lost cards": self.lost_cards(),
            "lost approvals": len(self.approved - ran - said[UNKNOWN] - cancelled),
            "untrue cards": len(untrue),
        }
        return facts, faults
