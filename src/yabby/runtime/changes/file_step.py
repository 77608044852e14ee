"""`FileStep`: takes a snapshot before and after a tool call, and reverts the file changes that are not allowed."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from functools import partial

from yabby.core.changes import Change
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.tool import ToolError
from yabby.core.values import Action, Label
from yabby.runtime.changes.copier import CopyBatch
from yabby.runtime.changes.executor import despite_cancelling
from yabby.runtime.changes.history import Scan
from yabby.runtime.changes.protected_files import protected_files
from yabby.runtime.changes.review import CallFacts, ChangeReview, ChangeReviewer, allowed_self_changes
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.workspace.project_secrets import ProjectSecrets, is_env_file


class FileStep:
    def __init__(self, tracker: ChangeTracker, facts: CallFacts, project_secrets: ProjectSecrets) -> None:
        self._tracker, self._facts, self._project_secrets = tracker, facts, project_secrets
        self._history, self._snapshots, self._executor = tracker.history, tracker.history.snapshots, tracker.executor
        self._action = action = facts.action
        self._is_file_tool = facts.is_file_tool
        self._targets = self._places_of(action) if self._is_file_tool else None
        self._lent = [x for x in tracker.lent if self._targets is None or any(x == root for root, _ in self._targets)]
        self._review, self._stop = ChangeReview(), threading.Event()
        self._roots = [tracker.root, *self._lent]
        self._reviewer = ChangeReviewer(tracker, facts, self._review, self._roots)
        self._tokens: list[str] = []
        self._unlisted: list[tuple[str, str]] = []
        self._is_alone = False

    def _places_of(self, action: Action) -> list[tuple[str, str]]:
        workspace = self._tracker.workspace
        paths = [workspace.root / each for each in dict.fromkeys([action.target, *(x[0] for x in action.rewrites)])]
        return [
            (self._history.key(root), str(path.relative_to(root)))
            for path in paths
            for root in workspace.tracked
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
                yield self._review
            finally:
                guard.protected, guard.attempts = outer
                if self._tokens:
                    if not self._is_file_tool:
                        await locks.aclose()  # the locks are still held if a stop came as the step began
                    batches = await despite_cancelling(asyncio.ensure_future(self._end(has_locks=self._is_file_tool)))
        self._snapshots.approved_files.flush()
        if not (self._review.no_copy or self._action.lingers):
            await self._copy(batches)  # so that the new files can be shown, and undone

    async def _prepare(self, locks: AsyncExitStack, may_copy: bool) -> list[CopyBatch]:
        """Begin the step, or return the files that must be copied first.

        Lent folders are scanned before the workspace is locked, so that a large one delays no other chat.
        """
        await locks.enter_async_context(self._executor.locked(self._lent))
        if self._lent:
            await self._executor.run(lambda: self._catch_up(self._lent), self._stop)
        await locks.enter_async_context(self._executor.locked([self._tracker.root]))
        return await self._executor.run(lambda: self._plan_or_begin(may_copy), self._stop)

    def _catch_up(self, roots: Sequence[str]) -> None:
        pending = self._tracker.scan_folders(roots, self._stop)
        self._review.cards += self._tracker.save_scans(pending)
        self._unlisted = [each for each in self._unlisted if each[0] not in roots]
        self._unlisted += [(scan.root, path) for scan in pending.scans for path in scan.unlisted]

    def _plan_or_begin(self, may_copy: bool) -> list[CopyBatch]:
        tracker, roots = self._tracker, self._roots
        self._catch_up([tracker.root])
        if may_copy and (batches := tracker.copier.plan(roots, self._targets)):
            return batches
        for path, before, _ in self._action.rewrites:
            if tracker.approved.digest(tracker.workspace.root / path) != before:
                problem = "Not run: the file has a change that waits for the owner's answer. Leave it."
                raise ToolError(problem, Label.OWNER)
        self._is_alone = not tracker.watches.on(tracker.root)
        with self._snapshots.transaction():
            self._review.change_set = change_set = self._facts.change_set()
            tokens = tracker.watches.add(roots, change_set, lambda: True)
        tracker.watches.begin_call(tokens, self._action)
        self._tokens = tokens
        self._reviewer.accept_earlier_changes()
        # The files to protect are listed only now, because no copy is dropped in a folder that has a watch.
        places = self._targets or [(root, path) for root in roots for path in tracker.copier.unkept(root)]
        places = [each for each in places if (node := self._history.node(*each)) and node.lacks_copy]
        if not self._is_file_tool:
            self._learn_secrets((root, path) for root in roots for path in self._snapshots.nodes(root))
        guard = tracker.workspace.guard
        guard.attempts = []
        guard.protected = protected_files(tracker, [*places, *self._unlisted], change_set, self._facts)
        return []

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
                scans = await self._executor.run(self._scan_lent) if self._lent else []
                if not has_locks:
                    await locks.enter_async_context(self._executor.locked([self._tracker.root]))
            finally:
                self._tracker.watches.end_call(self._tokens)
            return await self._executor.run(lambda: self._finish(scans))

    def _scan_lent(self) -> list[Scan]:
        return list(map(self._history.scan, self._lent))

    def _finish(self, scans: list[Scan]) -> list[CopyBatch]:
        tracker, action, change_set = self._tracker, self._action, self._review.change_set
        scans.append(self._history.scan(tracker.root))
        with ExitStack() as stack:
            with self._snapshots.transaction():
                changes = self._reviewer.with_all_self_changes([x for scan in scans for x in self._history.save(scan)])
                self._reviewer.record_transient_files(changes)
                shared = tracker.watches.attribute(changes, change_set, action)
                is_owners = self._is_alone and self._facts.conversation.label is Label.OWNER and self._is_file_tool
                for_the_owner = [x for x in changes if is_owners and x.path == action.target]
                tracker.label_notes(changes, for_the_owner=for_the_owner)
                tracker.approve(shown := allowed_self_changes(changes, action, tracker.root))
                stack.enter_context(self._snapshots.space.pinned({x.before.content for x in changes if x.before}))
                if not (verdicts := self._reviewer.judge(changes, shown)) and not self._review.no_copy:
                    self._close()
            if self._tokens:

                def record(made: list[Change]) -> None:
                    for owner in {change_set, *(each for owners in shared.values() for each in owners)}:
                        tracker.record(owner, [x for x in made if owner in shared.get((x.root, x.path), [change_set])])

                self._reviewer.revert(changes, verdicts, record, self._tokens)
                with self._snapshots.transaction():
                    self._close()
        self._history.prune()
        self._learn_secrets((each.root, each.path) for each in changes)
        unkept = [(each.root, each.path) for each in changes if each.after and each.after.lacks_copy]
        return tracker.copier.plan([], unkept) if unkept else []

    def _close(self) -> None:
        tracker = self._tracker
        self._review.cards += [] if tracker.watches.has_call(tracker.root) else tracker.review_self_files()
        if self._action.lingers:
            title = Notice("while “{target}” ran in the background", target=self._action.target)
            tracker.watches.add(self._roots, tracker.new_change_set("background", title), self._facts.lasts)
        tracker.watches.remove(self._tokens)
        self._tokens = []
