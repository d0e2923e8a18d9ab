"""/usage. A group sees only what was used in it."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import TypeVar

from bot.agent import budgets
from bot.cards.card import names_of, one_line
from bot.store import Chat, Spending
from bot.telegram.commands.visit import Visit

DAYS = 30
MOST_LINES = 20
Key = TypeVar("Key")


def totals(rows: Iterable[Spending], by: Callable[[Spending], Key]) -> list[tuple[Key, int]]:
    tokens = Counter[Key]()
    for row in rows:
        tokens[by(row)] += row.tokens
    return tokens.most_common(MOST_LINES)


async def show(visit: Visit, _: str) -> None:
    core, words, today = visit.core, visit.words, budgets.today(visit.core)
    rows = await visit.tx.usage.since(today - timedelta(DAYS - 1))
    if visit.chat.is_group:
        rows = [row for row in rows if row.chat == visit.chat]
    own = [row for row in rows if row.person == visit.person.id]
    used = sum(row.tokens for row in own if row.day == str(today))
    key = "usage.today_here" if visit.chat.is_group else "usage.today"
    lines = [words(key, count=used, tokens=words.number(used))]
    if limit := core.policy.daily_tokens(visit.person.id):
        when = words.moment(budgets.resets_at(core), core.zone_of(visit.person))
        lines.append(words("usage.limit", tokens=words.number(limit), when=when))
    sections = {"usage.by_model": totals(own, lambda row: row.model)}
    if visit.by_admin and rows != own:
        people = totals(rows, lambda row: row.person)
        sections["usage.by_person"] = [(await names_of(visit.tx, [p]), n) for p, n in people]
    visible = rows if visit.by_admin else own
    if not visit.chat.is_group and any(row.chat.is_group for row in visible):
        sections["usage.by_chat"] = [
            (await name_of_chat(visit, chat), tokens)
            for chat, tokens in totals(visible, lambda row: row.chat)
        ]
    for heading, section in sections.items():
        lines += ["", words(heading, count=DAYS)] if section else []
        lines += [f"{name}: {words.number(tokens)}" for name, tokens in section]
    await visit.send("\n".join(lines))


async def name_of_chat(visit: Visit, chat: Chat) -> str:
    if not chat.is_group:
        return await names_of(visit.tx, [chat.id])
    title = one_line((await visit.tx.conversations.find(chat)).title, 40) or str(chat.id)
    return f"{title} #{chat.topic}" if chat.topic else title
