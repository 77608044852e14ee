"""The course of a conversation: its greeting, starting afresh, and summarising it on request."""
