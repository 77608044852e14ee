"""Puts an agent's skills, own scripts and MCP tools before the model. Each of those features is a source."""
