"""A chat app in memory."""
