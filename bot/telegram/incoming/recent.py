"""What people have just sent, by which one act of sending and a real edit are recognised.

It is kept in memory alone. Forgetting it costs at worst a second turn, or a needless notice.
"""

from typing import NamedTuple, TypeVar

from telegram import Message

from bot.store import Chat
from bot.telegram.incoming import content

K = TypeVar("K")
V = TypeVar("V")
ACT_GAP_SECONDS = 2  # by Telegram's clock, so a backlog is divided as it was sent
ACT_SECONDS = 30
RECENT_MESSAGES = 5000


class Act(NamedTuple):
    began_at: float
    last_at: float
    last_message: int


class Recent:
    def __init__(self) -> None:
        self._acts: dict[tuple[Chat, int], Act] = {}
        self._contents: dict[tuple[int, int], int] = {}

    def follows_on(self, chat: Chat, person: int, message: Message) -> bool:
        """Say whether this is a forward that was sent together with the person's last message."""
        act, sent_at = self._acts.get((chat, person)), message.date.timestamp()
        return bool(
            act
            and message.forward_origin
            and message.id > act.last_message
            and sent_at <= min(act.last_at + ACT_GAP_SECONDS, act.began_at + ACT_SECONDS)
        )

    def note_queued(self, chat: Chat, person: int, message: Message) -> None:
        began_at = sent_at = message.date.timestamp()
        if self.follows_on(chat, person, message):
            began_at = self._acts[chat, person].began_at
        keep(self._acts, (chat, person), Act(began_at, sent_at, message.id))

    def note_content(self, message: Message) -> bool:
        """Remember what a message says, and say whether that differs from what it said before."""
        key = (message.chat_id, message.id)
        now = hash((content.words_in(message), content.hidden_links(message), files_in(message)))
        before = self._contents.get(key)
        keep(self._contents, key, now)
        return now != before


def files_in(message: Message) -> tuple[str, ...]:
    files = (*message.photo, message.document, message.audio, message.video)
    return tuple(file.file_unique_id for file in files if file)


def keep(newest: dict[K, V], key: K, value: V) -> None:
    newest.pop(key, None)
    newest[key] = value
    if len(newest) > RECENT_MESSAGES:
        del newest[next(iter(newest))]
