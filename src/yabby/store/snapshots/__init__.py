"""snapshots.db, which holds the copies of files and the changes that undo needs."""
