"""Which messages are meant for the bot."""

import re
from collections import deque

from telegram import Bot, Message

from bot.store import Chat, Transaction
from bot.telegram.incoming.recent import Recent
from bot.telegram.places import PLACES

# Telegram reports these as messages, though nobody has said anything.
HAPPENINGS = (
    "pinned_message",
    "forum_topic_created",
    "forum_topic_edited",
    "chat_background_set",
    "message_auto_delete_timer_changed",
)


class Attention:
    def __init__(self, bot: Bot, commands: set[str], recent: Recent) -> None:
        self.bot, self._commands, self._recent = bot, commands, recent
        self._mention = re.compile(rf"(?<!\w)@{re.escape(bot.username)}\b", re.IGNORECASE)
        # In a group, the caption that mentions us may come with an album's last piece.
        self._album_pieces: deque[Message] = deque(maxlen=100)

    async def is_for_us(
        self,
        tx: Transaction,
        chat: Chat,
        message: Message,
        text: str,
        command: re.Match[str] | None,
    ) -> bool:
        by_a_bot = message.from_user and message.from_user.is_bot and not message.sender_chat
        if by_a_bot or message.is_automatic_forward or any(message[name] for name in HAPPENINGS):
            return False
        if command and command[2]:
            return command[2].lower() == self.bot.username.lower()
        if not PLACES.is_group(chat):
            return True
        if command:  # a group may have other bots
            return command[1].lower() in self._commands
        if await self._is_addressed(tx, chat, message, text):
            return True
        if message.media_group_id:
            self._album_pieces.append(message)
        return False

    def without_mention(self, text: str) -> str:
        return self._mention.sub("", text, 1).strip()

    def take_pieces_before(self, message: Message) -> list[Message]:
        album = (message.chat_id, message.media_group_id)
        pieces = [m for m in self._album_pieces if (m.chat_id, m.media_group_id) == album]
        for piece in pieces:
            self._album_pieces.remove(piece)
        return pieces

    async def _is_addressed(self, tx: Transaction, chat: Chat, message: Message, text: str) -> bool:
        answered = message.reply_to_message
        # In a topic, every message counts as a reply to the one that opened it.
        if answered and answered.from_user == self.bot.bot and not answered.forum_topic_created:
            return True
        if self._mention.search(text):
            return True
        sender = message.from_user and message.from_user.id
        if sender and self._recent.follows_on(chat, sender, message):
            return True
        return any(item.ready_at and item.sender == sender for item in await tx.inbox.queued(chat))
