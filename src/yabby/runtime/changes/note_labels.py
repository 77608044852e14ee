"""Records which lines of the memory notes are trusted as the owner's, whenever a note changes."""

from collections.abc import Collection, Sequence
from functools import cache, partial

from yabby.core.changes import Change, Node
from yabby.store.snapshots.store import Snapshots
from yabby.workspace.approved import lines_of


def note_lines(snapshots: Snapshots, node: Node | None) -> frozenset[str]:
    return lines_of(snapshots.blob(node.content)) if node and node.kind == "file" else frozenset()


def label_notes(
    snapshots: Snapshots, changes: Sequence[Change], by_hand: Collection[Change], for_the_owner: Collection[Change]
) -> None:
    """Label the lines of `changes`, which are to one workspace's notes. Call this inside a transaction.

    A new line is the owner's if they wrote it `by_hand`, or if the agent wrote it `for_the_owner`, with nothing but
    their words in its prompt. A line that was there keeps its label, also when it moves to another note.
    """
    if not changes:
        return
    root = changes[0].root
    approved = snapshots.approved(root)
    lines = cache(partial(note_lines, snapshots))
    mixed = [each for each in changes if each.before != approved.get(each.path)]
    untrusted = {line for each in mixed for line in lines(each.before) - lines(approved.get(each.path))}
    of_removed_notes = {line for each in changes if not each.after for line in lines(approved.get(each.path))}
    labels: dict[str, Node | None] = {}
    for change in changes:
        is_trusted = change in by_hand or change in for_the_owner
        if is_trusted and not untrusted:
            labels[change.path] = change.after
            continue
        current, owners = lines(change.after), lines(approved.get(change.path))
        # An edit of an untrusted line makes a new line, most of which the agent has not written.
        if change in by_hand or (is_trusted and (lines(change.before) & untrusted) <= current):
            kept = (current - untrusted) | (current & owners)
        else:  # a removed line of the owner's is remembered, so that an undo brings it back as theirs
            kept = owners | (current & of_removed_notes)
        if kept and kept == current:
            labels[change.path] = change.after
        elif kept != owners:
            labels[change.path] = Node("file", 0, snapshots.put("\n".join(sorted(kept)).encode())) if kept else None
            if (old := approved.get(change.path)) and (new := labels[change.path]):
                snapshots.copies.supersede(old.content, new.content)
    snapshots.approve(root, labels)
