"""The MCP client. Only `connection` imports the SDK, and only once a server is configured."""
