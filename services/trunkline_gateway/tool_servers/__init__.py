"""The gateway's sessions with shared MCP servers, and the definitions that it has pinned."""
