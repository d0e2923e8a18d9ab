"""Reading a chat's rows into the window for its next request."""

import asyncio
import json
from collections.abc import Iterator

from bot import limits
from bot.admin.tool_changes import unaccepted
from bot.agent import research, task_runs
from bot.agent.context import exposure
from bot.agent.context.catalogue import Catalogue
from bot.agent.context.exposure import has_other_speakers
from bot.agent.context.window import Window, as_data, own_prompt, system_prompt
from bot.agent.history import note_arrival
from bot.agent.source import ChatSource
from bot.policy import PolicyInForce
from bot.settings import Settings
from bot.store import Conversation, Entry, Memory, Transaction
from tools.registry import Registry
from tools.workspace.authors import SHARED

IN_A_GROUP = "This is a group. A message begins with its speaker's name and id. Answer the newest."
OWN_MEMORIES = "The person asked you to remember this. Follow the preferences in it:"
PAUSED = "An admin has paused every tool that changes something."


def model_of(settings: Settings, conversation: Conversation) -> str:
    """Return the chat's own choice of model while the admin lists it, or else the default."""
    return conversation.model if conversation.model in settings.models else settings.model


class WindowLoader:
    def __init__(
        self,
        settings: Settings,
        tools: Registry,
        policy: PolicyInForce,
        catalogue: Catalogue,
        source: ChatSource,
    ) -> None:
        self._settings, self._tools, self._policy = settings, tools, policy
        self._catalogue, self._source = catalogue, source
        self.has_model = settings.has_model

    async def load(self, tx: Transaction, conversation: Conversation) -> Window:
        chat, policy = conversation.chat, self._policy.current
        requester = tx.people.find(conversation.requester)
        model = model_of(self._settings, conversation)
        if conversation.research:  # no name, memory or word of the admin's: a page could get it
            await research.keep_to_private_sites(tx, conversation, self._settings)
            seen = task_runs.apart_from_the_chat(conversation)
            entries = await research.entries_of(tx, conversation, conversation.research)
            tools, sources = self._catalogue.offer(seen, model), exposure.sources_in(seen, entries)
            context = self._source.plain_context(chat, await requester)
            system = research.instructions()
            return Window(seen, model, system, tools, entries, context, sources, is_a_run=True)
        remembered, paused = tx.memories.of(chat), tx.facts.paused.get()
        in_group = self._source.places.is_group(chat)
        if run := task_runs.run_of(conversation.turn):
            seen = task_runs.apart_from_the_chat(conversation)
            entries = await tx.history.newest(chat, 0, 2 * limits.CONTEXT_MESSAGES, run)
        else:
            seen, entries = conversation, await self._entries_of_chat(tx, conversation, in_group)
        person, memories = await requester, await remembered
        context = self._source.plain_context(chat, person)
        skills = self._catalogue.list_skills(conversation, model)
        window = Window(
            seen,
            model,
            "",  # `add_instructions` puts the rest before it
            self._catalogue.offer(conversation, model, len(skills)),
            entries,
            context,
            exposure.sources_in(seen, entries),
            is_a_run=bool(run),
            result_pictures=self._source.pictures.of(entries),
        )
        if not in_group:
            window.system += introduce(person.name, self._settings, policy.is_admin(person.id))
        if run:
            window.system += f"\n{task_runs.INSTRUCTIONS}"
        elif in_group:
            window.system += f"\n{IN_A_GROUP}"
        if (sharing := context.workspace.sharing) and sharing.folders:
            folders = ", ".join(f"{SHARED}/{name}" for name in sorted(sharing.folders))
            window.system += f"\nWorkspace folders shared with other people: {folders}."
        window.system += skills
        window.system += describe_memories(memories, conversation.requester, in_group)
        window.untrusted_memories = [m.text for m in memories if m.exposes(conversation.requester)]
        if window.untrusted_memories:
            await add_lasting_source(tx, conversation, window, "memory")
        offered = [self._tools.known[spec.name] for spec in window.tools]
        for tool in await unaccepted(tx, [tool for tool in offered if tool.server]):
            # Its new words could steer.
            await add_lasting_source(tx, conversation, window, f"tool:{tool.name}")
        if await paused:
            window.allowed = [tool.name for tool in offered if policy.marks(tool).read_only]
            window.system += f"\n{PAUSED}"
        elif not conversation.limits:  # what a provider runs itself never passes the gate
            window.provider_tools = policy.file.provider_tools
        return window

    async def _entries_of_chat(
        self, tx: Transaction, conversation: Conversation, in_group: bool
    ) -> list[Entry]:
        entries = await entries_of(tx, conversation, in_group)
        pause = self._policy.current.file.limits.keep_untrusted
        if exposure.is_due_for_clearing(conversation, entries, pause):
            await clear_before(tx, conversation, entries[-1])
            return await entries_of(tx, conversation, in_group)
        return entries

    async def add_instructions(self, window: Window) -> None:
        """Begin the system prompt with the admin's file, which no transaction may wait for."""
        if window.conversation.research:
            return
        zone = window.tool_context.timezone
        if own_prompt(self._settings).exists():
            beginning = await asyncio.to_thread(system_prompt, self._settings, zone)
        else:
            beginning = system_prompt(self._settings, zone)
        window.system = beginning + window.system


async def entries_of(tx: Transaction, conversation: Conversation, in_group: bool) -> list[Entry]:
    most = 2 * limits.CONTEXT_MESSAGES
    stored = await tx.history.newest(conversation.chat, conversation.starts_after, most)
    return exposure.in_context(conversation, stored, in_group)


async def clear_before(tx: Transaction, conversation: Conversation, message: Entry) -> None:
    """Take all but the requester's own text out of the context, up to their new message."""
    if exposure.summary_source(conversation) or exposure.has_other_speakers(conversation):
        # What it stood for comes back, cleared as well, and is summarised anew if need be.
        await tx.conversations.update(
            conversation, summary="", exposure="", starts_after=conversation.new_after
        )
    person = conversation.requester
    await tx.conversations.update(
        conversation, cleared_until=message.id - 1, cleared_for=person, speakers=[person]
    )


async def add_lasting_source(
    tx: Transaction, conversation: Conversation, window: Window, source: str
) -> None:
    """Expose the window to text that comes with every request, rather than with the history."""
    if not window.sources:
        await note_arrival(tx, conversation, source)
    if source not in window.sources:
        window.sources.insert(0, source)


def introduce(name: str, settings: Settings, is_admin: bool) -> str:
    """Say who the person is. The connected mailbox is an admin's, so nobody else is told of it."""
    text = f"\nThe person's name is {json.dumps(name, ensure_ascii=False)}."
    logins = (settings.imap_user, settings.smtp_from, settings.smtp_user)
    address = next((login for login in logins if login and "@" in login), None)
    return f"{text} Their own email address is {address}." if address and is_admin else text


def describe_memories(memories: list[Memory], requester: int, in_group: bool) -> str:
    """Write the person's own memories as preferences, and any others as data."""
    own = [f"- {memory.text}" for memory in memories if not memory.exposes(requester)]
    others = [
        f"- [id {memory.author}] {memory.text}" if in_group else f"- {memory.text}"
        for memory in memories
        if memory.exposes(requester)
    ]
    lines = [OWN_MEMORIES, *own] if own else []
    if others:
        lines.append(as_data("memory", "\n".join(others)))
    return "".join(f"\n{line}" for line in lines)


def texts_by_source(window: Window) -> Iterator[tuple[str, str]]:
    """Yield (source, text): the untrusted summary, history and memories, and then the rest."""
    conversation = window.conversation
    by_others = "speaker" if has_other_speakers(conversation) else ""
    if source := conversation.exposure or by_others:
        yield source, conversation.summary
    for entry in window.entries:
        if entry.untrusted:
            yield source_of(entry), entry.text
        elif by_others and entry.requester != conversation.requester:
            yield by_others, entry.text
    for text in window.untrusted_memories:
        yield "memory", text
    # The model may have made one up in a reply. "Appears nowhere" would then be untrue.
    yield "earlier", conversation.summary
    for entry in window.entries:
        if not entry.untrusted:
            yield "earlier", entry.text


def source_of(entry: Entry) -> str:
    """Name a result by its own tool, also if it is marked only for what was read before it."""
    tool = entry.details.get("name")
    return str(entry.details.get("source") or (f"tool:{tool}" if tool else entry.untrusted))
