"""The short phrases that name a call, its people and its outcome, wherever those are shown."""

import contextlib
import json
from collections.abc import Iterable
from typing import Any

from bot.gate import Answered
from bot.gate.order import is_held_up
from bot.locales import Words, words_for
from bot.store import Call, Transaction
from bot.text import shorten, visible
from tools.redaction import redact

MAX_NAMES = 8
TITLE_CHARS = 120
ANSWERS = {
    Answered.APPROVED: "tap.approved",
    Answered.COUNTED: "tap.counted",
    Answered.APPROVED_ONCE: "tap.not_granted",
    Answered.REJECTED: "tap.rejected",
    Answered.NOT_YOURS: "tap.not_yours",
    Answered.NOT_OFFERED: "tap.gone",
}


async def words_of(tx: Transaction, person: int) -> Words:
    """Return the sentences of this person's language."""
    return words_for((await tx.people.find(person)).language)


def literal(value: Any) -> str:
    """Show a value as it is, with quotes only where they must mark its beginning and end."""
    is_bare = isinstance(value, str) and value.strip() and value == value.strip(" ")
    text = value if is_bare else json.dumps(value, ensure_ascii=False)
    return visible(redact(text), keep="\n\t")


def one_line(text: str, limit: int) -> str:
    return shorten(visible(redact(text)), limit)


def title_of(call: Call, words: Words) -> str:
    """Name a call by its tool's own title, the language file's, or its name and first values."""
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


def describe_source(source: str, words: Words) -> str:
    """Put the source of untrusted text into words, such as "the file notes.md"."""
    kind, _, detail = source.partition(":")
    return words(f"source.{kind}", detail=one_line(detail, 64))


async def names_of(tx: Transaction, people: Iterable[int]) -> str:
    ids = list(people)
    names = [one_line((await tx.people.find(person)).name, 40) for person in ids[:MAX_NAMES]]
    return ", ".join(names) + (f" +{len(ids) - MAX_NAMES}" if len(ids) > MAX_NAMES else "")


async def outcome_of(tx: Transaction, call: Call, words: Words) -> str:
    """Say who decided, and how the call stands. "Approved" never stands alone, as if it had run."""
    key = call.ending if f"outcome.{call.ending}" in words.sentences else call.state
    if call.state == "approved" and is_held_up(call, await tx.calls.unreported(call.chat)):
        key = "queued"
    outcome = words(
        f"outcome.{key}",
        name=await names_of(tx, filter(None, [call.decided_by])),
        detail=one_line(call.result.removeprefix("Error: "), 100),
    )
    if call.votes and call.decided_by in call.votes and call.state != "rejected":
        return f"{words('card.approved_by', names=await names_of(tx, call.votes))} {outcome}"
    return outcome


async def describe_answer(tx: Transaction, call: Call, answered: Answered, words: Words) -> str:
    """Tell someone what came of their answer to a card."""
    if answered is Answered.NOT_WAITING:
        return await outcome_of(tx, call, words)
    if answered is Answered.ALLOWED:
        return words("tap.granted", duration=words.duration(call.verdict.grant))
    return words(ANSWERS[answered])


def describe_refused_edit(replacement: Call, answered: Answered, words: Words) -> str:
    if answered is Answered.EDIT_REPEATS:
        return words("edit.same")
    if replacement.verdict.why == "no_quorum":
        return words("edit.no_quorum")
    return replacement.verdict.reason or words("edit.denied")
