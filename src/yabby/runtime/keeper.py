"""Watches an agent's folders around each step: it records changes for undo, and keeps self files the owner's.

It judges what happened on disk, not what a command said, so no link, rename or spelling of a path gets past it.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from secrets import token_hex

from yabby.core.aftermath import breaches, with_their_folders, with_what_goes_along
from yabby.core.cards import Card, hold_card
from yabby.core.changes import Change, Hold, Node, describe, some, worth_naming
from yabby.core.gate import Decision, Verdict
from yabby.core.protocols import Clock
from yabby.core.rules import FILES, Rule
from yabby.core.tool import ToolError
from yabby.core.values import Action, Label, short_id
from yabby.runtime.history import History
from yabby.store.snapshots import Watch
from yabby.workspace import Approved, Workspace
from yabby.workspace.folder import is_note

MAX_CARD_CHARACTERS = 20_000
_NOT_BY_COMMAND = "a command may not change what instructs the agent"

_running: dict[str, Callable[[], object]] = {}
"""This process's watches, each with a way to tell whether its command still runs."""
_steps: dict[str, Action] = {}
"""Those of them that wrap a call which is under way, with its action."""


@dataclass
class Aftermath:
    """What the keeper did about a step."""

    cards: list[Card] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """For the model and the owner alike."""


class Keeper:
    def __init__(self, history: History, workspace: Workspace, clock: Clock, agent: str, session: str) -> None:
        self.history, self._snapshots, self.workspace = history, history.snapshots, workspace
        self._clock, self.agent, self.session = clock, agent, session
        self._root = history.key(workspace.root)
        self._roots = [history.key(each) for each in workspace.roots]
        self.approved = Approved(workspace, lambda: self._snapshots.approved(self._root), self._snapshots.blob)

    def name(self, change: Change) -> str:
        return self.workspace.show(self.history.folder(change.root) / change.path)

    def catch_up(self, roots: Sequence[str] = (), received: str = "", quietly: bool = False) -> list[Card]:
        """Take in what changed between steps. That is the owner's work, unless a command may have been running.

        `received` is the path of a file that the owner has just sent, which is no command's work. A caller that
        cannot show a card asks `quietly`, and a doubtful change then waits for the next one who can.
        """
        own = self._snapshots.watches(self.agent)  # also on a folder that was lent only to a turn that crashed
        watches = [each for each in self._snapshots.watches() if each in own or each.root in (*self._roots, *roots)]
        ended = [each for each in watches if not _is_running(each)]  # judged before the scan, which so sees it all
        cards: list[Card] = []
        with self._snapshots.transaction():
            for root in dict.fromkeys([self._root, *roots, *(each.root for each in watches)]):
                changes = [x for x in self.history.scan(root) if not f"{received}/".startswith(f"{x.path}/")]
                suspect = next((each for each in reversed(watches) if each.root == root), None)
                if suspect:
                    is_self = self._self_test()
                    self._share_out([each for each in changes if not is_self(each)], suspect.change_set)
                if root == self._root:
                    self._label_notes(changes, [] if suspect else changes)
                    is_left = self._has_command() or (quietly and suspect)
                    cards += [] if is_left else self._review_self_files(suspect=bool(suspect))
            for each in [] if quietly else ended:
                self._snapshots.unwatch(each.token)
                _running.pop(each.token, None)
        return cards

    @contextmanager
    def step(
        self,
        action: Action,
        context: Label,
        rules: Sequence[Rule],
        change_set: Callable[[], int],
        lasts: Callable[[], object],
    ) -> Iterator[Aftermath]:
        """Wrap a call that may change files. `lasts` tells whether what it started is still running."""
        after = Aftermath(self.catch_up(self._roots))
        if any(self.approved.digest(self.workspace.root / path) != before for path, before, _ in action.rewrites):
            raise ToolError("Not run: the file has a change that waits for the owner's answer. Leave it.", Label.OWNER)
        alone = not any(each.root == self._root for each in self._snapshots.watches())
        with self._snapshots.transaction():
            tokens = self._watch(recorded_in := change_set(), lambda: True)
        allowed = self._breaches(recorded_in, rules)  # the owner has said yes to these, or they could not be put back
        _steps.update(dict.fromkeys(tokens, action))
        try:
            yield after
        finally:
            for token in tokens:
                del _steps[token]
            _running.update(dict.fromkeys(tokens, lambda: False))
            with self._snapshots.transaction():
                changes = self._with_all_self_changes(
                    [x for root in self._roots for x in self.history.scan(root)], action
                )
                shared = self._share_out(changes, recorded_in, action)
                by_the_owner = alone and context is Label.OWNER and action.account == FILES
                self._label_notes(changes, [each for each in changes if by_the_owner and each.path == action.target])
            with self._snapshots.transaction():
                new = {x: verdict for x, verdict in self._breaches(recorded_in, rules).items() if x not in allowed}
                for each in self._put_back(changes, action, new, after):
                    for owner in shared.get((each.root, each.path), [recorded_in]):
                        self.record(owner, [each])
                after.cards += [] if self._has_command() else self._review_self_files(suspect=True)
                if action.lingers:
                    title = f"while “{action.target}” ran in the background"
                    self._watch(self.new_change_set("background", title), lasts)
                for token in tokens:
                    self._snapshots.unwatch(token)
                    del _running[token]
                self._snapshots.prune(self.history.most_bytes)

    def write_own(
        self, path: str, write: Callable[[], None], vouched: str | None, title: str, key: str, kind: str = "turn"
    ) -> None:
        """A write of the runtime's own, which can be undone like a turn's. It must follow a `catch_up`.

        The file counts as the owner's afterwards only if its digest is the one that is `vouched` for.
        """
        with self._snapshots.transaction():  # first, so that no crash lets untrusted text pass for the owner's edit
            tokens = [] if vouched else self._watch(self.new_change_set(kind, title, key), lambda: False)
        write()
        with self._snapshots.transaction():
            changes = self.history.scan(self._root)
            own = [each for each in changes if f"{path}/".startswith(f"{each.path}/")]
            self.record(self.new_change_set(kind, title, key), own)
            others = [each for each in changes if each not in own]
            if watches := [x for x in self._snapshots.watches() if x.root == self._root and x.token not in tokens]:
                is_self = self._self_test()
                self._share_out([each for each in others if not is_self(each)], watches[-1].change_set)
            exact = [each for each in own if each.is_folder or (each.after and each.after.content == vouched)]
            self._label_notes(changes, [*exact, *([] if watches else others)])
            self.approve(exact)
            for token in tokens:
                self._snapshots.unwatch(token)
                del _running[token]

    def _has_command(self) -> bool:
        """Whether another call is under way in the workspace. At its end it answers for the self files."""
        return any(each.root == self._root and each.token in _steps for each in self._snapshots.watches())

    def _with_all_self_changes(self, changes: list[Change], action: Action) -> list[Change]:
        """Another session's scan may have been the first to see what this call did to a self file."""
        is_self = self._self_test()
        held = {each.path for each in hold.changes} if (hold := self._hold_on_disk()) else set()
        net = [each for each in self._unapproved() if each.path not in held]
        if action.account == FILES and self._has_command():
            own = [action.target, *(each[0] for each in action.rewrites)]
            net = [each for each in net if any(f"{path}/".startswith(f"{each.path}/") for path in own)]
        return [*(each for each in changes if not is_self(each) or each.path in held), *net]

    def _hold_on_disk(self) -> Hold | None:
        return next((x for x in self._snapshots.holds() if x.on_disk and x.changes[0].root == self._root), None)

    def was_cut_off(self, change_set: int) -> bool:
        """Whether the process that ran the set's command has gone."""
        return not any(_is_running(each) for each in self._snapshots.watches() if each.change_set == change_set)

    def record(self, change_set: int, changes: Sequence[Change]) -> None:
        self._snapshots.record(change_set, changes, self._clock.now())

    def _share_out(
        self, changes: Sequence[Change], change_set: int, action: Action | None = None
    ) -> dict[tuple[str, str], list[int]]:
        """Record each change for the call that made it: one of those under way, or `action`, which has just ended.

        When several sessions work in one folder at once, the disk does not tell whose change is whose. A file tool
        gets its target, and a new file goes to the commands that name it. Anything else goes to every command, so
        that each one's rules judge it and undoing any of them covers it.
        Returns the change sets that got each root and path.
        """
        under_way = [each for each in self._snapshots.watches() if each.token in _steps]
        shared: dict[tuple[str, str], list[int]] = {}
        by_set: dict[int, list[Change]] = {}
        for change in changes:
            calls = {each.change_set: _steps[each.token] for each in under_way if each.root == change.root}
            calls |= {change_set: action} if action else {}
            naming = [key for key, each in calls.items() if len(calls) == 1 or _names(each, change)]
            commands = [key for key, each in calls.items() if each.account != FILES]
            shared[change.root, change.path] = owners = naming or commands or [change_set]
            for owner in owners:
                by_set.setdefault(owner, []).append(change)
        for owner, group in by_set.items():
            self.record(owner, group)
        return shared

    def new_change_set(self, kind: str, title: str, key: str | None = None) -> int:
        now = self._clock.now()
        return self._snapshots.change_set_for(self.agent, self.session, key or token_hex(8), kind, title, now)

    def approve(self, changes: Sequence[Change]) -> None:
        is_self = self._self_test()
        self._snapshots.approve(self._root, {each.path: each.after for each in changes if is_self(each)})

    def card(self, hold: Hold) -> Card:
        is_self, details = self._self_test(), ""
        changes = worth_naming(hold.changes)
        for each in changes:
            name, with_diff = self.name(each), is_self(each) or each.after
            details += f"{describe(each, name, self._snapshots.blob)}\n" if with_diff else f"deleted {name}\n"
            if len(details) > MAX_CARD_CHARACTERS:
                rest = f"The rest is too long to show; it changes {len(changes):,} files in all. If unsure, say no."
                return hold_card(hold, f"{details[:MAX_CARD_CHARACTERS]}\n… {rest}")
        return hold_card(hold, details)

    def _watch(self, change_set: int, is_running: Callable[[], object]) -> list[str]:
        watches = [Watch(token_hex(8), os.getpid(), root, change_set) for root in self._roots]
        for each in watches:
            self._snapshots.watch(each)
            _running[each.token] = is_running
        return [each.token for each in watches]

    def _self_test(self) -> Callable[[Change], bool]:
        by_path = self.approved.self_test()
        return lambda change: change.root == self._root and by_path(change.path)

    def _breaches(self, change_set: int, rules: Sequence[Rule]) -> dict[Change, Verdict]:
        return breaches(self._snapshots.changes(change_set), self.name, rules) if rules else {}

    def _put_back(
        self, changes: list[Change], action: Action, broken: dict[Change, Verdict], after: Aftermath
    ) -> list[Change]:
        """Take back what the gate was not shown and would not have allowed. Returns what that changed."""
        all_made: list[Change] = []
        is_self, shown = self._self_test(), _as_shown(changes, action, self._root)
        self.approve(shown)
        verdicts: dict[tuple[Decision, str], list[Change]] = {}
        if own := [each for each in changes if is_self(each) and each not in shown]:
            # On top of a change that is itself held, the diff would not show all that a yes approves.
            clean = all(self.approved.nodes().get(each.path) == each.before for each in own)
            verdicts[Decision.ASK if clean else Decision.REFUSE, _NOT_BY_COMMAND] = own
        in_this_step = {(each.root, each.path): each for each in changes}
        for net, verdict in broken.items():
            each = in_this_step.get((net.root, net.path), net)
            if not (is_self(each) or (action.account == FILES and self.name(each) == action.target)):
                verdicts.setdefault((verdict.decision, verdict.reason), []).append(each)
        for (decision, reason), chosen in verdicts.items():
            chosen = with_what_goes_along(chosen, changes)
            made, left = self.history.apply(each.reversed() for each in chosen)
            all_made += made
            back = [each for each in chosen if each.reversed() not in left]
            names = some(map(self.name, worth_naming(back)))
            if stuck := [self.name(each) for each in left if not each.is_folder]:
                after.remarks.append(f"{some(stuck)} could not be put back, although {reason}.")
            if back:
                after.remarks.append(f"The change to {names} was put back, because {reason}.")
            if back and decision is Decision.ASK:
                after.cards.append(self._hold(reason, back, on_disk=False))
        return all_made

    def _hold(self, reason: str, changes: Sequence[Change], on_disk: bool) -> Card:
        hold = Hold(short_id(), self.agent, self.session, reason, on_disk, self._clock.now(), tuple(changes))
        self._snapshots.hold(hold)
        return self.card(hold)

    def _review_self_files(self, suspect: bool) -> list[Card]:
        """Approve the owner's edits, and hold those that a command may have made. A held file stays held."""
        old = self._hold_on_disk()
        held = {each.path for each in old.changes} if old else set()
        while edits := [each for each in self._unapproved() if not suspect and each.path not in held]:
            self.approve(edits)  # an approved link makes its target a self file, so look again
        doubtful = tuple(self._unapproved())
        if doubtful == (old.changes if old else ()):
            return []
        if old:
            self._snapshots.release(old)
        reason = "a command was running when it changed, and may not change what instructs the agent"
        return [self._hold(reason, doubtful, on_disk=True)] if doubtful else []

    def _unapproved(self) -> list[Change]:
        nodes, approved, is_self = self._snapshots.nodes(self._root), self.approved.nodes(), self.approved.self_test()
        paths = sorted(filter(is_self, {*nodes, *approved}))
        changes = [Change(self._root, x, approved.get(x), nodes[x][1] if x in nodes else None) for x in paths]
        return [each for each in changes if each.before != each.after]

    def _label_notes(self, changes: Sequence[Change], by_the_owner: Sequence[Change]) -> None:
        """A note is the owner's while every change to it has been. One untrusted line marks it for good."""
        approved, is_self, owners = self.approved.nodes(), self._self_test(), set(by_the_owner)
        labels: dict[str, Node | None] = {
            each.path: each.after if each in owners and approved.get(each.path) == each.before else None
            for each in changes
            if each.root == self._root and is_note(each.path) and not is_self(each)
        }
        self._snapshots.approve(self._root, labels)


def _names(action: Action, change: Change) -> bool:
    if any(path == change.path for path, *_ in action.rewrites):
        return True
    name = change.path.rpartition("/")[2]
    if change.before and action.account != FILES:  # a command may name a file only to read it
        return False
    return name in action.target and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", action.target))


def _as_shown(changes: Sequence[Change], action: Action, root: str) -> list[Change]:
    """The change to a self file that the gate allowed, if that is exactly what happened."""
    wanted = {(root, path, after) for path, _, after in action.rewrites}
    exact = [each for each in changes if each.after and (each.root, each.path, each.after.content) in wanted]
    return with_their_folders(exact, [each for each in changes if each in exact or each.is_folder])


def _is_running(watch: Watch) -> bool:
    if watch.pid == os.getpid():
        return bool(_running.get(watch.token, lambda: False)())
    try:
        os.kill(watch.pid, 0)
    except OSError:
        return False
    return True
