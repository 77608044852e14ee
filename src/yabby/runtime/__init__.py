"""The loop, and what it needs to build prompts and call tools."""
