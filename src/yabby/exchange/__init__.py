"""Gets skills from elsewhere, into memory. Nothing in one is run, and nothing is written until it has been approved."""

from yabby.exchange.bundle import Bundle
from yabby.exchange.hub import Hub
from yabby.exchange.sources import fetch

__all__ = ["Bundle", "Hub", "fetch"]
