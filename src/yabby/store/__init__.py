"""state.db and snapshots.db. No other package knows SQL."""

from yabby.store.journal import Entry, Journal, SessionInfo
from yabby.store.store import Store

__all__ = ["Entry", "Journal", "SessionInfo", "Store"]
