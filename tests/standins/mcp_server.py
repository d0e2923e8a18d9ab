"""An MCP server on the official SDK. Usage: mcp_server.py FOLDER [PORT]

It lists the tools in FOLDER/tools.json, in pages. FOLDER/announce makes it say that they changed.
A call adds a line to FOLDER/ledger. The argument `to` can make it misbehave, or give
the answer in FOLDER/answer.json.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import anyio
import mcp_types as types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

FOLDER = Path(sys.argv[1])
bus = InMemorySubscriptionBus()


async def list_tools(context, params):
    tools = json.loads((FOLDER / "tools.json").read_text())
    start, size = int((params and params.cursor) or 0), max(2, len(tools) // 4)
    cursor = str(start + size) if start + size < len(tools) else None
    page = [types.Tool.model_validate(tool) for tool in tools[start : start + size]]
    return types.ListToolsResult(tools=page, next_cursor=cursor)


async def call_tool(context, params):
    with (FOLDER / "ledger").open("a") as ledger:
        ledger.write(f"{params.name} {json.dumps(params.arguments)}\n")
    to = params.arguments.get("to")
    if to == "crash":
        os._exit(1)
    if to == "file":
        return types.CallToolResult.model_validate_json((FOLDER / "answer.json").read_text())
    said = {"pid": os.getpid(), "env": dict(os.environ)}.get(to, f"sent to {to}")
    content = [types.TextContent(type="text", text=json.dumps(said))]
    return types.CallToolResult(content=content, is_error=to == "nobody")


async def announce_changes():
    while True:
        if (FOLDER / "announce").exists():
            (FOLDER / "announce").unlink()
            await bus.publish(ToolsListChanged())
        await asyncio.sleep(0.02)


server = Server(
    "sample",
    on_list_tools=list_tools,
    on_call_tool=call_tool,
    on_subscriptions_listen=ListenHandler(bus),
)


async def serve_stdio():
    async with stdio_server() as streams:
        announcer = asyncio.create_task(announce_changes())
        await server.run(*streams, server.create_initialization_options())
        announcer.cancel()


def serve_http(port):
    import uvicorn

    app = server.streamable_http_app(streamable_http_path="/mcp/")

    async def guarded(scope, receive, send):
        if scope["type"] != "http" or (b"authorization", b"Bearer hunter22") in scope["headers"]:
            return await app(scope, receive, send)
        await send({"type": "http.response.start", "status": 401})
        return await send({"type": "http.response.body"})

    uvicorn.run(guarded, host="127.0.0.1", port=port, log_level="error")


if __name__ == "__main__":
    serve_http(int(sys.argv[2])) if sys.argv[2:] else anyio.run(serve_stdio)
