"""/usage. A group sees only what was used in it."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import TypeVar

from bot.agent.budgets import Budgets
from bot.cards.phrases import names_of, one_line
from bot.store import Chat, Spending
from bot.telegram.commands.visit import Visit
from bot.telegram.places import PLACES

DAYS = 30
MOST_LINES = 20
Key = TypeVar("Key")


def totals(rows: Iterable[Spending], by: Callable[[Spending], Key]) -> list[tuple[Key, int]]:
    tokens = Counter[Key]()
    for row in rows:
        tokens[by(row)] += row.tokens
    return tokens.most_common(MOST_LINES)


async def show(budgets: Budgets, visit: Visit, _: str) -> None:
    words, today = visit.words, budgets.today()
    rows = await visit.tx.usage.since(today - timedelta(DAYS - 1))
    if visit.in_group:
        rows = [row for row in rows if row.chat == visit.chat]
    own = [row for row in rows if row.person == visit.person.id]
    used = sum(row.tokens for row in own if row.day == str(today))
    key = "usage.today_here" if visit.in_group else "usage.today"
    lines = [words(key, count=used, tokens=words.number(used))]
    if limit := budgets.limit_of(visit.person.id):
        when = words.moment(budgets.resets_at(), visit.zone)
        lines.append(words("usage.limit", tokens=words.number(limit), when=when))
    if not visit.has_model:  # what an earlier one used is still listed
        lines = [words("no_model.in_use")]
    sections = {"usage.by_model": totals(own, lambda row: row.model)}
    if visit.by_admin and rows != own:
        people = totals(rows, lambda row: row.person)
        sections["usage.by_person"] = [(await names_of(visit.tx, [p]), n) for p, n in people]
    visible = rows if visit.by_admin else own
    if not visit.in_group and any(PLACES.is_group(row.chat) for row in visible):
        sections["usage.by_chat"] = [
            (await name_of_chat(visit, chat), tokens)
            for chat, tokens in totals(visible, lambda row: row.chat)
        ]
    for heading, section in sections.items():
        if section:
            lines += ["", words(heading, count=DAYS)]
        lines += [f"{name}: {words.number(tokens)}" for name, tokens in section]
    await visit.send("\n".join(lines))


async def name_of_chat(visit: Visit, chat: Chat) -> str:
    if owner := PLACES.owner(chat):
        return await names_of(visit.tx, [owner])
    title = one_line((await visit.tx.conversations.find(chat)).title, 40) or str(chat.id)
    return f"{title} #{chat.topic}" if chat.topic else title
