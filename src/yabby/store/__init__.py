"""The two SQLite databases, state.db and snapshots.db. No other package knows SQL."""
