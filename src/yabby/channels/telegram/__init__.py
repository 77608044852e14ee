"""Telegram, through python-telegram-bot."""

from yabby.channels.telegram.bot import Telegram

__all__ = ["Telegram"]
