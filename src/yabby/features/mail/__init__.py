"""The `mail` tool, over IMAP and SMTP."""
