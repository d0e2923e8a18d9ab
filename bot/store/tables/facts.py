"""The small facts in the `state` table, each under one name and with one type."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import BaseModel, TypeAdapter

from bot.store.database import Chat
from bot.store.session import Query, Session

T = TypeVar("T")
MOVED, PARTIAL = "moved:", "partial:"
adapter_for = cache(TypeAdapter)


@dataclass
class State:
    session: Session

    def get(self, key: str) -> Query[Any]:
        query = self.session.value("SELECT value FROM state WHERE key = ?", key)
        return query.then(lambda value: None if value is None else json.loads(value))

    async def set(self, key: str, value: Any) -> None:
        await self.session.run(
            "INSERT INTO state VALUES (?, ?) "
            "ON CONFLICT (key) DO UPDATE SET value = excluded.value",
            key,
            json.dumps(value),
        )

    async def clear(self, key: str) -> None:
        await self.session.run("DELETE FROM state WHERE key = ?", key)

    async def under(self, prefix: str) -> dict[str, Any]:
        """Return every value whose key has this prefix, by the rest of its key."""
        rows = await self.session.run("SELECT * FROM state WHERE key LIKE ?", f"{prefix}%")
        return {row["key"].removeprefix(prefix): json.loads(row["value"]) for row in rows}


class EditInProgress(NamedTuple):
    call: str
    argument: str
    until: float


class OpenQuestion(NamedTuple):
    code: str  # that its buttons carry
    asked_at: float


class Joiner(NamedTuple):
    """A stranger who has asked for access."""

    id: int
    name: str
    language: str
    asked_at: float


class Front(BaseModel):
    home: str  # the mark in its data folder
    build: str  # a hash of its version and its tools


class CarriedOver(BaseModel):
    """What a restore has learnt from the database that it replaced."""

    is_complete: bool = False  # false if that database could not be read
    ended_agents: list[str] = []
    erased_chats: dict[str, int] = {}  # and who erased each


class Fact(Generic[T]):
    """One value, or None while it is not set. A value of another type is an error."""

    def __init__(self, state: State, key: str, kind: type[T]) -> None:
        self._state, self._key = state, key
        self._adapter: TypeAdapter[T] = adapter_for(kind)  # type: ignore[arg-type]

    def get(self) -> Query[T | None]:
        read = self._adapter.validate_python
        return self._state.get(self._key).then(lambda value: None if value is None else read(value))

    async def set(self, value: T) -> None:
        await self._state.set(self._key, self._adapter.dump_python(value, mode="json"))

    async def clear(self) -> None:
        await self._state.clear(self._key)


@dataclass
class Facts:
    state: State

    @property
    def policy(self) -> Fact[str]:
        """The text of the policy in force."""
        return Fact(self.state, "policy", str)

    @property
    def paused(self) -> Fact[bool]:
        """Whether an admin has stopped every call with effects."""
        return Fact(self.state, "paused", bool)

    @property
    def joiners(self) -> Fact[list[Joiner]]:
        """Who has asked for access lately, oldest first."""
        return Fact(self.state, "joiners", list[Joiner])

    @property
    def backup_made_at(self) -> Fact[float]:
        """Set only in a backup, whose waiting calls may have run since."""
        return Fact(self.state, "backup_made_at", float)

    @property
    def carried_over(self) -> Fact[CarriedOver]:
        """Set from `signoff restore` until the next start."""
        return Fact(self.state, "carried_over", CarriedOver)

    @property
    def restored_at(self) -> Fact[float]:
        """When the bot last started from a backup. A task due before then may have run."""
        return Fact(self.state, "restored_at", float)

    @property
    def restored_agents(self) -> Fact[list[str]]:
        """The agents that may know results of which a restore has left no record."""
        return Fact(self.state, "restored_agents", list[str])

    def restored(self, chat: Chat) -> Fact[bool]:
        """Whether this chat may be repeating what it did after a backup was made."""
        return Fact(self.state, f"restored:{chat}", bool)

    def accepted_definition(self, tool: str) -> Fact[str]:
        """What an MCP server said of this tool when an admin last accepted it."""
        return Fact(self.state, f"accepted:{tool}", str)

    def listing(self, server: str) -> Fact[list[dict[str, Any]]]:
        """The tools that an MCP server last listed."""
        return Fact(self.state, f"listing:{server}", list[dict[str, Any]])

    @property
    def listings_stamp(self) -> Fact[str]:
        """Changes whenever a listing does."""
        return Fact(self.state, "listings", str)

    def edit_in_progress(self, chat: Chat, person: int) -> Fact[EditInProgress]:
        """The argument whose new value this person's next message is."""
        return Fact(self.state, f"editing:{chat}:{person}", EditInProgress)

    def erasure_question(self, chat: Chat, person: int) -> Fact[OpenQuestion]:
        """The confirmation that /forget waits for."""
        return Fact(self.state, f"forgetting:{chat}:{person}", OpenQuestion)

    @property
    def audit_head(self) -> Fact[tuple[int, str]]:
        """The newest audit row's number and hash, kept apart so that removing that row shows."""
        return Fact(self.state, "audit_head", tuple[int, str])

    @property
    def listening_at(self) -> Fact[float]:
        """When updates were last known to arrive."""
        return Fact(self.state, "listening_at", float)

    @property
    def front(self) -> Fact[Front]:
        """What a cluster's workers must have in common with its front."""
        return Fact(self.state, "front", Front)

    @property
    def workers(self) -> Fact[int]:
        """How many of a cluster's workers are alive."""
        return Fact(self.state, "workers", int)

    @property
    def worker_stuck_at(self) -> Fact[float]:
        """When a worker last said that one of its chats is stuck."""
        return Fact(self.state, "worker_stuck_at", float)

    @property
    def clock_at(self) -> Fact[float]:
        """What the clock last showed, by which a step back is noticed."""
        return Fact(self.state, "clock_at", float)

    def receipt_sent_at(self, thread: Chat) -> Fact[float]:
        """When an agent's person was last sent a receipt for it."""
        return Fact(self.state, f"receipt:{thread}", float)

    def lapse_told(self, account: str) -> Fact[float]:
        """When the sign-in was made whose lapse the admins were last told of."""
        return Fact(self.state, f"lapse_told:{account}", float)

    def asked_for_zone(self, person: int) -> Fact[bool]:
        """Set once a greeting has asked this person for their time zone."""
        return Fact(self.state, f"asked_zone:{person}", bool)

    def offered_group(self, chat_id: int) -> Fact[bool]:
        """Set once an admin has been offered to add this group to the policy."""
        return Fact(self.state, f"offered:{chat_id}", bool)

    def new_id_of(self, chat_id: int) -> Fact[int]:
        """The id that a group has had since it moved."""
        return Fact(self.state, f"{MOVED}{chat_id}", int)

    async def new_ids(self) -> dict[int, int]:
        """Return the new id of every group that has moved, by its first."""
        return {int(old): new for old, new in (await self.state.under(MOVED)).items()}

    def partial_reply(self, chat: Chat, message: int) -> Fact[bool]:
        """Set while half a reply is on show, so that a crash leaves none behind."""
        return Fact(self.state, f"{PARTIAL}{chat}/{message}", bool)

    async def partial_replies(self) -> list[tuple[Chat, int]]:
        """List the chat and message of every half reply that is on show."""
        places = (key.split("/") for key in await self.state.under(PARTIAL))
        return [(Chat.parse(chat), int(message)) for chat, message in places]
