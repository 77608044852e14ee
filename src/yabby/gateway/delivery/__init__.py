"""Delivers the outbox to chat apps: order, retries, splitting, and replies that are still streaming."""
