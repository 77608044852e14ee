"""state.db and snapshots.db. No other package knows SQL."""

from yabby.store.journal import Journal, JournalEntry, SessionInfo
from yabby.store.store import Store
