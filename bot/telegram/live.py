"""Signs of life while a turn is under way."""

import asyncio
import contextlib

from telegram.error import TelegramError

from bot.agent.core import Progress
from bot.locales import Words
from bot.store import Chat
from bot.telegram.sender import Sender

QUIET_SECONDS = 0.4  # a reply faster than this costs no extra call
TYPING_SECONDS = 4  # Telegram shows "typing" for five


class Live(Progress):
    def __init__(self, sender: Sender) -> None:
        self.sender = sender
        self._tasks: dict[Chat, asyncio.Task[None]] = {}

    def thinking(self, chat: Chat) -> None:
        if chat not in self._tasks:
            self._tasks[chat] = asyncio.create_task(self._keep_typing(chat))

    def using(self, chat: Chat, tool: str, words: Words) -> None:
        self.thinking(chat)

    def finished(self, chat: Chat) -> None:
        if task := self._tasks.pop(chat, None):
            task.cancel()

    async def _keep_typing(self, chat: Chat) -> None:
        await asyncio.sleep(QUIET_SECONDS)
        while True:
            with contextlib.suppress(TelegramError):
                to = self.sender.addresses.current(chat)
                await self.sender.bot.send_chat_action(to, "typing", chat.topic or None)
            await asyncio.sleep(TYPING_SECONDS)
