"""The window's texts with their sources, for saying which one held an address."""

from collections.abc import Iterator

from bot.agent.context.exposure import has_other_speakers
from bot.agent.context.window import Window
from bot.store import Entry

NAMED_BY_WHAT_THEY_READ = ("read_file", "fetch_url", "list_mail", "read_mail", "save_attachment")


def texts_by_source(window: Window) -> Iterator[tuple[str, str]]:
    """Yield (source, text): the untrusted summary, history and memories, and then the rest."""
    conversation = window.conversation
    by_others = "speaker" if has_other_speakers(conversation) else ""
    if source := conversation.exposure or by_others:
        yield source, conversation.summary
    for entry in window.entries:
        if entry.untrusted:
            yield source_of(entry), entry.text
        elif by_others and entry.owner != conversation.requester:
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
    return f"tool:{tool}" if tool and tool not in NAMED_BY_WHAT_THEY_READ else entry.untrusted
