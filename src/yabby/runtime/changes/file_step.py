"""One call that may change files: a snapshot before it, one after it, and putting back what may not stand."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from yabby.core.cards import Card
from yabby.core.changes import Change, Node, abbreviated_list, deletions, file_changes_or_folders
from yabby.core.errors import YabbyError
from yabby.core.file_guard import NoCopyError
from yabby.core.notices import Notice
from yabby.core.policy.file_rules import rule_violations, with_related_changes, with_their_folders
from yabby.core.policy.gate import Decision, Verdict
from yabby.core.policy.note_overwrites import is_wiped
from yabby.core.tool import Conversation, ToolError
from yabby.core.values import FILES, Action, Label
from yabby.runtime.changes.copier import CopyBatch
from yabby.runtime.changes.executor import despite_cancelling
from yabby.runtime.changes.history import Scan
from yabby.runtime.changes.protected_files import protected_files
from yabby.runtime.changes.tracker import WOULD_RUN, ChangeTracker, PendingScans
from yabby.runtime.changes.watches import mentions
from yabby.workspace.approved import lines_of
from yabby.workspace.project_secrets import ProjectSecrets, is_env_file

_NOT_BY_COMMAND = Notice("a command may not change what instructs the agent")
_WIPES_A_NOTE = "it overwrites a note's lines. To add a line, append it"


@dataclass
class ChangeReview:
    """The outcome of reviewing one call's changes to files."""

    change_set: int = 0
    cards: list[Card] = field(default_factory=list)
    remarks: list[Notice] = field(default_factory=list)
    """Notices for both the model and the owner."""
    no_copy: NoCopyError | None = None
    """The error of a call that has met a protected file. Its changes are then reverted, for a second run."""
    has_run_a_command: bool = False
    is_reverted: bool = False
    """Whether all of the call's changes have been reverted."""
    revert_change_set: int | None = None
    """The change set of that revert, if it took back more than deletions."""


@dataclass(frozen=True)
class CallFacts:
    action: Action
    conversation: Conversation
    change_set: Callable[[], int]
    """A function that returns the number of the turn's change set. Call it inside a transaction."""
    lasts: Callable[[], object]
    """A function that tells whether what the call has started is still running."""
    may_destroy: Callable[[str, str], bool]
    """A function that tells, from an id and a name, whether the owner allows destroying a file without a copy."""
    earlier: Sequence[str]
    """The commands and other targets of the turn's earlier calls."""


class FileStep:
    def __init__(self, tracker: ChangeTracker, facts: CallFacts, project_secrets: ProjectSecrets) -> None:
        self._tracker, self._facts, self._project_secrets = tracker, facts, project_secrets
        self._history, self._snapshots, self._executor = tracker.history, tracker.history.snapshots, tracker.executor
        self._action = action = facts.action
        self._conversation = facts.conversation
        self._is_file_tool = action.account == FILES
        self._targets = self._places_of(action) if self._is_file_tool else None
        self._lent = [x for x in tracker.lent if self._targets is None or any(x == root for root, _ in self._targets)]
        self._after, self._stop = ChangeReview(), threading.Event()
        self._tokens: list[str] = []
        self._unlisted: list[tuple[str, str]] = []
        self._allowed: dict[Change, Verdict] = {}
        """The turn's earlier changes that the owner has approved, or that could not be reverted."""
        self._is_alone = False
        self._arrived: set[str] = set()
        """The contents that the call has left at a changed path."""

    def _places_of(self, action: Action) -> list[tuple[str, str]]:
        workspace = self._tracker.workspace
        paths = [workspace.root / each for each in dict.fromkeys([action.target, *(x[0] for x in action.rewrites)])]
        return [
            (self._history.key(root), str(path.relative_to(root)))
            for path in paths
            for root in workspace.roots
            if path.is_relative_to(root)
        ]

    @asynccontextmanager
    async def around_call(self) -> AsyncIterator[ChangeReview]:
        guard = self._tracker.workspace.guard
        outer = guard.protected, guard.attempts  # a script that makes this call has its own
        async with AsyncExitStack() as locks:
            try:
                if batches := await self._prepare(locks, may_copy=True):
                    await locks.aclose()
                    await self._copy(batches)
                    await self._prepare(locks, may_copy=False)
                # A file tool keeps the locks, or another session's scan could attribute its write to a command.
                if not self._is_file_tool:
                    await locks.aclose()
                yield self._after
            finally:
                guard.protected, guard.attempts = outer
                if self._tokens:
                    if not self._is_file_tool:
                        await locks.aclose()  # the locks are still held if a stop came as the step began
                    batches = await despite_cancelling(asyncio.ensure_future(self._end(has_locks=self._is_file_tool)))
        self._snapshots.approved_files.flush()
        if not (self._after.no_copy or self._action.lingers):
            await self._copy(batches)  # so that the new files can be shown, and undone

    async def _prepare(self, locks: AsyncExitStack, may_copy: bool) -> list[CopyBatch]:
        """Begin the step, or return the files that must be copied first.

        Lent folders are scanned before the workspace is locked, so that a large one delays no other chat.
        """
        await locks.enter_async_context(self._executor.locked(self._lent))
        if self._lent:
            await self._executor.run(
                lambda: self._take_in(self._tracker.scan_folders(self._lent, self._stop)), self._stop
            )
        await locks.enter_async_context(self._executor.locked([self._tracker.root]))
        return await self._executor.run(lambda: self._plan_or_begin(may_copy), self._stop)

    def _take_in(self, look: PendingScans) -> None:
        roots = [each.root for each in look.scans]
        self._after.cards += self._tracker.save_scans(look)
        self._unlisted = [each for each in self._unlisted if each[0] not in roots]
        self._unlisted += [(scan.root, path) for scan in look.scans for path in scan.unlisted]

    def _plan_or_begin(self, may_copy: bool) -> list[CopyBatch]:
        tracker, roots = self._tracker, [self._tracker.root, *self._lent]
        self._take_in(tracker.scan_folders([tracker.root], self._stop))
        if may_copy and (batches := tracker.copier.plan(roots, self._targets)):
            return batches
        for path, before, _ in self._action.rewrites:
            if tracker.approved.digest(tracker.workspace.root / path) != before:
                raise ToolError(
                    "Not run: the file has a change that waits for the owner's answer. Leave it.", Label.OWNER
                )
        self._is_alone = not tracker.watches.on(tracker.root)
        with self._snapshots.transaction():
            self._after.change_set = change_set = self._facts.change_set()
            tokens = tracker.watches.add(roots, change_set, lambda: True)
        tracker.watches.begin_call(tokens, self._action)
        self._tokens = tokens
        self._allowed = self._breaches()
        # The files to protect are listed only now, because no copy is dropped in a folder that has a watch.
        places = self._targets or [(root, path) for root in roots for path in tracker.copier.unkept(root)]
        places = [each for each in places if (node := self._history.node(*each)) and node.lacks_copy]
        if not self._is_file_tool:
            self._learn_secrets((root, path) for root in roots for path in self._snapshots.nodes(root))
        guard = tracker.workspace.guard
        guard.attempts = []
        guard.protected = protected_files(
            tracker, [*places, *self._unlisted], change_set, self._facts.may_destroy, self._was_made_by_a_call
        )
        return []

    def _was_made_by_a_call(self, change: Change) -> bool:
        """Whether a call made a file that appeared during the turn. The owner may also have saved one meanwhile."""
        is_named = any(mentions(each, change.path) for each in self._facts.earlier)
        return is_named or self._action.target in self._facts.earlier

    def _keep_what_came_and_went(self, changes: Sequence[Change]) -> None:
        """Record the deletion of a file that the owner saved during the turn. In the turn's set the two cancel out."""
        gone = [each for each in deletions(changes) if each.before and each.before.kind == "file"]
        if gone and self._facts.earlier:
            arrived = {(x.root, x.path) for x in self._snapshots.changes(self._after.change_set) if not x.before}
            if gone := [x for x in gone if (x.root, x.path) in arrived and not self._was_made_by_a_call(x)]:
                key, title = f"came and went in {self._after.change_set}", "files that came and went during a turn"
                self._tracker.record(self._tracker.new_change_set("interim", title, key), gone)

    def _learn_secrets(self, places: Iterable[tuple[str, str]]) -> None:
        files = [self._history.folder(root) / path for root, path in places if is_env_file(path)]
        self._project_secrets.learn(self._tracker.workspace, files)

    async def _copy(self, batches: Sequence[CopyBatch]) -> None:
        with suppress(YabbyError):  # on a full disk the files stay without a copy, and so are protected
            for batch in batches:
                await self._executor.do([batch.root], partial(self._tracker.copier.copy, batch))

    async def _end(self, has_locks: bool) -> list[CopyBatch]:
        """Scan the folders after the call, review its changes, and return the files that are still to be copied."""
        async with AsyncExitStack() as locks:
            if not has_locks:
                await locks.enter_async_context(self._executor.locked(self._lent))
            try:
                scans = (
                    await self._executor.run(lambda: list(map(self._history.scan, self._lent))) if self._lent else []
                )
                if not has_locks:
                    await locks.enter_async_context(self._executor.locked([self._tracker.root]))
            finally:
                self._tracker.watches.end_call(self._tokens)
            return await self._executor.run(lambda: self._finish(scans))

    def _finish(self, scans: list[Scan]) -> list[CopyBatch]:
        tracker, action, change_set = self._tracker, self._action, self._after.change_set
        scans.append(self._history.scan(tracker.root))
        with ExitStack() as stack:
            with self._snapshots.transaction():
                changes = self._with_all_self_changes([x for scan in scans for x in self._history.save(scan)])
                self._keep_what_came_and_went(changes)
                shared = tracker.watches.attribute(changes, change_set, action)
                is_owners = self._is_alone and self._conversation.label is Label.OWNER and self._is_file_tool
                tracker.label_notes(
                    changes, for_the_owner=[x for x in changes if is_owners and x.path == action.target]
                )
                tracker.approve(shown := _as_shown(changes, action, tracker.root))
                stack.enter_context(self._snapshots.space.pinned({x.before.content for x in changes if x.before}))
                if not (verdicts := self._judge(changes, shown)) and not self._after.no_copy:
                    self._close()
            if self._tokens:

                def record(made: list[Change]) -> None:
                    for owner in {change_set, *(each for owners in shared.values() for each in owners)}:
                        tracker.record(owner, [x for x in made if owner in shared.get((x.root, x.path), [change_set])])

                self._put_back(changes, verdicts, record)
                with self._snapshots.transaction():
                    self._close()
        self._history.prune()
        self._learn_secrets((each.root, each.path) for each in changes)
        unkept = [(each.root, each.path) for each in changes if each.after and each.after.lacks_copy]
        return tracker.copier.plan([], unkept) if unkept else []

    def _close(self) -> None:
        tracker = self._tracker
        self._after.cards += [] if tracker.watches.has_call(tracker.root) else tracker.review_self_files()
        if self._action.lingers:
            title = f"while “{self._action.target}” ran in the background"
            tracker.watches.add(
                [tracker.root, *self._lent], tracker.new_change_set("background", title), self._facts.lasts
            )
        tracker.watches.remove(self._tokens)
        self._tokens = []

    def _with_all_self_changes(self, changes: list[Change]) -> list[Change]:
        """Add the changes to self files that another session's scan saw before this call's scan did."""
        tracker, action, is_self = self._tracker, self._action, self._tracker.self_file_matcher()
        held = {each.path for each in hold.changes} if (hold := tracker.hold_on_disk()) else set()
        net = [each for each in tracker.unapproved() if each.path not in held]
        if self._is_file_tool and tracker.watches.has_call(tracker.root):
            own = [action.target, *(each[0] for each in action.rewrites)]
            net = [each for each in net if any(f"{path}/".startswith(f"{each.path}/") for path in own)]
        return [*(each for each in changes if not is_self(each) or each.path in held), *net]

    def _breaches(self) -> dict[Change, Verdict]:
        """Return the turn's net changes that break a rule or would run by themselves. A rule takes precedence."""
        tracker, changes = self._tracker, self._snapshots.changes(self._after.change_set)
        locked = [each for each in changes if each.root in (tracker.root, *self._lent)]
        found = dict.fromkeys(tracker.would_run(locked), WOULD_RUN)
        moves = self._snapshots.moves(self._after.change_set)
        return found | rule_violations(changes, moves, tracker.name, self._conversation.rules)

    def _wiped_notes(self, changes: Sequence[Change]) -> list[Change]:
        """Return the overwritten notes, counting one that was deleted and made anew. `write` checks the rest."""
        notes = [x for x in self._tracker.notes_among(changes) if x.after and not (self._is_file_tool and x.before)]
        if not notes:
            return []

        def lines(node: Node | None) -> frozenset[str]:
            return lines_of(self._snapshots.blob(node.content)) if node and node.kind == "file" else frozenset()

        net = self._tracker.notes_among(self._snapshots.changes(self._after.change_set))
        first, now = {each.path: each.before for each in net}, {line for each in net for line in lines(each.after)}
        return [x for x in notes if is_wiped(lines(x.before or first.get(x.path)), lines(x.after), now)]

    def _judge(self, changes: list[Change], shown: list[Change]) -> dict[Verdict, list[Change]]:
        """Return the changes that the gate did not see and would not have allowed, grouped by verdict."""
        tracker, is_self = self._tracker, self._tracker.self_file_matcher()
        self._arrived = {each.after.content for each in changes if each.after}
        verdicts: dict[Verdict, list[Change]] = {}
        if own := [each for each in changes if is_self(each) and each not in shown]:
            # On top of a change that is itself held, the diff would not show all that a yes approves.
            clean = all(tracker.approved.nodes().get(each.path) == each.before for each in own)
            verdicts[Verdict(Decision.ASK if clean else Decision.REFUSE, _NOT_BY_COMMAND)] = own
        in_this_step, broken = {(each.root, each.path): each for each in changes}, self._breaches()
        places = {(each.root, each.path) for each in broken}
        if wiped := [each for each in self._wiped_notes(changes) if (each.root, each.path) not in places]:
            verdicts[Verdict(Decision.ASK, _WIPES_A_NOTE)] = wiped
        for net, verdict in broken.items():
            each = in_this_step.get((net.root, net.path), net)
            if not (net in self._allowed or is_self(each) or self._was_cleared(each, verdict)):
                verdicts.setdefault(verdict, []).append(each)
        return verdicts

    def _was_cleared(self, change: Change, verdict: Verdict) -> bool:
        """Whether the gate or the owner has allowed exactly this change."""
        if self._is_file_tool and self._tracker.name(change) == self._action.target:
            is_vouched = self._conversation.approved or self._conversation.label is Label.OWNER
            return is_vouched or not self._tracker.would_run([change])
        # A file without a copy is protected unless the owner has approved, and could not be reverted anyway.
        is_gone = change.before and change.before.lacks_copy and change.before.content not in self._arrived
        return bool(is_gone) and verdict.decision is Decision.ASK

    def _put_back(
        self,
        changes: list[Change],
        verdicts: dict[Verdict, list[Change]],
        record: Callable[[list[Change]], None],
    ) -> None:
        tracker, after = self._tracker, self._after
        others = {each.token for each in self._snapshots.watches() if each.root in (tracker.root, *self._lent)}
        starts_again = after.no_copy is not None and others == set(self._tokens)
        judged, left = set[Change](), list[Change]()
        for verdict, chosen in verdicts.items():
            reason, asks = verdict.reason, verdict.decision is Decision.ASK and not starts_again
            judged.update(chosen := with_related_changes(chosen, changes))
            reverted = tracker.revert(
                chosen, record, reason if asks else None, clear_unkept=asks and verdict is WOULD_RUN
            )
            if stuck := [tracker.name(each) for each in reverted.applied.left if not each.is_folder]:
                after.remarks.append(
                    Notice(
                        "{stuck} could not be put back, although {reason}.",
                        stuck=abbreviated_list(stuck),
                        reason=reason,
                    )
                )
            if reverted.changes and not starts_again:  # a second run would meet the same verdict, and report it
                names = abbreviated_list(map(tracker.name, file_changes_or_folders(reverted.changes)))
                after.remarks.append(
                    Notice("The change to {names} was put back, because {why}.", names=names, why=reason)
                )
            after.cards += reverted.cards
            left += reverted.applied.left
        if starts_again and (rest := [each for each in changes if each not in judged or each.is_folder]):
            left += tracker.revert(rest, lambda made: self._record_for_a_redo(made, record)).applied.left
        after.is_reverted = not (left if starts_again else changes)

    def _record_for_a_redo(self, made: list[Change], record: Callable[[list[Change]], None]) -> None:
        """Record a revert so that it can be undone, because the owner may have saved a file while the command ran."""
        record(made)
        if any(each.before and not each.is_folder for each in made):
            self._after.revert_change_set = self._tracker.new_change_set(
                "undo", "a command that waits for your approval"
            )
            self._tracker.record(self._after.revert_change_set, made)


def _as_shown(changes: Sequence[Change], action: Action, root: str) -> list[Change]:
    """Return the change to a self file that the gate allowed, if that is exactly what happened."""
    wanted = {(root, path, after) for path, _, after in action.rewrites}
    exact = [each for each in changes if each.after and (each.root, each.path, each.after.content) in wanted]
    return with_their_folders(exact, [each for each in changes if each in exact or each.is_folder])
