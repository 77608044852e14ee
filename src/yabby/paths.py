"""Tells whether a path lies in a folder, without looking at the disk."""

from pathlib import Path


def is_inside(path: Path, *folders: Path) -> bool:
    """Whether the path is, or lies in, one of the folders. `is_relative_to` takes ten times as long to say so."""
    parts = path.parts
    return any(parts[: len(each.parts)] == each.parts for each in folders)
