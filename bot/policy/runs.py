"""The `runs` operator: which commands a shell text runs."""

import posixpath
from functools import lru_cache

from bot.policy.shell import commands_in, holds_words
from bot.policy.spelling import fold


@lru_cache(maxsize=4096)
def words_of(prefix: str) -> list[str]:
    commands = commands_in(prefix)
    return commands[0] if commands else prefix.split()


def begins(words: list[str], prefix: str) -> bool:
    return words[: len(words_of(prefix))] == words_of(prefix)


def runs(text: str, prefixes: list[str]) -> bool | None:
    """Say whether every command begins with a prefix. None if some do, or might."""
    commands = commands_in(text)
    if commands is None:
        return None
    if all(any(begins(words, prefix) for prefix in prefixes) for words in commands):
        return True
    held = (holds_words(" ".join(words), prefix) for words in commands for prefix in prefixes)
    return None if any(held) else False


def shows_sign_of(text: str, prefixes: list[str]) -> bool:
    """Say whether the text gives cause to deny it, which takes more than being hard to read."""
    commands = commands_in(text)
    if commands is None:
        return any(holds_words(text, prefix) for prefix in prefixes)
    return any(begins_loosely(words, prefix) for words in commands for prefix in prefixes)


def begins_loosely(words: list[str], prefix: str) -> bool:
    """Compare without letter case or the program's folder, so that /usr/bin/git counts as git."""

    def loose(command: list[str]) -> list[str]:
        return [fold(word) for word in (posixpath.basename(command[0]), *command[1:])]

    return loose(words[: len(words_of(prefix))]) == loose(words_of(prefix))


def is_plain(text: str, allowed: list[str], denied: list[str]) -> bool:
    """Say whether the text can be read, with no denied words inside a command.

    `sudo git push` hides `git push`. So does `git -C . push`, even if `git` is allowed, but
    `git log --grep push` doesn't if `git log` is.
    """
    commands = commands_in(text)
    if commands is None:
        return False
    for prefix in denied:
        unrelated = [other for other in allowed if not begins(words_of(prefix), other)]
        for words in commands:
            is_vouched_for = any(begins(words, other) for other in unrelated)
            if not is_vouched_for and holds_words(" ".join(words), prefix):
                return False
    return True
