"""The parts that the agent works with, and what it derives from them."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from bot.locales import Words, words_for
from bot.policy import ADMIN, Policy, could_use
from bot.providers import Models, ToolSpec
from bot.settings import Settings
from bot.store import Button, Call, Chat, Conversation, Outgoing, Person, Store, Transaction
from tools import Context, Tool
from tools.registry import Registry
from tools.workspace import Workspace


class Progress:
    """Signs of life during a turn. None of it is stored, and all of it may be dropped."""

    def thinking(self, chat: Chat) -> None: ...
    def writing(self, chat: Chat, text: str) -> None: ...  # as the model sends it, thoughts and all
    def using(self, chat: Chat, tool: str, words: Words) -> None: ...
    def finished(self, chat: Chat) -> None: ...


@dataclass
class Core:
    settings: Settings
    store: Store
    tools: Registry
    models: Models
    policy: Policy
    progress: Progress = field(default_factory=Progress)
    download: Callable[[str], Awaitable[bytes | None]] | None = None  # an upload, by its id
    blind: set[str] = field(default_factory=set)  # models that have refused pictures
    offers: dict[object, list[ToolSpec]] = field(default_factory=dict)  # the catalogue's cache
    listings: str = ""  # the stamp of the MCP listings that were last read from the store

    def is_admin(self, person: int) -> bool:
        return ADMIN in self.policy.roles_of(person)

    async def serves(self, tx: Transaction, chat: Chat) -> bool:
        """A group that has moved may be listed under either of its ids."""
        groups = self.policy.file.groups
        if not chat.is_group or chat.id in groups:
            return True
        return await tx.state.get(f"moved:{chat.id}") in groups

    def tools_for(self, person: int) -> list[Tool]:
        roles = self.policy.roles_of(person)
        return [tool for tool in self.tools.usable() if could_use(self.policy, tool.name, roles)]

    def zone_of(self, person: Person) -> ZoneInfo:
        with contextlib.suppress(ZoneInfoNotFoundError):  # an update can drop a zone's name
            if person.timezone:
                return ZoneInfo(person.timezone)
        return self.settings.zone

    def workspace(self, chat: Chat) -> Workspace:
        own = f"workspaces/{str(chat).replace(':', '_')}"
        return self.settings.workspace("workspace" if self.is_admin(chat.id) else own)

    def model_of(self, conversation: Conversation) -> str:
        """The chat's own choice holds while the admin still lists it."""
        is_listed = conversation.model in self.settings.models
        return conversation.model if is_listed else self.settings.model

    async def context(self, tx: Transaction, call: Call) -> "ChatContext":
        zone = self.zone_of(await tx.people.find(call.requester))
        return ChatContext(self.workspace(call.chat), zone, self.settings, self, call)


@dataclass(frozen=True)
class ChatContext(Context):
    """For the tools in own_tools/. Only running one may use the store: a preview may not."""

    core: Core
    call: Call


async def words_of(tx: Transaction, person: int) -> Words:
    return words_for((await tx.people.find(person)).language)


async def notify(
    tx: Transaction, chat: Chat, text: str, buttons: Sequence[list[Button]] = ()
) -> None:
    await tx.outbox.add(Outgoing(chat=chat, kind="notice", text=text, buttons=list(buttons)))


async def tell(tx: Transaction, chat: Chat, reader: int, key: str, /, **values: object) -> None:
    await notify(tx, chat, (await words_of(tx, reader))(key, **values))


async def tell_admins(core: Core, tx: Transaction, key: str, /, **values: object) -> None:
    for admin in core.policy.admins:
        await tell(tx, Chat(admin), admin, key, **values)


async def offer_admins(
    core: Core, tx: Transaction, key: str, data: str, /, **values: object
) -> None:
    """A notice with one button, whose label is under `key` + "_button"."""
    for admin in core.policy.admins:
        words = await words_of(tx, admin)
        await notify(
            tx, Chat(admin), words(key, **values), [[Button(words(f"{key}_button"), data)]]
        )
