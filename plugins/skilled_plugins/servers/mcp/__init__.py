"""The MCP server: skilled as tools for an agent."""
