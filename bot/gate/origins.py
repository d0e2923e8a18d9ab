"""Where the text behind a call came from."""

from bot.store import Call, Conversation, Transaction
from tools import Tool
from tools.base import Json


def exposure_for(conversation: Conversation) -> str:
    """Name the source of untrusted text in the context, as the current requester must see it."""
    others = set(conversation.speakers) - {conversation.requester}
    return conversation.exposure or ("speaker" if others else "")


async def expose(tx: Transaction, conversation: Conversation, source: str) -> None:
    """Note that untrusted text from this source has joined the context."""
    times = conversation.times_exposed + 1
    await tx.conversations.update(conversation, exposure=source, times_exposed=times)


async def is_known_address(tx: Transaction, call: Call, tool: Tool, arguments: Json) -> bool:
    """Say whether the call holds one known address, and no other text that could carry data."""
    if not arguments.keys() <= tool.parameters["properties"].keys():
        return False
    match [value for value in arguments.values() if value and not isinstance(value, int)]:
        case [str(address)]:
            return await tx.links.holds(call.chat, call.requester, address)
    return False
