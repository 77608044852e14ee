"""`ChangeReviewer`: judges what one call has changed on disk, and reverts what is not allowed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from yabby.core.cards import Card
from yabby.core.changes import Change, abbreviated_list, deletions, file_changes_or_folders
from yabby.core.file_guard import NoCopyError
from yabby.core.notices import Notice
from yabby.core.policy.file_rules import rule_violations, with_related_changes, with_their_folders
from yabby.core.policy.gate import Decision, Verdict
from yabby.core.policy.note_overwrites import is_wiped
from yabby.core.tool import Conversation
from yabby.core.values import FILES, Action, Label
from yabby.runtime.changes.note_labels import note_lines
from yabby.runtime.changes.tracker import WOULD_RUN, ChangeTracker
from yabby.runtime.changes.watches import mentions

_NOT_BY_COMMAND = Notice("a command may not change what instructs the agent")
_WIPES_A_NOTE = Notice("it overwrites a note's lines. To add a line, append it")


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

    @property
    def is_file_tool(self) -> bool:
        return self.action.account == FILES

    def was_made_by_a_call(self, change: Change) -> bool:
        """Whether a call made a file that appeared during the turn. The owner may also have saved one meanwhile."""
        return self.action.target in self.earlier or any(mentions(each, change.path) for each in self.earlier)


class ChangeReviewer:
    """The reviewer of one call. Call its methods with `roots` locked."""

    def __init__(self, tracker: ChangeTracker, facts: CallFacts, review: ChangeReview, roots: Sequence[str]) -> None:
        self._tracker, self._snapshots = tracker, tracker.history.snapshots
        self._facts, self._review, self._roots = facts, review, roots
        self._allowed: dict[Change, Verdict] = {}

    def accept_earlier_changes(self) -> None:
        """Exempt the turn's changes so far, which the owner has approved or which could not be reverted."""
        self._allowed = self._violations()

    def record_transient_files(self, changes: Sequence[Change]) -> None:
        """Record the deletion of a file that the owner saved during the turn. In the turn's set the two cancel out."""
        gone = [each for each in deletions(changes) if each.before and each.before.kind == "file"]
        if gone and self._facts.earlier:
            arrived = {(x.root, x.path) for x in self._snapshots.changes(self._review.change_set) if not x.before}
            if gone := [x for x in gone if (x.root, x.path) in arrived and not self._facts.was_made_by_a_call(x)]:
                key, title = (
                    f"came and went in {self._review.change_set}",
                    Notice("files that came and went during a turn"),
                )
                self._tracker.record(self._tracker.new_change_set("interim", title, key), gone)

    def with_all_self_changes(self, changes: list[Change]) -> list[Change]:
        """Add the changes to self files that another session's scan saw before this call's scan did."""
        tracker, action, is_self = self._tracker, self._facts.action, self._tracker.self_file_matcher()
        held = {each.path for each in hold.changes} if (hold := tracker.hold_on_disk()) else set()
        net = [each for each in tracker.unapproved() if each.path not in held]
        if self._facts.is_file_tool and tracker.watches.has_call(tracker.root):
            own = [action.target, *(each[0] for each in action.rewrites)]
            net = [each for each in net if any(f"{path}/".startswith(f"{each.path}/") for path in own)]
        return [*(each for each in changes if not is_self(each) or each.path in held), *net]

    def judge(self, changes: list[Change], shown: list[Change]) -> dict[Verdict, list[Change]]:
        """Return the changes that the gate did not see and would not have allowed, grouped by verdict."""
        tracker, is_self = self._tracker, self._tracker.self_file_matcher()
        arrived = {each.after.content for each in changes if each.after}
        verdicts: dict[Verdict, list[Change]] = {}
        if own := [each for each in changes if is_self(each) and each not in shown]:
            # On top of a change that is itself held, the diff would not show all that a yes approves.
            clean = all(tracker.approved.nodes().get(each.path) == each.before for each in own)
            verdicts[Verdict(Decision.ASK if clean else Decision.REFUSE, _NOT_BY_COMMAND)] = own
        in_this_step, broken = {(each.root, each.path): each for each in changes}, self._violations()
        places = {(each.root, each.path) for each in broken}
        if wiped := [each for each in self._wiped_notes(changes) if (each.root, each.path) not in places]:
            verdicts[Verdict(Decision.ASK, _WIPES_A_NOTE)] = wiped
        for net, verdict in broken.items():
            each = in_this_step.get((net.root, net.path), net)
            if not (net in self._allowed or is_self(each) or self._was_allowed(each, verdict, arrived)):
                verdicts.setdefault(verdict, []).append(each)
        return verdicts

    def revert(
        self,
        changes: list[Change],
        verdicts: dict[Verdict, list[Change]],
        record: Callable[[list[Change]], None],
        own_watches: Sequence[str],
    ) -> None:
        """Revert the judged changes. If the call met a protected file and ran alone, revert all, for a second run."""
        tracker, review = self._tracker, self._review
        watches = {each.token for each in self._snapshots.watches() if each.root in self._roots}
        starts_again = review.no_copy is not None and watches == set(own_watches)
        judged, left = set[Change](), list[Change]()
        for verdict, chosen in verdicts.items():
            reason, asks = verdict.reason, verdict.decision is Decision.ASK and not starts_again
            judged.update(chosen := with_related_changes(chosen, changes))
            clear_unkept = asks and verdict is WOULD_RUN
            reverted = tracker.revert(chosen, record, reason if asks else None, clear_unkept)
            if stuck := [tracker.name(each) for each in reverted.applied.left if not each.is_folder]:
                names = abbreviated_list(stuck)
                review.remarks.append(Notice("{names} could not be put back, although {why}.", names=names, why=reason))
            if reverted.changes and not starts_again:  # a second run would meet the same verdict, and report it
                names = abbreviated_list(map(tracker.name, file_changes_or_folders(reverted.changes)))
                remark = Notice("The change to {names} was put back, because {why}.", names=names, why=reason)
                review.remarks.append(remark)
            review.cards += reverted.cards
            left += reverted.applied.left
        if starts_again and (rest := [each for each in changes if each not in judged or each.is_folder]):
            left += tracker.revert(rest, lambda made: self._record_for_a_redo(made, record)).applied.left
        review.is_reverted = not (left if starts_again else changes)

    def _violations(self) -> dict[Change, Verdict]:
        """Return the turn's net changes that break a rule or would run by themselves. A rule takes precedence."""
        tracker, changes = self._tracker, self._snapshots.changes(self._review.change_set)
        locked = [each for each in changes if each.root in self._roots]
        found = dict.fromkeys(tracker.would_run(locked), WOULD_RUN)
        moves = self._snapshots.moves(self._review.change_set)
        return found | rule_violations(changes, moves, tracker.name, self._facts.conversation.rules)

    def _wiped_notes(self, changes: Sequence[Change]) -> list[Change]:
        """Return the overwritten notes, counting one that was deleted and made anew. `write` checks the rest."""
        notes = [each for each in self._tracker.notes_among(changes) if each.after]
        if not (notes := [each for each in notes if not (self._facts.is_file_tool and each.before)]):
            return []
        lines = cache(partial(note_lines, self._snapshots))
        net = self._tracker.notes_among(self._snapshots.changes(self._review.change_set))
        first, current = {each.path: each.before for each in net}, {line for each in net for line in lines(each.after)}
        return [x for x in notes if is_wiped(lines(x.before or first.get(x.path)), lines(x.after), current)]

    def _was_allowed(self, change: Change, verdict: Verdict, arrived: set[str]) -> bool:
        """Whether the gate or the owner has allowed this change. `arrived` has the contents that the call has left."""
        if self._facts.is_file_tool and self._tracker.name(change) == self._facts.action.target:
            is_vouched = self._facts.conversation.approved or self._facts.conversation.label is Label.OWNER
            return is_vouched or not self._tracker.would_run([change])
        # A file without a copy is protected unless the owner has approved, and could not be reverted anyway.
        is_gone = change.before and change.before.lacks_copy and change.before.content not in arrived
        return bool(is_gone) and verdict.decision is Decision.ASK

    def _record_for_a_redo(self, made: list[Change], record: Callable[[list[Change]], None]) -> None:
        """Record a revert so that it can be undone, because the owner may have saved a file while the command ran."""
        record(made)
        if any(each.before and not each.is_folder for each in made):
            change_set = self._tracker.new_change_set("undo", Notice("a command that waits for your approval"))
            self._tracker.record(change_set, made)
            self._review.revert_change_set = change_set


def allowed_self_changes(changes: Sequence[Change], action: Action, root: str) -> list[Change]:
    """Return the change to a self file that the gate allowed, if that is exactly what happened."""
    wanted = {(root, path, after) for path, _, after in action.rewrites}
    exact = [each for each in changes if each.after and (each.root, each.path, each.after.content) in wanted]
    return with_their_folders(exact, [each for each in changes if each in exact or each.is_folder])
