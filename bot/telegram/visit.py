"""One update from someone who holds a role, inside the transaction that records it."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.agent.cards import names_of
from bot.agent.core import Core, notify
from bot.locales import Words, words_for
from bot.store import Button, Chat, Outgoing, Person, Transaction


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

    async def send_file(self, name: str, content: bytes) -> None:
        await self.tx.outbox.add(Outgoing(chat=self.chat, kind="file", text=name, content=content))

    async def dismiss(self) -> None:
        """Take away the message whose button was tapped."""
        if self.tapped:
            await self.tx.outbox.add(Outgoing(chat=self.chat, kind="delete", text=str(self.tapped)))

    async def say(self, key: str, /, **values: object) -> None:
        """Not twice over, if a burst of messages all earn the same answer."""
        text = self.words(key, **values)
        if not await self.tx.outbox.holds(self.chat, text):
            await self.send(text)
