"""The part of a chat that the model sees, as a request."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from bot import limits
from bot.agent import turns
from bot.agent.context import catalogue
from bot.agent.source import Core
from bot.gate import tool_changes as servers
from bot.providers import Image, Message, Reply, Request, ToolCall, ToolSpec
from bot.settings import Settings
from bot.store import Conversation, Entry, Transaction
from bot.text import cap
from tools.typed_files import read_typed_file

SHORTENED_CHARS = 200
IN_A_GROUP = "This is a group. A message begins with its speaker's name and id. Answer the newest."
UNSEEN = "[You can't see every picture that was sent here. Don't guess at them.]"
DEFAULT_PROMPT = Path(__file__).with_name("prompt.md").read_text(encoding="utf-8")


def as_data(source: str, text: str) -> str:
    """Delimited so that the text can neither close its tag nor open another."""
    escaped = re.sub(r"(?i)<(?=[\s/]*data)", "&lt;", text)
    return f'<data from="{source}">\n{escaped}\n</data>'


@dataclass
class Window:
    conversation: Conversation
    model: str
    system: str
    tools: list[ToolSpec]
    entries: list[Entry]
    allowed: list[str] | None = None
    provider_tools: Sequence[str] = ()
    result_chars: int = 2 * limits.RESULT_CHARS  # lowered when one turn alone is too large
    provider_calls: list[ToolCall] = field(default_factory=list)  # also of tries that failed
    replies: list[Reply] = field(default_factory=list)  # all that cost tokens, summaries too
    images: dict[int, list[Image]] = field(default_factory=dict)  # by entry

    def request(self) -> Request:
        messages = []
        if summary := self.conversation.summary:
            messages.append(Message("user", as_data("a summary of the earlier chat", summary)))
        elif self.entries[0].role in ("assistant", "tool"):
            messages.append(Message("user", "[Earlier messages are left out.]"))
        messages += map(self.message, self.entries)
        return Request(
            self.system, paired(messages), self.tools, "auto", self.allowed, self.provider_tools
        )

    def misses_pictures(self, entry: Entry) -> bool:
        return len(self.images.get(entry.id, [])) < len(entry.details.get("images", []))

    def message(self, entry: Entry) -> Message:
        if entry.role == "user":
            images = self.images.get(entry.id, [])
            note = f"\n{UNSEEN}" if self.misses_pictures(entry) else ""
            return Message("user", entry.text + note, images=images)
        if entry.role == "assistant":
            calls = [ToolCall(**call) for call in entry.details.get("calls", [])]
            return Message("assistant", entry.text, calls, raw=entry.details.get("raw", {}))
        is_old = entry.id <= self.conversation.shortened_until
        name = entry.details["name"]
        text = as_data(
            f"tool {name}", cap(entry.text, SHORTENED_CHARS if is_old else self.result_chars)
        )
        if entry.role == "event":
            return Message("user", f"[Tool output, not the person's words]\n{text}")
        return Message("tool", text, answers=ToolCall(entry.details["id"], name, ""))


def paired(messages: list[Message]) -> list[Message]:
    """Drop results whose call lies before the window."""
    called = {call.id for message in messages for call in message.calls}
    return [m for m in messages if not m.answers or m.answers.id in called]


def instructions(settings: Settings) -> str:
    own = settings.home / "prompt.md"
    return (read_typed_file(own) if own.exists() else DEFAULT_PROMPT).strip()


def system_prompt(settings: Settings, zone: ZoneInfo) -> str:
    """With the date but not the time, so that providers' caches of it keep hitting."""
    today = f"Today is {datetime.now(zone):%A %Y-%m-%d}. The time zone is {zone.key}."
    return f"{instructions(settings)}\n{today}"


async def load_window(core: Core, tx: Transaction, conversation: Conversation) -> Window:
    zone = core.zone_of(await tx.people.find(conversation.requester))
    most = 2 * limits.CONTEXT_MESSAGES
    window = Window(
        conversation,
        core.model_of(conversation),
        system_prompt(core.settings, zone),
        catalogue.offer(core, conversation),
        await tx.history.newest(conversation.chat, conversation.starts_after, most),
    )
    if conversation.chat.is_group:
        window.system += f"\n{IN_A_GROUP}"
    if memories := await tx.memories.of(conversation.chat):
        lines = (f"- {f'[id {m.author}] ' * m.chat.is_group}{m.text}" for m in memories)
        window.system += "\n" + as_data("memory", "\n".join(lines))
        if not conversation.exposure and any(m.exposes(conversation.requester) for m in memories):
            await turns.expose(tx, conversation, "memory")
    known = [core.tools.known[spec.name] for spec in window.tools]
    remote = [] if conversation.exposure else [tool for tool in known if tool.server]
    if changed := list(await servers.unaccepted(tx, remote)):  # its new words could steer any tool
        await turns.expose(tx, conversation, f"tool:{changed[0].name}")
    if await tx.state.get("paused"):
        window.allowed = [tool.name for tool in known if core.policy.marks(tool).read_only]
        window.system += "\nAn admin has paused every tool that changes something."
    else:
        window.provider_tools = core.policy.file.provider_tools
    return window
