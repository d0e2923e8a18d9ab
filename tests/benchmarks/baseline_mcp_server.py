"""A bare MCP server with one tool, against which the gateway is measured. It takes a port."""

import sys

import mcp_types as types
import uvicorn
from mcp.server import Server


async def list_tools(*_):
    return types.ListToolsResult(
        tools=[types.Tool(name="balance", input_schema={"type": "object"})]
    )


async def call_tool(*_):
    return types.CallToolResult(content=[types.TextContent(text="balance-4217")])


if __name__ == "__main__":
    server = Server("bare", on_list_tools=list_tools, on_call_tool=call_tool)
    app = server.streamable_http_app(stateless_http=True, json_response=True)
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
