"""A letter's short id, such as 412-kqzabcde: its UID, a mark of its folder, and a check.

The check covers the account, the folder, its UIDVALIDITY and the UID. So an id that is mistyped, or
older than a renumbering of the folder, names no letter instead of another one.
"""

import hashlib
import re
from string import ascii_lowercase
from typing import Annotated

from pydantic import AfterValidator

FOLDER_LETTERS, CHECK_LETTERS = 3, 5
LETTER_ID = re.compile(rf"[1-9][0-9]{{0,9}}-[a-z]{{{FOLDER_LETTERS + CHECK_LETTERS}}}")


def letters_for(text: str, count: int) -> str:
    hashed = hashlib.sha256(text.encode(errors="replace")).digest()
    return "".join(ascii_lowercase[byte % len(ascii_lowercase)] for byte in hashed[:count])


def make_id(account: str, folder: str, validity: str, uid: int) -> str:
    check = letters_for(f"{account}\n{folder}\n{validity}\n{uid}", CHECK_LETTERS)
    return f"{uid}-{letters_for(folder, FOLDER_LETTERS)}{check}"


def uid_in(letter_id: str) -> int:
    return int(letter_id.partition("-")[0])


def may_be_in(letter_id: str, folder: str) -> bool:
    return letter_id.partition("-")[2].startswith(letters_for(folder, FOLDER_LETTERS))


def well_formed_id(text: str) -> str:
    bare = text.strip(" []\"'").lower()
    if not LETTER_ID.fullmatch(bare):
        raise ValueError("write a letter's id exactly as list_mail gave it")
    return bare


LetterId = Annotated[str, AfterValidator(well_formed_id)]
