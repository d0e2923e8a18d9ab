"""An agent that speaks MCP to the gateway: through the official SDK, or request by request."""

import contextlib
import itertools

import aiohttp
import mcp
from mcp.client.oauth import BearerAuth

OLD, NEW = "2025-06-18", "2026-07-28"
ids = itertools.count(1)


def connect(caller, revision=NEW):
    auth = BearerAuth(caller.token, allow_insecure_http=True)
    mode = "auto" if revision == NEW else "legacy"
    return mcp.Client(f"{caller.url}/mcp", auth=auth, mode=mode, cache=None)


async def call(caller, tool, revision=NEW, on_progress=None, **arguments):
    async with connect(caller, revision) as client:
        return await client.call_tool(tool, arguments, progress_callback=on_progress)


def texts(result):
    return [part.text for part in result.content if part.type == "text"]


def tool_call(tool, arguments, revision=OLD, progress=False):
    """Make a request's body and headers, as a client of that revision would."""
    meta = {"progressToken": 1} if progress else {}
    headers = {"MCP-Protocol-Version": revision}
    if revision == NEW:
        meta["io.modelcontextprotocol/protocolVersion"] = NEW
        meta["io.modelcontextprotocol/clientCapabilities"] = {}
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": tool}
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    return {"jsonrpc": "2.0", "id": next(ids), "method": "tools/call", "params": params}, headers


@contextlib.asynccontextmanager
async def posting(caller, body, headers=()):
    headers = {"Authorization": f"Bearer {caller.token}", **dict(headers)}
    headers["Accept"] = "application/json, text/event-stream"
    async with aiohttp.request("POST", f"{caller.url}/mcp", json=body, headers=headers) as answer:
        yield answer


async def post(caller, body, headers=()):
    async with posting(caller, body, headers) as answer:
        return await answer.text()
