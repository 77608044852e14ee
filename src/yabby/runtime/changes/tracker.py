"""`ChangeTracker`: records file changes made between tool calls, and approves or holds those to self files.

Self files are those that instruct the agent. The tracker judges what happened on disk, not what a command said, so no
link, rename or spelling of a path gets past it. `file_step` does the same around a call.
"""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from secrets import token_hex
from typing import TypeVar

from yabby.core.cards import Card, hold_card
from yabby.core.changes import Change, Hold, describe, file_changes_or_folders, headline
from yabby.core.notices import Notice
from yabby.core.policy import auto_run
from yabby.core.policy.file_rules import with_related_changes
from yabby.core.policy.gate import Decision, Verdict
from yabby.core.protocols import Clock
from yabby.core.values import short_id
from yabby.runtime.changes.copier import SnapshotCopier
from yabby.runtime.changes.executor import SnapshotExecutor
from yabby.runtime.changes.history import ApplyResult, FolderHistory, Scan
from yabby.runtime.changes.note_labels import label_notes
from yabby.runtime.changes.watches import Watches
from yabby.store.snapshots.store import Watch
from yabby.workspace import Workspace, is_note
from yabby.workspace.approved import Approved

T = TypeVar("T")

MAX_CARD_CHARACTERS = 20_000
WOULD_RUN = Verdict(
    Decision.ASK,
    Notice("it would run on this computer, outside the sandbox, when the folder is opened or git is used there"),
)
_COMMAND_WAS_RUNNING = Notice("a command was running when it changed, and may not change what instructs the agent")
_SNAPSHOTS_WERE_LOST = Notice(
    "snapshots.db was deleted, and this is not what you last approved. With no copy to go back to, No removes it"
)
_LOST = "lost snapshots"


@dataclass(frozen=True)
class PendingScans:
    """Scans that have not been saved yet."""

    scans: list[Scan]
    ended: list[Watch]
    """The watches whose commands had ended before the scans began, so that the scans saw all their changes."""


@dataclass(frozen=True)
class RevertResult:
    changes: list[Change]
    """The changes that were reverted."""
    applied: ApplyResult
    cards: list[Card]


@dataclass(eq=False)
class ChangeTracker:
    """The tracker of one agent's folders. Its plain methods block: call them through `run`, which takes the locks."""

    history: FolderHistory
    executor: SnapshotExecutor
    workspace: Workspace
    _clock: Clock
    agent: str
    session: str

    def __post_init__(self) -> None:
        history, workspace = self.history, self.workspace
        self._snapshots, self.root = history.snapshots, history.key(workspace.root)
        self.lent = sorted(history.key(each) for each in workspace.tracked if each != workspace.root)
        """The other folders that it tracks: the lent ones, and the commands' homes."""
        self.watches, self.copier = Watches(self._snapshots, self._clock), SnapshotCopier(history)
        self.approved = Approved(workspace, lambda: self._snapshots.approved(self.root), self._snapshots.blob)

    def name(self, change: Change) -> str:
        return self.workspace.show(self.history.folder(change.root) / change.path)

    async def run(self, work: Callable[[], T], also: Iterable[str] = ()) -> T:
        """Run `work` in a thread, with the workspace and the folders in `also` locked."""
        try:
            return await self.executor.do([*sorted(set(also) - {self.root}), self.root], work)
        finally:
            self._snapshots.approved_files.flush()

    async def refresh(self) -> list[Card]:
        """Run `catch_up`, also in the lent folders where a command has ended. Concurrent callers share one scan."""
        watched = {each.root for each in self._snapshots.watches(self.agent) if self.watches.has_ended(each)}
        roots = sorted(watched - {self.root})
        name = (self.agent, self.root, *roots)
        cards = await self.executor.share(name, [*roots, self.root], lambda: self.catch_up(roots))
        self._snapshots.approved_files.flush()
        return cards or []

    def scan_folders(self, roots: Iterable[str], stop: threading.Event | None = None) -> PendingScans:
        roots = list(dict.fromkeys(roots))
        ended = [x for x in self._snapshots.watches() if x.root in roots and self.watches.has_ended(x)]
        # A lent folder's first scan copies nothing, since earlier changes there may name its files as unkept.
        copies = {root: root == self.root or bool(self._snapshots.version(root)) for root in roots}
        return PendingScans([self.history.scan(root, stop, copies[root]) for root in roots], ended)

    def catch_up(self, roots: Sequence[str] = (), received: str = "", quietly: bool = False) -> list[Card]:
        """Record what has changed between steps, in the workspace and in `roots`. Return cards for held changes.

        `received` is the path of a file that the owner has just sent, which is no command's work. A caller that cannot
        show a card passes `quietly`, and a change that needs one then waits for the next caller.
        """
        return self.save_scans(self.scan_folders([*roots, self.root]), received, quietly)

    def save_scans(self, pending: PendingScans, received: str = "", quietly: bool = False) -> list[Card]:
        """Save the scans. A change counts as the owner's work, unless a command may have been running."""
        cards: list[Card] = []
        for scan in pending.scans:
            if scan.updates or self.watches.on(scan.root) or (scan.root == self.root and self._needs_review()):
                with self._snapshots.transaction():
                    cards += self._save(scan, received, quietly)
            if not quietly and not self.watches.has_call(scan.root):
                for change_set in dict.fromkeys(each.change_set for each in self.watches.on(scan.root)):
                    cards += self._hold_what_would_run(change_set, scan.root)
        if ended := [] if quietly else [x for x in self._snapshots.watches() if x in pending.ended or self._is_lost(x)]:
            with self._snapshots.transaction():
                self.watches.remove(each.token for each in ended)
        return cards

    def _is_lost(self, watch: Watch) -> bool:
        return watch.root == self.root and self._snapshots.key_of(watch.change_set) == _LOST

    def _needs_review(self) -> bool:
        return bool(not self._snapshots.approved_files.has(self.root) or self.hold_on_disk() or self.unapproved())

    def _save(self, scan: Scan, received: str, quietly: bool) -> list[Card]:
        is_first = not self._snapshots.version(scan.root)
        changes = [x for x in self.history.save(scan) if not f"{received}/".startswith(f"{x.path}/")]
        if scan.root == self.root and self._recover_approvals(is_first):
            changes = []
        watch = next(reversed(self.watches.on(scan.root)), None)
        if watch:
            is_self = self.self_file_matcher()
            self.watches.attribute([each for each in changes if not is_self(each)], watch.change_set)
        if scan.root != self.root:
            return []
        self.label_notes(changes, by_hand=[] if watch else changes)
        if self.watches.has_call(self.root) or (quietly and watch):
            return []
        hold_reason = (_SNAPSHOTS_WERE_LOST if self._is_lost(watch) else _COMMAND_WAS_RUNNING) if watch else None
        return self.review_self_files(hold_reason)

    def _recover_approvals(self, is_first_scan: bool) -> bool:
        """Return whether snapshots.db was deleted. If so, approve again only what state.db has on record."""
        backup = self._snapshots.approved_files
        if not backup.has(self.root):
            backup.record(self.root, self.approved.nodes())
            return False
        if is_first_scan:
            recorded = backup.of(self.root).items()
            same = {path: node for path, node in recorded if node == self.history.node(self.root, path)}
            self._snapshots.approve(self.root, same)
            self.watches.add([self.root], self.new_change_set("background", _LOST, _LOST), lambda: False)
        return is_first_scan

    def _hold_what_would_run(self, change_set: int, root: str) -> list[Card]:
        """Revert and hold the auto-run files, such as git hooks, that a background or crashed command has made.

        Unlike a self file, such a file takes effect for as long as it is on disk.
        """
        made = self._snapshots.change_set(change_set)
        if made.kind not in ("turn", "background"):
            return []
        changes = [x for x in self._snapshots.changes(change_set) if x.root == root]
        chosen = [x for x in self.would_run(changes) if self.history.node(root, x.path) == x.after]
        if not chosen:
            return []
        chosen = with_related_changes(chosen, changes)
        return self.revert(chosen, partial(self.record, change_set), WOULD_RUN.reason, clear_unkept=True).cards

    def would_run(self, changes: Sequence[Change]) -> list[Change]:
        return [
            each
            for root, group in groupby(sorted(changes, key=lambda each: each.root), key=lambda each: each.root)
            for each in auto_run.would_run(
                list(group), str(self.history.folder(root)), self._snapshots.nodes(root), self._snapshots.blob
            )
        ]

    def revert(
        self,
        changes: Sequence[Change],
        record: Callable[[list[Change]], None],
        ask_because: str | None = None,
        clear_unkept: bool = False,
    ) -> RevertResult:
        """Revert `changes`, and `record` what that did. With a reason to ask, the changes are held for the owner.

        With `clear_unkept`, a new file of which there is no copy is renamed, instead of being left in place.
        """
        changes = self.copier.with_copies(changes)
        applied = self.history.apply((x.reversed() for x in changes), clear_unkept=clear_unkept)
        reverted = RevertResult([each for each in changes if each.reversed() not in applied.left], applied, [])
        with self._snapshots.transaction():
            record(made := [each for scan in applied.scans for each in self.history.save(scan)])
            self.label_notes(made)
            if reverted.changes and ask_because:
                reverted.cards.append(self._hold(ask_because, reverted.changes, on_disk=False))
        return reverted

    def write_tracked(
        self, path: str, write: Callable[[], None], vouched: str | None, title: str, key: str, kind: str = "turn"
    ) -> None:
        """Make a write of yabby's own, which can be undone like a turn's. Call `catch_up` first.

        What the write adds counts as the owner's only if the file's digest afterwards is `vouched`.
        """
        tokens: list[str] = []
        if not vouched:  # so that no crash lets untrusted text pass for the owner's edit
            with self._snapshots.transaction():
                tokens = self.watches.add([self.root], self.new_change_set(kind, title, key), lambda: False)
        write()
        scan = self.history.scan(self.root)
        with self._snapshots.transaction():
            changes = self.history.save(scan)
            own = [each for each in changes if f"{path}/".startswith(f"{each.path}/")]
            self.record(self.new_change_set(kind, title, key), own)
            others = [each for each in changes if each not in own]
            if watches := [x for x in self.watches.on(self.root) if x.token not in tokens]:
                is_self = self.self_file_matcher()
                self.watches.attribute([each for each in others if not is_self(each)], watches[-1].change_set)
            exact = [each for each in own if each.is_folder or (each.after and each.after.content == vouched)]
            self.label_notes(changes, [*(exact if kind == "edit" else []), *([] if watches else others)], exact)
            self.approve(exact)
            self.watches.remove(tokens)

    def hold_on_disk(self) -> Hold | None:
        return next((x for x in self._snapshots.holds() if x.on_disk and x.changes[0].root == self.root), None)

    def was_cut_off(self, change_set: int) -> bool:
        """Whether the process that ran the set's command has gone."""
        return all(self.watches.has_ended(x) for x in self._snapshots.watches() if x.change_set == change_set)

    def record(self, change_set: int, changes: Sequence[Change]) -> None:
        self._snapshots.record(change_set, changes, self._clock.now())

    def new_change_set(self, kind: str, title: str, key: str | None = None, session: str | None = None) -> int:
        now, session = self._clock.now(), self.session if session is None else session
        return self._snapshots.change_set_for(self.agent, session, key or token_hex(8), kind, title, now)

    def approve(self, changes: Sequence[Change]) -> None:
        is_self = self.self_file_matcher()
        self._snapshots.approve(self.root, {each.path: each.after for each in changes if is_self(each)})

    def card(self, hold: Hold) -> Card:
        is_self, parts, room = self.self_file_matcher(), list[str](), MAX_CARD_CHARACTERS
        changes = file_changes_or_folders(hold.changes)
        for each in changes:
            name, with_diff = self.name(each), is_self(each) or each.after
            part = describe(each, name, self._snapshots.blob) if with_diff else headline(each, name)
            if len(part) >= room:
                rest = Notice.plural(
                    "… The rest is too long to show; it changes {n} file in all. If unsure, say no.",
                    "… The rest is too long to show; it changes {n} files in all. If unsure, say no.",
                    len(changes),
                )
                return hold_card(hold, Notice.lines([*parts, part[:room], rest]))
            parts.append(part)
            room -= len(part) + 1
        return hold_card(hold, Notice.lines(parts))

    def self_file_matcher(self) -> Callable[[Change], bool]:
        by_path = self.approved.self_file_matcher()
        return lambda change: change.root == self.root and by_path(change.path)

    def notes_among(self, changes: Iterable[Change]) -> list[Change]:
        is_self = self.self_file_matcher()
        return [x for x in changes if x.root == self.root and is_note(x.path) and not (x.is_folder or is_self(x))]

    def label_notes(
        self, changes: Sequence[Change], by_hand: Collection[Change] = (), for_the_owner: Collection[Change] = ()
    ) -> None:
        if notes := self.notes_among(changes):
            label_notes(self._snapshots, notes, set(by_hand), set(for_the_owner))

    def _hold(self, reason: str, changes: Sequence[Change], on_disk: bool) -> Card:
        hold = Hold(short_id(), self.agent, self.session, reason, on_disk, self._clock.now(), tuple(changes))
        self._snapshots.hold(hold)
        return self.card(hold)

    def review_self_files(self, hold_reason: str | None = _COMMAND_WAS_RUNNING) -> list[Card]:
        """Hold the changed self files for `hold_reason`, or with no reason approve them. A held file stays held."""
        old = self.hold_on_disk()
        held = {each.path for each in old.changes} if old else set()
        while edits := [each for each in self.unapproved() if not hold_reason and each.path not in held]:
            self.approve(edits)  # an approved link makes its target a self file, so look again
        unapproved = tuple(self.unapproved())
        if unapproved == (old.changes if old else ()):
            return []
        if old:
            self._snapshots.release(old)
        reason = old.reason if old else hold_reason or _COMMAND_WAS_RUNNING
        return [self._hold(reason, unapproved, on_disk=True)] if unapproved else []

    def unapproved(self) -> list[Change]:
        nodes, approved = self._snapshots.nodes(self.root), self.approved.nodes()
        paths = sorted(filter(self.approved.self_file_matcher(), {*nodes, *approved}))
        changes = [Change(self.root, x, approved.get(x), nodes[x][1] if x in nodes else None) for x in paths]
        return [each for each in changes if each.before != each.after]
