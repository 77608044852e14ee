"""MCP servers: their connections, and their tools as the gate and the model see them."""
