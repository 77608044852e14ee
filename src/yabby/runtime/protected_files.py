"""Works out which files a call must not destroy, and what it has tried to do to them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from yabby.core.changes import Node
from yabby.core.file_guard import FileGuard, FileId, NoCopyError, spelled
from yabby.runtime.keeper import Keeper
from yabby.runtime.watches import mentions

_WAS_REFUSED = re.compile(r"not permitted|permission denied|read-?only", re.I)


def protected_files(
    keeper: Keeper, places: Iterable[tuple[str, str]], change_set: int, may_destroy: Callable[[str, str], bool]
) -> dict[FileId, str]:
    """Of the files without a copy and unlisted folders at `places`, all but those that the turn itself has made
    and those that the call `may_destroy`."""
    if not (places := list(places)):
        return {}
    made, found = set(_made_by_the_turn(keeper, change_set)), dict[FileId, str]()
    for root, path in places:
        if (root, path, keeper.history.node(root, path)) not in made:
            with suppress(OSError):
                status = os.lstat(real := keeper.history.folder(root) / path)
                found[status.st_dev, status.st_ino] = keeper.workspace.show(real)
    return {file: name for file, name in found.items() if not may_destroy(spelled(file), name)}


def _made_by_the_turn(keeper: Keeper, change_set: int) -> Iterator[tuple[str, str, Node]]:
    """Not a file that it has only moved. Of what appeared while its background command ran, only what that names."""
    snapshots = keeper.history.snapshots
    changes = snapshots.changes(change_set)
    for each in snapshots.background_sets_after(snapshots.change_set(change_set)):
        changes += [x for x in snapshots.changes(each.id) if x.before or mentions(each.title, x.path)]
    older = {(x.before.inode, x.before.size) for x in changes if x.before and x.before.lacks_copy}
    for root, path, _, after in changes:
        if after and after.lacks_copy and (after.inode, after.size) not in older:
            yield root, path, after


def refused_attempts(guard: FileGuard, has_failed: bool, output: str) -> NoCopyError | None:
    """What the call's commands were kept from doing, if that is worth a question.

    Some programs, such as sqlite3, open a file for writing only to read it, and do without when they are refused.
    """
    attempts = [each for command in guard.attempts for each in command()]
    was_hindered = has_failed or _WAS_REFUSED.search(output)
    files = {file: guard.protected[file] for file, kind in attempts if kind != "modify" or was_hindered}
    return NoCopyError(files, {file for file, kind in attempts if kind == "delete"}) if files else None
