"""Waking a session later: after a wait, when its sub-agents are done, or when a command has ended."""
