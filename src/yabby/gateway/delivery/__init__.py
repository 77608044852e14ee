"""From the outbox to a chat app: order, retries, splitting, and replies that are still streaming."""
