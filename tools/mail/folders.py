"""Finding a folder by its name, or by what it is for."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field

from tools.errors import QuotingError
from tools.mail.account import one_line

MAX_FOLDER_CHARS = 200
MOST_FOLDERS_NAMED = 30
# Each use has the flags that mark it (RFC 6154), and its usual names on a server with none.
USES = {
    "inbox": ((), ("inbox",)),
    "archive": ((r"\archive", r"\all"), ("archive", "archives", "архив")),
    "sent": ((r"\sent",), ("sent", "sent items", "sent messages", "отправленные")),
    "drafts": ((r"\drafts",), ("drafts", "черновики")),
    "junk": ((r"\junk",), ("junk", "spam", "junk email", "bulk mail", "спам")),
    "trash": ((r"\trash",), ("trash", "deleted items", "deleted messages", "корзина")),
}
EMPTIED_IN_TIME = ("trash", "junk")


@dataclass(frozen=True)
class Folder:
    name: str
    flags: frozenset[str]  # in lower case

    @property
    def holds_all_mail(self) -> bool:
        return r"\all" in self.flags

    def has_name(self, name: str) -> bool:
        """Compare in any letter case, and without the prefix that some servers put on all."""
        own = self.name.casefold()
        return name.casefold() in (own, own.removeprefix("inbox."), own.removeprefix("inbox/"))

    def is_for(self, use: str) -> bool:
        flags, names = USES[use]
        return not self.flags.isdisjoint(flags) or any(map(self.has_name, names))


def folder_for(use: str, folders: list[Folder]) -> Folder | None:
    flags, names = USES[use]
    by_flag = [folder for flag in flags for folder in folders if flag in folder.flags]
    by_name = [folder for name in names for folder in folders if folder.has_name(name)]
    return next(iter(by_flag + by_name), None)


def find_folder(wanted: str, folders: list[Folder]) -> Folder:
    """Pick one of the server's own folders, so that no name from a model reaches a command."""
    if wanted in USES:
        found = folder_for(wanted, folders)
    else:
        exact = [folder for folder in folders if folder.name == wanted]
        found = next(iter(exact + [each for each in folders if each.has_name(wanted)]), None)
    if not found:
        raise QuotingError(f"There is no folder {wanted!r}. Choose from: {names_of(folders)}.")
    return found


def names_of(folders: list[Folder]) -> str:
    names = [one_line(folder.name, MAX_FOLDER_CHARS) for folder in folders[:MOST_FOLDERS_NAMED]]
    return ", ".join(names) + (" …" if len(folders) > MOST_FOLDERS_NAMED else "")


def use_or_name(text: str) -> str:
    """Spell a use such as "Trash" in one way, for the policy's rules."""
    name = text.strip()
    return name.casefold() if name.casefold() in USES else name


FolderName = Annotated[str, Field(max_length=MAX_FOLDER_CHARS), AfterValidator(use_or_name)]
