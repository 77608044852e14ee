"""Restores files for an undo, applies or drops changes that await approval, and words the notices of deletions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from yabby.core.changes import Change, ChangeSet, Hold, abbreviated_list, deletions, file_changes_or_folders
from yabby.core.notices import Notice, Translatable
from yabby.runtime.changes.history import CHANGED_SINCE, NO_COPY
from yabby.runtime.changes.tracker import ChangeTracker


@dataclass(frozen=True)
class RestoreResult:
    change_set: int
    """The change set that the restore made, which can be undone in turn."""
    paths: list[str]
    left: dict[str, Translatable]
    """The paths that stay as they are, and why."""
    set_aside: list[str] = field(default_factory=list)
    """The new names of files that were in the way, and have no copy."""

    @property
    def is_dead_end(self) -> bool:
        """Whether nothing was restored, and trying again would not help."""
        return not self.paths and {CHANGED_SINCE, NO_COPY}.issuperset(self.left.values())

    def lines(self) -> list[Notice]:
        lines = []
        for reason in dict.fromkeys(self.left.values()):
            names = abbreviated_list(name for name, why in self.left.items() if why == reason)
            lines.append(Notice("Left {names} alone: {why}.", names=names, why=reason))
        template = "What was there is too large to copy, and is now {name}."
        return lines + [Notice(template, name=each) for each in self.set_aside]


def roots_of(changes: Sequence[Change]) -> list[str]:
    return sorted({each.root for each in changes})


def can_undo(changes: Sequence[Change]) -> bool:
    """Whether an undo would put anything back, if nothing has changed since."""
    moved = {each.after.content for each in changes if each.after}

    def is_reversible(change: Change) -> bool:
        if change.before:
            return change.before.kind != "unkept" or change.before.content in moved
        return not (change.after and change.after.lacks_copy)

    return any(map(is_reversible, file_changes_or_folders(changes)))


def undo(tracker: ChangeTracker, chosen: ChangeSet, overwrite: bool = False) -> RestoreResult:
    """Undo a change set. `overwrite` also restores paths that have changed since; the new set keeps their content."""
    snapshots = tracker.history.snapshots
    original = snapshots.change_set(chosen.original or chosen.id)
    kind = "redo" if chosen.kind == "undo" else "undo"

    def mark(restored: RestoreResult) -> None:
        is_unfinished = any(reason != NO_COPY for reason in restored.left.values())
        snapshots.add_to_chain(restored.change_set, original.id)
        if not restored.paths:
            is_done = not (restored.left and (is_unfinished or not chosen.undone_by))
            undone_by = chosen.undone_by or (restored.change_set if is_done else None)
            snapshots.mark_undone(chosen.id, undone_by, not is_done)
            return
        snapshots.mark_undone(chosen.id, restored.change_set, is_unfinished)
        _mark_chain(tracker, original, snapshots.change_set(restored.change_set), is_unfinished)

    def changes() -> list[Change]:
        return [each.reversed() for each in snapshots.changes(chosen.id)]

    title = Notice("redo of {id}", id=original.id) if kind == "redo" else Notice("undo of {id}", id=original.id)
    return _apply(tracker, changes, kind, title, overwrite, mark)


def _mark_chain(tracker: ChangeTracker, original: ChangeSet, new: ChangeSet, is_unfinished: bool) -> None:
    """Mark which sets of a chain of undos and redos are undone. The sets alternate between undoing and redoing."""
    snapshots = tracker.history.snapshots
    in_effect = [each for each in snapshots.chain(original.id) if not each.undone_by and each.id != new.id]
    if (new.kind == "redo") == (original.kind == "undo"):
        for each in in_effect:
            if each.kind != new.kind:
                snapshots.mark_undone(each.id, new.id)
        snapshots.mark_undone(original.id, new.id, is_unfinished or _has_more_to_undo(tracker, original))
    else:
        rest = next((each.id for each in in_effect if each.kind != new.kind), None)
        snapshots.mark_undone(original.id, rest, is_unfinished=rest is not None)


def _has_more_to_undo(tracker: ChangeTracker, original: ChangeSet) -> bool:
    changes = [x for x in tracker.history.snapshots.changes(original.id) if not x.is_folder and can_undo([x])]
    return any(tracker.history.node(each.root, each.path) != each.before for each in changes)


def answer_hold(tracker: ChangeTracker, hold: Hold, approved: bool) -> RestoreResult | None:
    """Apply the owner's answer to a held change, and return what was written, if anything."""
    restored, snapshots = None, tracker.history.snapshots

    def changes() -> Sequence[Change]:
        return next((each.changes for each in snapshots.holds() if each.id == hold.id), hold.changes)

    if approved and not hold.on_disk:
        restored = _apply(tracker, changes, "turn", Notice("a change that you approved"), session=hold.session)
    elif hold.on_disk and not approved:
        restored = _apply(
            tracker, lambda: [x.reversed() for x in changes()], "undo", Notice("a change that you refused")
        )
    with snapshots.transaction():
        if approved and hold.on_disk:
            tracker.approve(changes())
        # A change that is still on disk would otherwise pass for the owner's.
        if not (hold.on_disk and restored and restored.left):
            snapshots.release(hold)
    return restored


def make_offered(tracker: ChangeTracker, changes: Sequence[Change], title: Notice) -> RestoreResult:
    """Make changes that the owner has said yes to, as a set that can be undone."""
    return _apply(tracker, lambda: changes, "turn", title)


def drop_holds(tracker: ChangeTracker, holds: Sequence[Hold]) -> Notice:
    """Drop held changes, and return a notice. They may be the owner's own edits, so /undo can still make them."""
    changes = [change for hold in holds for change in hold.changes]
    with tracker.history.snapshots.transaction():
        change_set = tracker.new_change_set("undo", Notice("held changes that a stop dropped"))
        tracker.record(change_set, [each.reversed() for each in changes])
        for hold in holds:
            tracker.history.snapshots.release(hold)
    names = abbreviated_list(map(tracker.name, file_changes_or_folders(changes)))
    template = "The held change to {names} was dropped. To make it after all: /undo {id}"
    return Notice(template, names=names, id=change_set)


def _apply(
    tracker: ChangeTracker,
    wanted: Callable[[], Sequence[Change]],
    kind: str,
    title: str,
    overwrite: bool = False,
    finish: Callable[[RestoreResult], None] = lambda restored: None,
    session: str | None = None,
) -> RestoreResult:
    """Apply changes as a new set. `wanted` is called again after the scan, which may have copied its files."""
    history, snapshots = tracker.history, tracker.history.snapshots
    tracker.catch_up(roots := roots_of(wanted()))
    changes = tracker.copier.with_copies(wanted())
    with snapshots.transaction():  # after a crash, the watch has the part that was done recorded in this set
        change_set = tracker.new_change_set(kind, title, session=session)
        tokens = tracker.watches.add(roots, change_set, lambda: False)
    applied = history.apply(changes, overwrite=overwrite)
    with snapshots.transaction():
        made = [each for scan in applied.scans for each in history.save(scan)]
        tracker.record(change_set, made)
        tracker.label_notes(made)
        aims = {(each.root, each.path, each.after) for each in changes}
        tracker.approve([each for each in made if (each.root, each.path, each.after) in aims])
        tracker.watches.remove(tokens)
        restored = RestoreResult(
            change_set,
            list(map(tracker.name, file_changes_or_folders(made))),
            # A folder that holds newer files stays for their sake, which needs no remark.
            {tracker.name(x): reason for x, reason in applied.left.items() if not x.is_folder},
            [tracker.name(x._replace(path=path)) for x, path in applied.set_aside.items()],
        )
        finish(restored)
    history.prune()
    return restored


def deletion_notices(tracker: ChangeTracker) -> list[Notice]:
    """Return a notice for each of the session's turns that has deleted or lost files since the last call."""
    notices = []
    snapshots = tracker.history.snapshots
    with snapshots.transaction():
        untold = snapshots.take_unreported(tracker.agent, tracker.session)
    for each in untold:
        changes = snapshots.changes(each.id)
        if deleted := [x for x in deletions(changes, snapshots.moves(each.id)) if x.before and not x.before.lacks_copy]:
            one = "Deleted {n} file: {names}. To take that back: /undo {id}"
            many = "Deleted {n} files: {names}. To take that back: /undo {id}"
            names = abbreviated_list(map(tracker.name, deleted))
            notices.append(Notice.plural(one, many, len(deleted), names=names, id=each.id))
        still_there = {x.after.content for x in changes if x.after}
        if lost := [x for x in changes if x.before and x.before.lacks_copy and x.before.content not in still_there]:
            names = abbreviated_list(map(tracker.name, lost))
            notices.append(Notice("The change to {names} cannot be undone: no copy had been kept.", names=names))
    return notices
