"""Telegram's ids: a group's is negative, and a private chat has its person's."""

from bot.gate import Places
from bot.store import Chat


class TelegramPlaces(Places):
    def private_chat(self, person: int) -> Chat:
        return Chat(person)

    def owner(self, chat: Chat) -> int | None:
        return chat.id if chat.id > 0 else None


PLACES = TelegramPlaces()
