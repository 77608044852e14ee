"""Works out which files a call must not destroy, and what it has tried to do to them."""

import os
import re
from contextlib import suppress

from yabby.core.changes import Change, Node, Place
from yabby.core.file_guard import FileGuard, FileId, NoCopyError, format_file_id
from yabby.runtime.changes.copy_budget import MAX_FILE_BYTES
from yabby.runtime.changes.review import CallFacts
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.sandbox.monitor import was_written_by_a_command

_WAS_REFUSED = re.compile(r"not permitted|permission denied|read-?only", re.I)


def protected_files(
    tracker: ChangeTracker, places: list[Place], change_set: int, facts: CallFacts
) -> dict[FileId, str]:
    """Return the files without a copy and the unlisted folders at `places` that the call must not destroy.

    Files that the turn itself has made are left out, and so are those that the call may destroy.
    """
    if not places:
        return {}
    appeared, found = _appeared_during_the_turn(tracker, change_set), dict[FileId, str]()
    for root, path in places:
        with suppress(OSError):
            status = os.lstat(real := tracker.history.folder(root) / path)
            file, change = (status.st_dev, status.st_ino), appeared.get((root, path, tracker.history.node(root, path)))
            # A small file is written too quickly for the sandbox to see who does it.
            is_commands = status.st_size <= MAX_FILE_BYTES or was_written_by_a_command(file)
            if not (change and (is_commands or facts.was_made_by_a_call(change))):
                found[file] = tracker.workspace.show(real)
    return {file: name for file, name in found.items() if not facts.may_destroy(format_file_id(file), name)}


def _appeared_during_the_turn(tracker: ChangeTracker, change_set: int) -> dict[tuple[str, str, Node | None], Change]:
    """Return the turn's new files without a copy, by root, path and node. A file that was only moved is not new."""
    snapshots = tracker.history.snapshots
    changes = snapshots.changes(change_set)
    for each in snapshots.background_sets_after(snapshots.change_set(change_set)):
        changes += snapshots.changes(each.id)
    older = {(x.before.inode, x.before.size) for x in changes if x.before and x.before.lacks_copy}
    return {
        (each.root, each.path, after): each
        for each in changes
        if (after := each.after) and after.lacks_copy and (after.inode, after.size) not in older
    }


def refused_attempts(guard: FileGuard, output: str, has_failed: bool) -> NoCopyError | None:
    """Return an error for what the call's commands were kept from doing, if that is worth a question.

    Some programs, such as sqlite3, open a file for writing only to read it, and do without when they are refused.
    """
    attempts = [each for command in guard.attempts for each in command()]
    was_hindered = has_failed or _WAS_REFUSED.search(output)
    files = {file: guard.protected[file] for file, kind in attempts if kind != "modify" or was_hindered}
    return NoCopyError(files, {file for file, kind in attempts if kind == "delete"}) if files else None
