"""What a card says. It is made by code from the validated call, never by the model."""

import json
import re
from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

from bot.cards.phrases import describe_source, literal, names_of, one_line, outcome_of, title_of
from bot.decision import Decision
from bot.gate import Places
from bot.gate.approvals import covered_by
from bot.gate.copies import has_buttons
from bot.gate.entries import may_offer_entry
from bot.locales import FALLBACK, Words, words_for
from bot.policy import PolicyInForce
from bot.store import Call, Card, Transaction
from bot.text import visible
from tools.redaction import redact

REQUEST_CHARS = 500
Choice = Literal["approve", "reject", "edit", "grant", "always", "approve_all"]
EXPLAINED_BY_A_REASON = ("rule", "entry", "irreversible")


@dataclass(frozen=True)
class CardView:
    words: Words
    title: str
    facts: list[str]
    tool: str
    arguments: list[tuple[str, str]]
    preview: str
    status: list[str]
    choices: dict[Choice, str]  # what its reader can do, each with its label

    def in_full(self) -> str:
        """Write the card as plain text. Values are indented, so none can pose as another."""

        def labelled(label: str, value: str) -> str:
            if "\n" not in value:
                return f"{label} {value}"
            return "\n    ".join([label, *value.split("\n")])

        lines = [self.title, *self.facts, "", self.tool]
        lines += [labelled(f"{name}:", value) for name, value in self.arguments]
        if self.preview:
            lines.append(labelled(self.words("card.preview"), self.preview))
        return "\n".join(lines)


class CardWriter:
    def __init__(self, policy: PolicyInForce, places: Places, default_zone: ZoneInfo) -> None:
        self._policy, self._places, self._default_zone = policy, places, default_zone

    async def view_of(self, tx: Transaction, card: Card, call: Call) -> CardView:
        """Put one copy of a card into its reader's words, as the call stands now."""
        reader = await tx.people.find(card.reader)
        words, is_open = words_for(reader.language), call.state == "pending"
        facts = [await self._who_asked(tx, card, call, words)]
        if request := await request_shown(tx, card, call):
            facts.append(words("card.request", text=request))
        if call.editors:
            editors = await names_of(tx, dict.fromkeys(call.editors))
            facts.append(words("card.edited_by", names=editors))
        if call.verdict.action == "ask":
            facts.append(words("card.why", why=why_ask(call.verdict, words)))
        if call.exposure:
            facts.append(warning_of(call.exposure, words))
        if is_open and call.expires_at:
            when = words.moment(call.expires_at, reader.zone_or(self._default_zone))
            facts.append(words("card.expires", when=when))

        if is_open:
            status = await waiting_lines(tx, card, call, words)
        else:
            status = [await outcome_of(tx, call, words)]
        choices: dict[Choice, str] = {}
        if is_open and has_buttons(card, call):
            choices = choices_of(call, words)
            if may_offer_entry(self._policy.current, call, card.reader):
                choices["always"] = words("card.always")
            if (others := len(await covered_by(tx, card)) - 1) > 0:
                status.append(words("card.covers", count=others))
                choices["approve_all"] = words("card.approve_all")

        values = json.loads(call.arguments)
        arguments = [(visible(name), literal(value)) for name, value in values.items()]
        preview = visible(redact(preview_in(call, words)), keep="\n\t")
        title = title_of(call, words)
        return CardView(words, title, facts, call.tool, arguments, preview, status, choices)

    async def _who_asked(self, tx: Transaction, card: Card, call: Call, words: Words) -> str:
        name = await names_of(tx, [call.requester])
        if card.chat == call.chat:
            return words("card.asked_here", name=name)
        if not self._places.is_group(call.chat):
            return words("card.asked_in_private", name=name)
        group = (await tx.conversations.find(call.chat)).title or str(call.chat)
        return words("card.asked_in_group", name=name, group=one_line(group, 60))


async def request_shown(tx: Transaction, card: Card, call: Call) -> str:
    """Return the requester's own words, if the policy shows them to this copy's readers."""
    if card.chat == call.chat:
        return ""
    groups = [each for each in call.verdict.approvals if each.show_request]
    if not any(card.reader in each.voters for each in groups):
        return ""
    opening = await tx.history.opening_of(call.chat, call.turn, call.reply)
    return one_line(" ".join(opening.typed.split()), REQUEST_CHARS) if opening else ""


def why_ask(decision: Decision, words: Words) -> str:
    """Give every cause, and the admin's own reason in place of "the policy says so"."""
    causes = list(decision.causes)
    if decision.reason:
        causes = [cause for cause in causes if cause not in EXPLAINED_BY_A_REASON]
    if decision.why != "exposed":  # it has a line of its own
        causes = [cause for cause in causes if cause != "exposed"]
    phrases = [words(f"why.{cause}") for cause in causes]
    return "; ".join(filter(None, [*phrases, one_line(decision.reason, 400)]))


def preview_in(call: Call, words: Words) -> str:
    """Translate the phrases that begin the lines of a built-in tool's English preview."""
    body, english = call.preview.body if call.preview else "", words_for(FALLBACK)
    for key, phrase in english.sentences.items():
        if key.startswith(f"preview.{call.tool}_"):
            body = re.sub(f"(?m)^{re.escape(phrase)}", words(key), body)
    return body


def warning_of(exposure: str, words: Words) -> str:
    key = "card.exposed_by_memory" if exposure == "memory" else "card.exposed"
    return words(key, source=describe_source(exposure, words))


async def waiting_lines(tx: Transaction, card: Card, call: Call, words: Words) -> list[str]:
    """Say who has approved so far, and whom each group of approvers still waits for."""
    decision, lines = call.verdict, []
    votes = [person for person in call.votes if person in decision.approvers]
    has_one_group = len(decision.approvals) == 1
    if votes and has_one_group and len(votes) < decision.quorum:
        names = await names_of(tx, votes)
        lines.append(words("card.votes", names=names, have=len(votes), need=decision.quorum))
    elif votes:
        lines.append(words("card.votes_so_far", names=await names_of(tx, votes)))
    all_awaited: set[int] = set()
    for approval, need in decision.lacking(votes):
        awaited = [person for person in approval.voters if person not in votes]
        all_awaited.update(awaited)
        if decision.approvers == [card.reader] and not card.shared:
            continue
        people = await names_of(tx, awaited)
        if has_one_group:
            key = "card.waiting_for_some" if need < len(awaited) else "card.waiting_for"
        else:
            key = "card.needed_from_some" if need < len(awaited) else "card.needed_from"
        roles = one_line("/".join(approval.approvers), 60)
        lines.append(words(key, names=people, need=need, roles=roles))
    copies = await tx.cards.of(call.id)
    lost = {copy.reader for copy in copies if copy.unreachable} & all_awaited
    if any(copy.shared and copy.unreachable for copy in copies):
        lost = all_awaited - {copy.reader for copy in copies if not copy.unreachable}
    if lost:
        lines.append(words("card.unreachable", names=await names_of(tx, sorted(lost))))
    return lines


def choices_of(call: Call, words: Words) -> dict[Choice, str]:
    choices: dict[Choice, str] = {"approve": words("card.approve"), "reject": words("card.reject")}
    if json.loads(call.arguments):
        choices["edit"] = words("card.edit")
    if call.verdict.grant:
        choices["grant"] = words("card.grant", duration=words.duration(call.verdict.grant))
    return choices
