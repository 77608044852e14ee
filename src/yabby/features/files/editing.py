"""Reads and saves a workspace file for the web app's editor, and refuses to save over a newer version."""

import os
from dataclasses import dataclass
from pathlib import Path

from yabby.core.changes import digest
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.text_file import EncodingError, decode, file_text
from yabby.core.values import short_id
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.workspace.disk import read_file, replace_file

MAX_MEGABYTES = 2


@dataclass(frozen=True)
class FileVersion:
    """A file as it was read. A missing file has no text and no version."""

    text: str = ""
    version: str = ""
    data: bytes = b""


class ChangedMeanwhile(Exception):
    def __init__(self, current: FileVersion) -> None:
        self.current = current


def read(real: Path) -> FileVersion:
    """Read a file for editing. Raises `UsageError` if it cannot be edited."""
    try:
        if not os.path.lexists(real):
            return FileVersion()
        return FileVersion(file_text(data := read_file(real, MAX_MEGABYTES)), digest(data), data)
    except (OSError, EncodingError) as error:
        why = getattr(error, "strerror", error)
        raise UsageError(Notice("{name} cannot be opened here. {why}.", name=real.name, why=why)) from None


def version_of(real: Path) -> str:
    """Return a file's digest, or "" if it is too large to edit or cannot be read."""
    try:
        return digest(read_file(real, MAX_MEGABYTES))
    except OSError:
        return ""


def save(tracker: ChangeTracker, real: Path, text: str, version: str) -> str:
    """Save the text if the file is still at `version`, and return the new version. Encoding and line ends stay."""
    if tracker.workspace.root not in real.parents:
        raise UsageError(Notice("Only the workspace's own files can be edited here."))
    tracker.catch_up(quietly=True)
    name, old = tracker.workspace.show(real), read(real)
    if old.version != version:
        raise ChangedMeanwhile(old)
    if tracker.workspace.is_self(real) and (tracker.approved.digest(real) or "") != version:
        raise UsageError(Notice("{name} has a change that waits for your answer. Answer that first.", name=name))
    if old.version and text == old.text:
        return version
    file = decode(old.data)
    try:
        data = file.encode(file.edited(text))
    except EncodingError as error:
        raise UsageError(Notice("{name} was not saved. {why}.", name=name, why=error)) from None
    if len(data) > MAX_MEGABYTES * 1_000_000:
        raise UsageError(Notice("A file that is edited here may have {n} MB.", n=MAX_MEGABYTES))
    saved = digest(data)
    try:
        tracker.write_tracked(
            name, lambda: replace_file(real, data), saved, Notice("edit of {name}", name=name), short_id(), "edit"
        )
    except OSError as error:
        raise UsageError(Notice("{name} cannot be written: {why}.", name=name, why=error.strerror)) from None
    return saved
