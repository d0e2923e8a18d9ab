"""One update from someone who holds a role, inside the transaction that records it."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.agent.source import Core, notify
from bot.cards.card import names_of
from bot.locales import Words, words_for
from bot.store import Button, Chat, Outgoing, Person, Transaction

MOST_LISTED = 60  # Telegram takes 100 buttons


@dataclass(frozen=True)
class Visit:
    core: Core
    tx: Transaction
    chat: Chat
    person: Person
    tapped: int | None = None  # the message, if this is a tap on one that we can still reach

    @property
    def words(self) -> Words:
        return words_for(self.person.language)

    @property
    def by_admin(self) -> bool:
        return self.core.is_admin(self.person.id)

    async def name(self) -> str:
        return await names_of(self.tx, [self.person.id])

    async def send(self, text: str, buttons: Sequence[list[Button]] = ()) -> None:
        await notify(self.tx, self.chat, text, buttons)

    async def send_list(
        self, rows: list[tuple[str, str]], section: str, action: str, note: str = ""
    ) -> None:
        """Numbered lines, each with a button that carries `action` and the row's id."""
        if not rows:
            return await self.say(f"{section}.none")
        numbered = list(enumerate(rows[:MOST_LISTED], start=1))
        lines = [self.words(f"{section}.heading"), *(f"{n}. {line}" for n, (line, _) in numbered)]
        lines += [f"… +{len(rows) - MOST_LISTED}"] if len(rows) > MOST_LISTED else []
        buttons = [
            Button(self.words(f"{section}.button", number=number), f"{action}:{row_id}")
            for number, (_, row_id) in numbered
        ]
        grid = [buttons[start : start + 3] for start in range(0, len(buttons), 3)]
        return await self.send("\n".join([*lines, "", note]).strip(), grid)

    async def send_file(self, name: str, content: bytes) -> None:
        await self.tx.outbox.add(Outgoing(chat=self.chat, kind="file", text=name, content=content))

    async def dismiss(self) -> None:
        """Take away the message whose button was tapped. Never a card, whatever the data says."""
        if self.tapped and not await self.tx.cards.at(self.chat, self.tapped):
            await self.tx.outbox.add(Outgoing(chat=self.chat, kind="delete", text=str(self.tapped)))

    async def say(self, key: str, /, **values: object) -> None:
        """Not twice over, if a burst of messages all earn the same answer."""
        text = self.words(key, **values)
        if not await self.tx.outbox.holds(self.chat, text):
            await self.send(text)
