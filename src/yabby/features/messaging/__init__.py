"""Messages other than a turn's own reply: the `message` tool, and what waits for an owner without a chat app."""
