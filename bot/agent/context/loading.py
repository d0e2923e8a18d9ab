"""Reading a chat's rows into the window for its next request."""

from bot import limits
from bot.agent.context.catalogue import Catalogue
from bot.agent.context.window import Window, as_data, system_prompt
from bot.agent.source import ChatSource
from bot.gate.origins import expose
from bot.gate.tool_changes import unaccepted
from bot.policy import PolicyInForce
from bot.settings import Settings
from bot.store import Conversation, Transaction
from tools.registry import Registry

IN_A_GROUP = "This is a group. A message begins with its speaker's name and id. Answer the newest."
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

    async def load(self, tx: Transaction, conversation: Conversation) -> Window:
        chat, policy = conversation.chat, self._policy.current
        context = self._source.plain_context(chat, await tx.people.find(conversation.requester))
        window = Window(
            conversation,
            model_of(self._settings, conversation),
            system_prompt(self._settings, context.timezone),
            self._catalogue.offer(conversation),
            await tx.history.newest(chat, conversation.starts_after, 2 * limits.CONTEXT_MESSAGES),
            context,
        )
        if self._source.places.is_group(chat):
            window.system += f"\n{IN_A_GROUP}"
        await self._add_memories(tx, window)
        offered = [self._tools.known[spec.name] for spec in window.tools]
        if not conversation.exposure:
            changed = await unaccepted(tx, [tool for tool in offered if tool.server])
            if changed:  # a server's new words could steer any tool
                await expose(tx, conversation, f"tool:{next(iter(changed)).name}")
        if await tx.facts.paused.get():
            window.allowed = [tool.name for tool in offered if policy.marks(tool).read_only]
            window.system += f"\n{PAUSED}"
        else:
            window.provider_tools = policy.file.provider_tools
        return window

    async def _add_memories(self, tx: Transaction, window: Window) -> None:
        conversation = window.conversation
        if not (memories := await tx.memories.of(conversation.chat)):
            return
        if self._source.places.is_group(conversation.chat):
            lines = [f"- [id {memory.author}] {memory.text}" for memory in memories]
        else:
            lines = [f"- {memory.text}" for memory in memories]
        window.system += "\n" + as_data("memory", "\n".join(lines))
        if not conversation.exposure and any(m.exposes(conversation.requester) for m in memories):
            await expose(tx, conversation, "memory")
