"""Reads the note that tells the model of a received file. Journals have the file's path only in that text."""

import re

_ATTACHED = re.compile(
    r"The next message came with a [a-z ]+?(?:, saved as (.+?))?\."
    r"(?: The message is its transcript.*| It could not be transcribed.*| It is what the message replies to.*)?",
    re.S,
)


def attached_path(note: str) -> str | None:
    """Return the file's path, "" if the file was not saved, or None if the note is about something else."""
    return (found[1] or "") if (found := _ATTACHED.fullmatch(note)) else None
