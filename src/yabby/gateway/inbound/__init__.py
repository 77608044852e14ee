"""Takes messages from a chat app to a session: access checks, the inbox, and attachments."""
