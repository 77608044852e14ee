"""Letting in people who have written to the bot, and giving a new account its first owner."""
