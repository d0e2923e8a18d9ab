"""The soak's erasures: a chat says its own word and sends /forget, and the disk is searched."""

import contextlib
import string

from tests.benchmarks.soak_world import Exchange
from tests.standins.model import Call

QUESTION, ERASED = "Erase this chat's history and memory for good?", "history and memory are erased"
# The search index stores a word without the start that it shares with the one before.
WORD_LETTERS, LETTERS_SOUGHT = 24, 16


class Erasure(Exchange):
    def __init__(self, world, chance, chat):
        super().__init__(world, chance, chat)
        self.word = "".join(chance.choices(string.ascii_lowercase, k=WORD_LETTERS - 1)) + "x"
        self.asked_at = self.confirmed_at = 0  # as the ids of messages
        self.was_stored = self.was_told = self.was_left = False
        self.ask(Call("remember", {"fact": f"Says {self.word}"}), text=f"My word is {self.word}.")

    def act(self):
        if not self.asked_at:
            if not self.lost_replies():
                self.was_stored = self.is_on_disk()
                self.asked_at = self.telegram.say(self.chat, "/forget")["message"]["message_id"]
        elif not self.confirmed_at:
            if questions := self.messages(QUESTION, after=self.asked_at):
                self.confirmed_at = questions[-1].id
                self.world.press(questions[-1], "Erase", self.chat)
        elif self.messages(ERASED, after=self.confirmed_at):
            self.was_told, self.was_left = True, self.is_on_disk()

    def is_on_disk(self):
        for file in (self.world.home / "data").glob("signoff.db*"):
            with contextlib.suppress(FileNotFoundError):  # the log comes and goes
                if self.word[-LETTERS_SOUGHT:].encode() in file.read_bytes():
                    return True
        return False

    def is_over(self):
        return self.was_told

    def count(self, _):
        facts = {"erasures": bool(self.confirmed_at), "words on disk beforehand": self.was_stored}
        faults = {
            "erasures never told": not self.was_told,
            "erased words on disk": self.was_left or (self.was_told and self.is_on_disk()),
        }
        return facts, faults
