"""Answering a card from Telegram: with a button, or by typing."""

import json
import re
import time

from telegram import Message

from bot.cards.card import covered_by, literal, one_line, title_of
from bot.gate import answers
from bot.gate import edits as editing
from bot.locales import FILES, words_for
from bot.store import Button, Call, Card
from bot.store.tables.cards import random_id
from bot.telegram.commands.visit import Visit
from bot.telegram.outgoing.cards import MOST_ARGUMENTS
from bot.text import shorten

EDIT_SECONDS = 600
ACTIONS = ("approve", "reject", "approve_all", "grant", "edit")


async def on_card_tap(visit: Visit, action: str, subject: str) -> str:
    core, tx, person = visit.core, visit.tx, visit.person.id
    card_id, _, argument = subject.partition(":") if action == "edit" else (subject, "", "")
    card = await tx.cards.get(card_id)
    if not card or not (call := await tx.calls.get(card.call)) or action not in ACTIONS:
        return visit.words("tap.gone")
    tapped = None if argument or card.chat != visit.chat else visit.tapped
    if tapped and not await tx.cards.at(card.chat, tapped):
        # A send that timed out and was repeated left this copy. It closes with the others.
        await tx.cards.add(card.model_copy(update={"id": random_id(), "message": tapped}))
    if action == "edit":
        return await begin_edit(visit, card, call, argument)
    # Answering the card gives up an edit of it, or their next message would be taken as a value.
    answered = await covered_by(tx, card) if action == "approve_all" else [call]
    for each in answered:
        await end_edit(visit, each.id)
    if action == "approve_all":
        return await answers.approve_all(core, tx, card, person)
    answer = {"approve": answers.approve, "grant": answers.grant}.get(action, answers.reject)
    return await answer(core, tx, call, person)


def edit_key(visit: Visit) -> str:
    return f"editing:{visit.chat}:{visit.person.id}"


async def end_edit(visit: Visit, call_id: str) -> bool:
    """Whether this person was typing a value for this call."""
    edit = await visit.tx.state.get(edit_key(visit))
    if not edit or edit[0] != call_id:
        return False
    await visit.tx.state.clear(edit_key(visit))
    return True


def cancel_button(visit: Visit, call_id: str = "") -> list[Button]:
    return [Button(visit.words("edit.cancel"), f"cancel:{call_id}")]


async def begin_edit(visit: Visit, card: Card, call: Call, picked: str) -> str:
    standing = await answers.standing(visit.core, visit.tx, call, visit.person.id)
    if isinstance(standing, str):
        return standing
    arguments, title = json.loads(call.arguments), title_of(call, visit.words)
    names = {str(number): name for number, name in enumerate(list(arguments)[:MOST_ARGUMENTS])}
    if not (name := names.get("0" if len(names) == 1 else picked)):
        await visit.tx.state.clear(edit_key(visit))
        rows = [[Button(one_line(name, 40), f"edit:{card.id}:{n}")] for n, name in names.items()]
        await visit.send(visit.words("edit.which", title=title), [*rows, cancel_button(visit)])
        return ""
    if picked:
        await visit.dismiss()
    await visit.tx.state.set(edit_key(visit), [call.id, name, time.time() + EDIT_SECONDS])
    key = "edit.type_in_group" if visit.chat.is_group else "edit.type"
    prompt = visit.words(
        key, name=one_line(name, 40), value=shorten(literal(arguments[name]), 3000)
    )
    await visit.send(prompt, [cancel_button(visit, call.id)])
    return ""


async def cancel(visit: Visit, call_id: str) -> str:
    if call_id and not await end_edit(visit, call_id):
        return visit.words("tap.gone")  # the edit is over, or is someone else's
    await visit.dismiss()
    return visit.words("edit.cancelled")


async def on_typed(visit: Visit, message: Message, text: str) -> bool:
    """Whether the text was an answer to a card, rather than something for the model."""
    tx, quoted = visit.tx, message.reply_to_message
    card = await tx.cards.at(visit.chat, quoted.id) if quoted else None
    call = await tx.calls.get(card.call) if card else None
    if edit := await tx.state.get(edit_key(visit)):
        edited, name, until = edit
        await tx.state.clear(edit_key(visit))
        is_about_it = not call or call.id == edited
        if time.time() < until and is_about_it and not await was_withdrawn(visit, edited):
            if problem := await finish_edit(visit, edited, name, text):
                await tx.state.set(edit_key(visit), [edited, name, time.time() + EDIT_SECONDS])
                refusal = visit.words("edit.refused", problem=one_line(problem, 1000))
                await visit.send(refusal, [cancel_button(visit, edited)])
            return True
    is_theirs = call and call.state == "pending" and visit.person.id in call.verdict.approvers
    if is_bare_yes(text) and (is_theirs or await is_facing_a_card(visit)):
        await visit.say("chat.use_buttons")
    elif call and is_theirs:
        answer = await answers.reject(visit.core, tx, call, visit.person.id, text)
        model_answers_here = visit.chat == call.chat and call.report != "quiet"
        if not model_answers_here or call.state != "rejected":
            await visit.send(answer)
    else:
        return False
    return True


async def was_withdrawn(visit: Visit, call_id: str) -> bool:
    """As by /new in this chat, after which a message is a fresh request."""
    call = await visit.tx.calls.get(call_id)
    return bool(call and call.chat == visit.chat and call.state == "cancelled" and not call.ending)


async def finish_edit(visit: Visit, call_id: str, name: str, typed: str) -> str:
    """Returns what is wrong with the value."""
    core, tx, person = visit.core, visit.tx, visit.person.id
    call = await tx.calls.get(call_id)
    standing = await answers.standing(core, tx, call, person) if call else visit.words("tap.gone")
    if not call or isinstance(standing, str):
        await visit.say("edit.too_late", outcome=standing)
        return ""
    return await editing.edit(core, tx, call, person, name, typed)


def is_bare_yes(text: str) -> bool:
    said = re.findall(r"\w+|[👍👌✅]", text.casefold())
    known = {word for language in FILES for word in words_for(language)("chat.yes").split()}
    return bool(said) and known.issuperset(said)


async def is_facing_a_card(visit: Visit) -> bool:
    """A card of theirs is newer than anything that the model has said here."""
    newest = await visit.tx.history.newest(visit.chat, 0, 1)
    cards = await visit.tx.cards.open_in(visit.chat, newest[0].created_at if newest else 0)
    calls = [await visit.tx.calls.get(card.call) for card in cards]
    return any(call and visit.person.id in call.verdict.approvers for call in calls)
