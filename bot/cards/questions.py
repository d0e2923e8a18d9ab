"""An approver's question to the requester, and its answer. No model reads either."""

from bot.cards.notices import tell
from bot.cards.phrases import names_of, title_of, words_of
from bot.store import Call, Card, Outgoing, Transaction
from bot.store.tables.questions import Question
from bot.text import shorten, visible

QUESTION_CHARS = 1000  # and an answer's
QUESTIONS_PER_CALL = 10


def quoted(text: str) -> str:
    return visible(" ".join(shorten(text, QUESTION_CHARS).split()))


async def pass_question_on(tx: Transaction, card: Card, call: Call, asker: int, text: str) -> None:
    """Show the requester an approver's question. The card goes on waiting."""
    if await tx.questions.count_about(call.id) >= QUESTIONS_PER_CALL:
        await tell(tx, card.chat, asker, "question.too_many", most=QUESTIONS_PER_CALL)
        return
    question = Question(call=call.id, card=card.id, asker=asker, chat=call.chat.home)
    await tx.questions.add(question)
    tx.calls.note(call, "question", asker, text=shorten(text, QUESTION_CHARS))
    words, requester = await words_of(tx, call.requester), await names_of(tx, [call.requester])
    name, title = await names_of(tx, [asker]), title_of(call, words)
    if card.plan:
        title = words("plan.named", count=len(await tx.cards.in_plan(card.plan)), title=title)
    said = words("question.asked", name=name, requester=requester, title=title, text=quoted(text))
    own_copies = [
        copy.message for copy in await tx.cards.of(call.id) if copy.chat == call.chat.home
    ]
    under = own_copies[-1] if own_copies else None
    await tx.outbox.add(
        Outgoing(chat=call.chat.home, kind="notice", text=said, under=under, question=question.id)
    )
    if card.chat != call.chat.home:
        await tell(tx, card.chat, asker, "question.passed_on", name=requester)


async def pass_answer_back(tx: Transaction, question: Question, by: int, text: str) -> bool:
    """Put the requester's answer under the asker's card. Return False if it is anyone else's."""
    call, card = await tx.calls.get(question.call), await tx.cards.get(question.card)
    if not call or not card or by != call.requester:
        return False
    tx.calls.note(call, "answer", by, text=shorten(text, QUESTION_CHARS))
    words = await words_of(tx, question.asker)
    said = words("question.answered", name=await names_of(tx, [by]), text=quoted(text))
    await tx.outbox.add(Outgoing(chat=card.chat, kind="notice", text=said, under=card.message))
    if card.chat != call.chat.home:
        name = await names_of(tx, [question.asker])
        await tell(tx, call.chat.home, by, "question.answer_sent", name=name)
    return True
