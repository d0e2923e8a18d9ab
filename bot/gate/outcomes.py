"""What people can answer to a card, and what comes of it."""

from dataclasses import dataclass
from enum import Enum, auto

from bot.gate.validation import Proposal


@dataclass(frozen=True)
class Approve:
    """Vote for the call."""

    saw_all: bool = False  # the card itself showed every argument in full


@dataclass(frozen=True)
class Allow:
    """Approve the call, and allow the like of it for as long as its card offers."""

    saw_all: bool = False


@dataclass(frozen=True)
class Reject:
    """End the call. One rejection is enough."""

    reason: str = ""


@dataclass(frozen=True)
class Edit:
    """Put another call in its place, as made by `Gate.prepare_edit`."""

    replacement: Proposal


Answer = Approve | Allow | Reject | Edit


class Answered(Enum):
    APPROVED = auto()
    COUNTED = auto()  # more votes are needed
    ALLOWED = auto()
    APPROVED_ONCE = auto()  # no grant was made, since untrusted text has arrived meanwhile
    REJECTED = auto()
    EDITED = auto()
    # With these, the answer has changed nothing.
    NOT_YOURS = auto()
    NOT_WAITING = auto()  # the call's state says why
    NOT_OFFERED = auto()
    EDIT_DENIED = auto()  # the replacement's verdict says why
    EDIT_REPEATS = auto()
