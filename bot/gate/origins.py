"""Where the text behind a call came from."""

from bot.store import Call, Transaction
from tools import Tool
from tools.base import Json


async def is_known_address(tx: Transaction, call: Call, tool: Tool, arguments: Json) -> bool:
    """Say whether the call holds one known address, and no other text that could carry data."""
    if not arguments.keys() <= tool.parameters["properties"].keys():
        return False
    match [value for value in arguments.values() if value and not isinstance(value, int)]:
        case [str(address)]:
            return await tx.links.holds(call.chat, call.requester, address)
    return False
