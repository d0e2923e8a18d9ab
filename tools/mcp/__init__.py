"""The MCP client. `connection` and `oauth` import the SDK, once a server is configured."""
