"""Lists, suggests and searches an agent's extensions for the model: its skills, its own scripts and MCP tools."""
