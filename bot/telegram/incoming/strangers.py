"""People without a role: they never reach the model, and cost little however many they are."""

import secrets
import time
from dataclasses import dataclass, field

from telegram import User

from bot.agent.source import Core, notify, offer_admins
from bot.cards.card import one_line
from bot.gate import policy_file as policies
from bot.locales import words_for
from bot.policy import ADMIN
from bot.store import Chat, Transaction

PAIRING_SECONDS = 3600


@dataclass
class Throttle:
    """Lets each key through once in a period, and only so many keys."""

    most: int
    seconds: float
    _passed: dict[int, float] = field(default_factory=dict)

    def allows(self, key: int) -> bool:
        now = time.monotonic()
        self._passed = {k: at for k, at in self._passed.items() if at > now - self.seconds}
        if key in self._passed or len(self._passed) >= self.most:
            return False
        self._passed[key] = now
        return True


class Strangers:
    def __init__(self, core: Core) -> None:
        self.core = core
        self.answers = Throttle(most=20, seconds=300)
        self.offers = Throttle(most=10, seconds=3600)
        self.taps = Throttle(most=20, seconds=60)
        self._code, self._code_expires = "", 0.0

    def pairing_link(self, bot_name: str) -> str:
        self._code = secrets.token_urlsafe(16)
        self._code_expires = time.time() + PAIRING_SECONDS
        return f"https://t.me/{bot_name}?start={self._code}"

    async def receive(self, tx: Transaction, chat: Chat, user: User, text: str) -> None:
        if self.answers.allows(user.id):
            words = words_for(user.language_code or "")
            await notify(tx, chat, words("chat.stranger", id=user.id))
        if text.partition(" ")[0] == "/start" and self.offers.allows(user.id):
            name = one_line(user.full_name + (f" @{user.username}" if user.username else ""), 80)
            await tx.people.meet(user.id, user.full_name, user.language_code or "")  # to welcome
            data = f"add_member:{user.id}"
            await offer_admins(self.core, tx, "policy.stranger", data, name=name, id=user.id)

    async def pair(self, tx: Transaction, chat: Chat, user: User, text: str) -> bool:
        """Whoever opens the link first becomes admin."""
        if chat.is_group or self.core.policy.admins or time.time() > self._code_expires:
            return False
        if not secrets.compare_digest(text.encode(), f"/start {self._code}".encode()):
            return False
        words = words_for(
            (await tx.people.meet(user.id, user.full_name, user.language_code or "")).language
        )
        problem = await policies.extend(self.core, tx, ("roles", ADMIN), user.id, by=user.id)
        await notify(tx, chat, problem or f"{words('chat.paired')}\n\n{words('chat.welcome')}")
        self._code_expires = self._code_expires if problem else 0
        return True
