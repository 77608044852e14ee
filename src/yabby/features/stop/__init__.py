"""Stopping one session, every session that answers in a chat, or all agents."""
