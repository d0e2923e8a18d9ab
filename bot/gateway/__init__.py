"""The gate's second user: other agents, over HTTP and MCP. It has no rule of its own."""
