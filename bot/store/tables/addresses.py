"""The addresses that a person knows, as digests, and what a call keeps of its own."""

from pydantic import BaseModel


class Address(BaseModel, frozen=True):
    """A mail address, URL, phone number or account number in a call's arguments."""

    text: str  # as the arguments spell it
    origins: tuple[str, ...] = ()  # how the requester knows it: typed, approved or trusted
    held_by: str = ""  # if they don't, the source that held it, or "" if none in the chat did
    is_the_rest: bool = False  # it has no text, and stands for all that were too many to look up

    @property
    def is_known(self) -> bool:
        return bool(self.origins)
