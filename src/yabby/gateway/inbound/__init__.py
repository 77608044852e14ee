"""From a chat app to a session: who is let in, the inbox, and attachments."""
