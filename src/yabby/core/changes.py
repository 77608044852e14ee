"""Changes to files, as snapshots record them and as the owner is shown them."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from typing import Literal, NamedTuple

from yabby.core.notices import Notice
from yabby.core.text_file import decode

MAX_DEPTH = 100
"""The depth at which a folder is no longer scanned, and counts as one unkept node."""
MAX_DIFF_BYTES = 500_000
SKILL_OFFER, ARCHIVE_OFFER = "skill-", "archive-"
"""The start of the id of a hold that proposes a skill, and of one that offers to archive what is unused."""
_MAX_LINES_TO_MATCH = 1_500  # difflib takes quadratic time, so a longer stretch is shown as replaced whole


class Node(NamedTuple):
    """What is at a path. An `unkept` node has no stored copy, so undo can move it back but cannot recreate it."""

    kind: Literal["file", "link", "folder", "unkept"]
    mode: int = 0
    content: str = ""
    """A file's digest, a link's target, or an unkept node's size, modification time and inode."""

    @classmethod
    def unkept(cls, mode: int, size: int, modified_ns: int, inode: int) -> "Node":
        return cls("unkept", mode, f"{size} {modified_ns} {inode}")

    @property
    def lacks_copy(self) -> bool:
        """Whether it is a regular file of which no copy is kept."""
        return self.kind == "unkept" and self != SPECIAL

    @property
    def size(self) -> int:
        """The size of a file that lacks a copy."""
        return int(self.content.partition(" ")[0])

    @property
    def inode(self) -> int:
        """The inode of a file that lacks a copy."""
        return int(self.content.rpartition(" ")[2])


SPECIAL = Node("unkept", content="a pipe, socket or device")
Place = tuple[str, str]
"""A root, and a path in it."""


class Change(NamedTuple):
    root: str
    path: str
    before: Node | None
    after: Node | None

    def reversed(self) -> "Change":
        return Change(self.root, self.path, self.after, self.before)

    @property
    def verb(self) -> str:
        return "created" if self.before is None else "deleted" if self.after is None else "changed"

    @property
    def is_folder(self) -> bool:
        return all(node is None or node.kind == "folder" for node in (self.before, self.after))


@dataclass(frozen=True)
class ChangeSet:
    """Changes that are undone together.

    A set holds the net changes of a turn, a background command, an undo, a redo, or an edit in the web app. An interim
    set holds the files that were created and deleted within one turn.
    """

    id: int
    agent: str
    session: str
    kind: Literal["turn", "background", "undo", "redo", "edit", "interim"]
    title: str
    at: datetime
    undone_by: int | None
    original: int | None
    """The set at the start of an undo's or a redo's chain."""
    is_unfinished: bool
    """Whether its last undo skipped paths that another try may restore."""

    @property
    def is_undone(self) -> bool:
        return bool(self.undone_by) and not self.is_unfinished

    @property
    def is_undoable(self) -> bool:
        """Whether an undo that names no set may pick this one."""
        return self.kind in ("turn", "background") and not self.is_undone


@dataclass(frozen=True)
class Hold:
    """Changes that wait for the owner's approval.

    They were reverted, unless the owner may have made them. Then they stay `on_disk`, and are not used meanwhile.
    An offer's changes have never been made.
    """

    id: str
    agent: str
    session: str
    reason: str
    on_disk: bool
    at: datetime
    changes: tuple[Change, ...]

    @property
    def is_offer(self) -> bool:
        """Whether yabby proposes it unasked. No work waits for the answer."""
        return self.id.startswith((SKILL_OFFER, ARCHIVE_OFFER))


def digest(data: bytes) -> str:
    return sha256(data).hexdigest()


def deletions(changes: Sequence[Change], moves: Mapping[Place, Place] | None = None) -> list[Change]:
    """Return the files whose content is gone: removed, replaced by a link or a folder, or overwritten by a move.

    `moves` tells a file that was both moved and edited from one that was deleted.
    """
    by_place = {(each.root, each.path): each for each in changes}
    unedited = dict(by_place)
    for place, origin in (moves or {}).items():
        if (moved := by_place.get(place)) and moved.after and (source := by_place.get(origin)) and source.before:
            unedited[place] = moved._replace(after=source.before)
    arrived = {x.after.content for x in unedited.values() if x.after and x.after.kind in ("file", "unkept")}
    removals = vacated(list(unedited.values()))
    return [by_place[x.root, x.path] for x in removals if x.before and x.before.content not in arrived]


def moves_after(moves: Mapping[Place, Place], step: Sequence[Change]) -> dict[Place, Place]:
    """Return `moves`, which maps each moved file to its original place, as it stands after one more step."""
    removals = vacated(step)
    sources: dict[str, list[Place]] = {}
    for each in removals:
        sources.setdefault(each.before.content if each.before else "", []).append((each.root, each.path))
    removed = {(each.root, each.path) for each in removals}
    found = {place: origin for place, origin in moves.items() if place not in removed}
    for each in step:
        if each.after and each.after.kind in ("file", "unkept") and (places := sources.get(each.after.content)):
            source = places.pop()
            found[each.root, each.path] = moves.get(source, source)
    return found


def vacated(changes: Sequence[Change]) -> list[Change]:
    """Return the changes by which a file was deleted or moved away from its path. Edits do not count."""
    found: list[Change] = []
    overwritten: dict[str, list[Change]] = {}
    for each in changes:
        if not each.before or each.before.kind == "folder" or each.before == SPECIAL:
            continue
        if each.after is None or (each.before.kind != "link" and each.after.kind in ("link", "folder")):
            found.append(each)
        elif each.after.content != each.before.content:
            overwritten.setdefault(each.after.content, []).append(each)
    for each in found:  # it grows, since a file that was moved may have taken the place of another
        found += overwritten.pop(each.before.content, []) if each.before else []
    moved_or_deleted = set(found)
    return [each for each in changes if each in moved_or_deleted]


def file_changes_or_folders(changes: Sequence[Change]) -> Sequence[Change]:
    """Return the changes to files or, if there are none, the changes to folders."""
    return [each for each in changes if not each.is_folder] or changes


def abbreviated_list(names: Iterable[str], limit: int = 5) -> str:
    all_names = list(names)
    listed, more = Notice.joined(", ", all_names[:limit]), len(all_names) - limit
    return Notice("{listed} and {more} more", listed=listed, more=f"{more:,}") if more > 0 else listed


def diff(name: str, before: bytes, after: bytes) -> str:
    try:
        if max(len(before), len(after)) > MAX_DIFF_BYTES:
            raise ValueError
        old, new = (decode(each).text.replace("\r\n", "\n").split("\n") for each in (before, after))
    except ValueError:
        return Notice(
            "{name}: {before} bytes before, {after} after; too long, or not text, so not shown",
            name=name,
            before=f"{len(before):,}",
            after=f"{len(after):,}",
        )
    ends_differ = before and after and (old[-1] == "") != (new[-1] == "")
    old, new = (x[:-1] if x[-1] == "" else [*x, "(no line end)"] if ends_differ else x for x in (old, new))
    same_start = _common_prefix_length(old, new)
    same_end = _common_prefix_length(old[same_start:][::-1], new[same_start:][::-1])
    removed, added = old[same_start : len(old) - same_end], new[same_start : len(new) - same_end]
    if max(len(removed), len(added)) <= _MAX_LINES_TO_MATCH:
        return "\n".join(difflib.unified_diff(old, new, name, name, n=2, lineterm=""))
    heading = [f"--- {name}", f"+++ {name}", f"@@ -{same_start + 1},{len(removed)} +{same_start + 1},{len(added)} @@"]
    return "\n".join([*heading, *(f"-{line}" for line in removed), *(f"+{line}" for line in added)])


def _common_prefix_length(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (left, right) in pairs if left != right), min(len(one), len(other)))


def headline(change: Change, name: str) -> str:
    return Notice("{change} {name}", change=Notice.in_context("change", change.verb), name=name)


def describe(change: Change, name: str, blob: Callable[[str], bytes]) -> str:
    """Return a line that says what happened, followed by a diff if there is one."""
    nodes, line = (change.before, change.after), headline(change, name)
    if change.after and change.after.kind == "link":
        return Notice("{line}, a link to {content}", line=line, content=change.after.content)
    if any(node and node.kind == "unkept" for node in nodes):
        return Notice("{line}, which is not in the snapshots", line=line)
    if change.before and change.after and change.before.mode != change.after.mode:
        old, new = change.before.mode, change.after.mode
        line = Notice("{line}, permissions {old} to {new}", line=line, old=f"{old:o}", new=f"{new:o}")
    before, after = (blob(node.content) if node and node.kind == "file" else b"" for node in nodes)
    return (
        Notice.lines(filter(None, [line, Notice.of(diff(name, before, after)).map(str.rstrip)]))
        if before != after
        else line
    )
