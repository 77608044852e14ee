"""Reads the length and format of a recording, which some apps ask for."""

from pathlib import Path

from tinytag import TinyTag, TinyTagException


def seconds_of(path: Path) -> float | None:
    """Return a recording's length, or None if it cannot be read. The file's name does not matter."""
    try:
        with path.open("rb") as file:
            return TinyTag.get(file_obj=file, tags=False).duration or None
    except TinyTagException:
        return None


def is_opus(path: Path) -> bool:
    """Whether the file is Opus in Ogg, the only format that the apps play as a voice note."""
    with path.open("rb") as file:
        start = file.read(36)
    return start.startswith(b"OggS") and start.endswith(b"OpusHead")
