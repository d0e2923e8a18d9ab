"""Which calls share a card. Each step keeps its own row, so it is judged and voted on alone."""

from collections import defaultdict
from collections.abc import Iterable

from bot import limits
from bot.gate.copies import has_buttons
from bot.store import Call, Card, Chat, Transaction
from bot.store.tables.cards import random_id


def bundles(calls: Iterable[Call]) -> list[list[Call]]:
    """Sort calls into cards: many of one reply that ask the same people, and the others alone."""
    alike: dict[object, list[Call]] = defaultdict(list)
    for call in calls:
        alike[(call.reply, *call.verdict.approvers) if call.reply else call.id].append(call)
    found = []
    for group in alike.values():
        found += [group] if len(group) > limits.SINGLE_CARDS else [[call] for call in group]
    return found


async def gather_plans(tx: Transaction, calls: list[Call]) -> None:
    """Join the calls' new copies into plans. No step joins later, so a tap covers none unseen."""
    shown: dict[Chat, dict[str, Card]] = defaultdict(dict)
    for card in tx.cards.added:
        if not card.message and not card.plan:
            shown[card.chat][card.call] = card
    for copies in shown.values():
        for steps in bundles(call for call in calls if call.id in copies):
            if len(steps) > 1:
                plan = random_id()
                for call in steps:
                    await tx.cards.update(copies[call.id], plan=plan)


async def steps_of(tx: Transaction, plan: str) -> list[tuple[Card, Call]]:
    """List a plan's steps in the order in which they run."""
    if not plan:
        return []
    cards = {card.call: card for card in await tx.cards.in_plan(plan)}
    return [(cards[call.id], call) for call in await tx.calls.in_plan(plan)]


async def is_decided_as_a_plan(tx: Transaction, call: Call) -> bool:
    """Say whether the call's approvers were shown it only as one step among others."""
    if not call.asked_at:
        return False
    copies = [card for card in await tx.cards.of(call.id) if has_buttons(card, call)]
    return bool(copies) and all(card.plan for card in copies)
