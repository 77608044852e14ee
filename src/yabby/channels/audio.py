"""What some apps want to be told of a recording."""

from pathlib import Path

from tinytag import TinyTag, TinyTagException


def seconds_of(path: Path) -> float | None:
    """None if it is no recording that can be read. The file's name does not matter."""
    try:
        with path.open("rb") as file:
            return TinyTag.get(file_obj=file, tags=False).duration or None
    except TinyTagException:
        return None


def is_opus(path: Path) -> bool:
    """In Ogg, which is all that the apps play as a voice note."""
    with path.open("rb") as file:
        start = file.read(36)
    return start.startswith(b"OggS") and start.endswith(b"OpusHead")
