"""The Telegram adapter, built on python-telegram-bot."""
