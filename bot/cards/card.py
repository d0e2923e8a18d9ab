"""What a card says. It is made by code from the validated call, never by the model."""

import contextlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from bot.agent.source import Core, words_of
from bot.locales import FALLBACK, Words, words_for
from bot.store import Button, Call, Card, Transaction
from bot.text import shorten, visible
from tools.redaction import redact

MAX_NAMES = 8
TITLE_CHARS = 120


@dataclass(frozen=True)
class CardView:
    words: Words
    title: str
    facts: list[str]
    tool: str
    arguments: list[tuple[str, str]]
    preview: str
    status: list[str]
    buttons: list[list[Button]]

    def in_full(self) -> str:
        """As plain text. Values are indented, so that none can pose as another argument."""

        def labelled(label: str, value: str) -> str:
            if "\n" not in value:
                return f"{label} {value}"
            return "\n    ".join([label, *value.split("\n")])

        lines = [self.title, *self.facts, "", self.tool]
        lines += [labelled(f"{name}:", value) for name, value in self.arguments]
        if self.preview:
            lines.append(labelled(self.words("card.preview"), self.preview))
        return "\n".join(lines)


def literal(value: Any) -> str:
    """Text as it is, unless quotes are needed to show where it begins and ends."""
    is_bare = isinstance(value, str) and value.strip() and value == value.strip(" ")
    text = value if is_bare else json.dumps(value, ensure_ascii=False)
    return visible(redact(text), keep="\n\t")


def one_line(text: str, limit: int) -> str:
    return shorten(visible(redact(text)), limit)


def title_of(call: Call, words: Words) -> str:
    """The tool's own, or the language file's for a built-in, or else its name and first values."""
    values = {
        name: ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        for name, value in json.loads(call.arguments).items()
    }
    if call.preview and call.preview.title:
        return one_line(call.preview.title, TITLE_CHARS)
    with contextlib.suppress(KeyError):  # it is no built-in, or its arguments have been erased
        return one_line(words(f"title.{call.tool}", **values), TITLE_CHARS)
    first = [shorten(value, 40) for value in values.values() if value][:3]
    return one_line(" · ".join([words("card.run", tool=call.tool), *first]), TITLE_CHARS)


def preview_in(call: Call, words: Words) -> str:
    """Tools write English. The language file has a built-in's phrases, by how their line begins."""
    body, english = call.preview.body if call.preview else "", words_for(FALLBACK)
    for key, phrase in english.sentences.items():
        if key.startswith(f"preview.{call.tool}_"):
            body = re.sub(f"(?m)^{re.escape(phrase)}", words(key), body)
    return body


def warning_of(exposure: str, words: Words) -> str:
    kind, _, detail = exposure.partition(":")
    key = "card.exposed_by_memory" if kind == "memory" else "card.exposed"
    return words(key, source=words(f"source.{kind}", detail=one_line(detail, 64)))


async def names_of(tx: Transaction, people: Iterable[int]) -> str:
    ids = list(people)
    names = [one_line((await tx.people.find(person)).name, 40) for person in ids[:MAX_NAMES]]
    return ", ".join(names) + (f" +{len(ids) - MAX_NAMES}" if len(ids) > MAX_NAMES else "")


async def outcome_of(tx: Transaction, call: Call, reader: int) -> str:
    """Who decided, and how the call stands. "Approved" is never left to suggest that it ran."""
    words = await words_of(tx, reader)
    key = call.ending if f"outcome.{call.ending}" in words.sentences else call.state
    if call.state == "approved":
        others = await tx.calls.unreported(call.chat)
        earlier = (o for o in others if o.reply == call.reply and o.position < call.position)
        key = "queued" if call.effects and any(not other.ended for other in earlier) else key
    outcome = words(
        f"outcome.{key}",
        name=await names_of(tx, filter(None, [call.decided_by])),
        detail=one_line(call.result.removeprefix("Error: "), 100),
    )
    if call.votes and call.decided_by in call.votes and call.state != "rejected":
        return f"{words('card.approved_by', names=await names_of(tx, call.votes))} {outcome}"
    return outcome


async def view_of(core: Core, tx: Transaction, card: Card, call: Call) -> CardView:
    reader = await tx.people.find(card.reader)
    words, verdict = words_for(reader.language), call.verdict
    place = "here" if card.chat == call.chat else "in_group" if call.chat.is_group else "in_private"
    group = (await tx.conversations.find(call.chat)).title if place == "in_group" else ""
    name = await names_of(tx, [call.requester])
    facts = [words(f"card.asked_{place}", name=name, group=one_line(group or str(call.chat), 60))]
    if call.editors:
        facts.append(words("card.edited_by", names=await names_of(tx, dict.fromkeys(call.editors))))
    if verdict.action == "ask":
        is_plain_rule = verdict.reason and verdict.why in ("rule", "entry", "irreversible")
        causes = [*([] if is_plain_rule else [words(f"why.{verdict.why}")]), verdict.reason]
        facts.append(words("card.why", why=one_line("; ".join(filter(None, causes)), 400)))
    if call.exposure:
        facts.append(warning_of(call.exposure, words))
    is_open = call.state == "pending"
    if is_open and call.expires_at:
        facts.append(
            words("card.expires", when=words.moment(call.expires_at, core.zone_of(reader)))
        )
    can_decide = is_open and card.reader in verdict.approvers
    together = len(await covered_by(tx, card)) if can_decide else 0
    status = (
        await waiting_lines(tx, card, call, words)
        if is_open
        else [await outcome_of(tx, call, card.reader)]
    )
    status += [words("card.covers", count=together - 1)] if together > 1 else []
    return CardView(
        words,
        title_of(call, words),
        facts,
        call.tool,
        [(visible(name), literal(value)) for name, value in json.loads(call.arguments).items()],
        visible(redact(preview_in(call, words)), keep="\n\t"),
        status,
        buttons_of(card, call, words, together > 1) if can_decide else [],
    )


async def waiting_lines(tx: Transaction, card: Card, call: Call, words: Words) -> list[str]:
    approvers, quorum = call.verdict.approvers, call.verdict.quorum
    votes = [person for person in call.votes if person in approvers]
    awaited = [person for person in approvers if person not in votes]
    lines = []
    if votes:
        need = max(quorum, len(votes))
        lines.append(
            words("card.votes", names=await names_of(tx, votes), have=len(votes), need=need)
        )
    if awaited and approvers != [card.reader]:
        need = max(1, quorum - len(votes))
        key = "card.waiting_for_some" if need < len(awaited) else "card.waiting_for"
        lines.append(words(key, names=await names_of(tx, awaited), need=need))
    lost = {c.reader for c in await tx.cards.of(call.id) if c.unreachable and c.reader in awaited}
    if lost:
        lines.append(words("card.unreachable", names=await names_of(tx, sorted(lost))))
    return lines


async def covered_by(tx: Transaction, card: Card) -> list[Call]:
    """The waiting calls that its "Approve all" stands for: only those whose card has arrived."""
    calls = []
    for covered in card.covers:
        shown = await tx.cards.get(covered)
        if shown and (shown.message or shown.id == card.id):
            calls.append(await tx.calls.get(shown.call))
    return [call for call in calls if call and call.state == "pending"]


def buttons_of(card: Card, call: Call, words: Words, with_others: bool) -> list[list[Button]]:
    def button(action: str, **values: str) -> Button:
        return Button(words(f"card.{action}", **values), f"{action}:{card.id}")

    more = [button("edit")] if json.loads(call.arguments) else []
    if call.verdict.grant:
        more.append(button("grant", duration=words.duration(call.verdict.grant)))
    rows = [[button("approve"), button("reject")], more, [button("approve_all")] * with_others]
    return list(filter(None, rows))
