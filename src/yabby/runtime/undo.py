"""What the owner can do about changes to files: undo them, answer a hold, and be told of deletions."""

from collections.abc import Sequence
from dataclasses import dataclass

from yabby.core.changes import SPECIAL, Change, ChangeSet, Hold, deletions, some, worth_naming
from yabby.core.errors import UsageError
from yabby.runtime.history import CHANGED_SINCE, NO_COPY
from yabby.runtime.keeper import Keeper


@dataclass(frozen=True)
class Restored:
    change_set: int
    """The set that this made, which can be undone in turn."""
    paths: list[str]
    left: dict[str, str]
    """The paths that stay as they are, and why."""

    def lines(self) -> list[str]:
        reasons = dict.fromkeys(self.left.values())
        return [f"Left {some(x for x in self.left if self.left[x] == reason)} alone: {reason}." for reason in reasons]


def choose(keeper: Keeper, wanted: int | None) -> ChangeSet:
    """By default the newest turn that still stands, so that undoing again goes further back."""
    sets = keeper.history.snapshots.change_sets(keeper.agent)
    if wanted is None:
        standing = [each for each in sets if each.stands]
        if not standing:
            raise UsageError("There is nothing to undo.")
        if standing[0].kind == "background" and len(standing) > 1:
            choices = "; ".join(f"{each.id} ({each.title})" for each in standing[:3])
            raise UsageError(f"The newest change may include your own edits. Say which one to undo: {choices}.")
        return standing[0]
    if found := next((each for each in sets if each.id == wanted), None):
        return found
    raise UsageError(f"There is no change {wanted} to undo. `yabby changes` lists those that are kept.")


def undo(keeper: Keeper, chosen: ChangeSet) -> Restored:
    snapshots = keeper.history.snapshots
    restored = _apply(
        keeper, [each.reversed() for each in snapshots.changes(chosen.id)], "undo", f"undo of {chosen.id}"
    )
    if {CHANGED_SINCE, NO_COPY}.issuperset(restored.left.values()):  # any other failure is worth another try
        with snapshots.transaction():
            snapshots.mark_undone(chosen.id, restored.change_set)
    return restored


def settle(keeper: Keeper, hold: Hold, approved: bool) -> Restored | None:
    """Returns what was written, if the answer called for that."""
    restored, snapshots = None, keeper.history.snapshots
    if approved and not hold.on_disk:
        restored = _apply(keeper, hold.changes, "turn", f"approval {hold.id}")
    elif hold.on_disk and not approved:
        restored = _apply(keeper, [each.reversed() for each in hold.changes], "undo", f"refusal of {hold.id}")
    with snapshots.transaction():
        if approved and hold.on_disk:
            keeper.approve(hold.changes)
        if not (hold.on_disk and restored and restored.left):  # or what is still there would pass for the owner's
            snapshots.release(hold)
    return restored


def drop(keeper: Keeper, holds: Sequence[Hold]) -> str:
    """Returns a notice. What was put back may have been the owner's own edit, so it can still be had."""
    changes = [change for hold in holds for change in hold.changes]
    with keeper.history.snapshots.transaction():
        change_set = keeper.new_change_set("undo", "held changes that a stop dropped")
        keeper.record(change_set, [each.reversed() for each in changes])
        for hold in holds:
            keeper.history.snapshots.release(hold)
    names = some(map(keeper.name, worth_naming(changes)))
    return f"The held change to {names} was dropped. To make it after all: /undo {change_set}"


def _apply(keeper: Keeper, changes: Sequence[Change], kind: str, title: str) -> Restored:
    keeper.catch_up(list({each.root for each in changes}))
    with keeper.history.snapshots.transaction():
        made, left = keeper.history.apply(changes)
        keeper.record(change_set := keeper.new_change_set(kind, title), made)
        keeper.approve(list(set(made).intersection(changes)))
    paths = list(map(keeper.name, worth_naming(made)))
    # A folder that holds newer files stays for their sake, which needs no remark.
    return Restored(change_set, paths, {keeper.name(x): reason for x, reason in left.items() if not x.is_folder})


def deletion_notices(keeper: Keeper) -> list[str]:
    """A line for each of the session's turns that has deleted files, or harmed unkept ones, since the last call."""
    notices = []
    snapshots = keeper.history.snapshots
    for each in snapshots.take_untold(keeper.agent, keeper.session):
        changes = snapshots.changes(each.id)
        if deleted := deletions(changes):
            count = f"{len(deleted):,} file{'s' * (len(deleted) != 1)}"
            notices.append(f"Deleted {count}: {some(map(keeper.name, deleted))}. To take that back: /undo {each.id}")
        still_there = {SPECIAL, *(x.after for x in changes)}
        if lost := [
            keeper.name(x) for x in changes if x.before and x.before.kind == "unkept" and x.before not in still_there
        ]:
            notices.append(f"The change to {some(lost)} cannot be undone: no copy had been kept.")
    return notices
