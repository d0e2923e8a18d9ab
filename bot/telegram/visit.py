"""One update from someone who holds a role, inside the transaction that records it."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.agent.core import Core
from bot.locales import Words, words_for
from bot.store import Button, Chat, Outgoing, Person, Transaction


@dataclass(frozen=True)
class Visit:
    core: Core
    tx: Transaction
    chat: Chat
    person: Person

    @property
    def words(self) -> Words:
        return words_for(self.person.language)

    @property
    def by_admin(self) -> bool:
        return self.core.is_admin(self.person.id)

    async def send(self, text: str, buttons: Sequence[list[Button]] = ()) -> None:
        item = Outgoing(chat=self.chat, kind="notice", text=text, buttons=list(buttons))
        await self.tx.outbox.add(item)

    async def say(self, key: str, /, **values: object) -> None:
        """Not twice over, if a burst of messages all earn the same answer."""
        text = self.words(key, **values)
        if not await self.tx.outbox.holds(self.chat, text):
            await self.send(text)
