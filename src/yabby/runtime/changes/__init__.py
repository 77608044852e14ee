"""Tracks changes to an agent's files with snapshots, so that they can be judged, held and undone."""
