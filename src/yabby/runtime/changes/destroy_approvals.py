"""Asks the owner before a call destroys a file of which undo has no copy, and applies their answer."""

from collections.abc import Callable, Collection, Sequence

from yabby.core.changes import abbreviated_list
from yabby.core.file_guard import EVERY_FILE, NOT_REPEATABLE, NoCopyError, format_file_id
from yabby.core.journal.state import TurnState
from yabby.core.notices import Notice
from yabby.core.policy.gate import Decision, Verdict, rule_verdict
from yabby.core.policy.rules import Rule, file_action
from yabby.core.values import Action, Permit

DESTROY = "destroy"
"""The verb of a grant for one file."""
RUN_IN_PART = (
    "The owner allows it to delete or overwrite the files of which undo has no copy. But the call was not repeated: it "
    "had run up to the first of them, and that could not all be put back. Check what is done, and do only the rest."
)
_MAX_GRANTED, _MAX_LISTED = 5, 10_000


def question(action: Action, error: NoCopyError, rules: Sequence[Rule], can_run_again: bool) -> tuple[Action, Verdict]:
    """Return the action to ask about, and the verdict: a question, or a refusal if a rule forbids the action."""
    verbs = {file: "delete" if file in error.deleted else "change" for file in error.files}
    ruled = [x for file, name in error.files.items() if (x := rule_verdict(file_action(verbs[file], name), rules))]
    if error.is_known and (refusal := next((each for each in ruled if each.decision is Decision.REFUSE), None)):
        return action, refusal
    names = abbreviated_list(error.files.values())
    # A command that stops at its first error reveals one file per run. The second question covers them all.
    covers_every_file = bool(action.destroys) or not error.is_known or len(error.files) > _MAX_LISTED
    if not error.is_known:
        reason = "the sandbox cannot keep it from destroying {names}, of which undo has no copy"
    elif covers_every_file:
        reason = "it would destroy {names}, and a yes lets it destroy any other file of which undo has no copy"
    elif set(verbs.values()) == {"delete"}:
        reason = "it would delete {names} for good: undo has no copy, for lack of room or over 100 MB"
    else:
        reason = "it would overwrite {names} for good: undo has no copy, for lack of room or over 100 MB"
    is_grantable = not (covers_every_file or ruled) and len(error.files) <= _MAX_GRANTED
    destroys = (*action.destroys, *map(format_file_id, list(error.files)[:_MAX_LISTED]))
    destroys += (EVERY_FILE,) if covers_every_file else ()
    destroys += () if can_run_again else (NOT_REPEATABLE,)
    permits = tuple(Permit(verb=DESTROY, target=name) for name in error.files.values()) if is_grantable else ()
    asked = action.model_copy(update={"destroys": destroys, "permits": permits})
    return asked, Verdict(Decision.ASK, Notice(reason, names=names), is_grantable)


def as_approved(action: Action, approved: Action | None, mask: Callable[[Action], Action]) -> Action:
    """Return `action` with what `question` added to it, if that is exactly the action that the owner approved."""
    if not approved or not approved.destroys:
        return action
    widened = action.model_copy(update={"destroys": approved.destroys, "permits": approved.permits})
    return widened if mask(widened) == approved else action


def approved_in(turn: TurnState) -> set[str]:
    """Return the files that the turn's later calls may destroy, in place of an approved call that was not repeated."""
    approvals = [x.approval.action.destroys for x in turn.calls if x.approval and x.approved]
    return {file for destroys in approvals if NOT_REPEATABLE in destroys for file in destroys} - {NOT_REPEATABLE}


def destroy_permission(
    approved: Collection[str], grants: Collection[Permit], rules: Sequence[Rule]
) -> Callable[[str, str], bool]:
    """Return a function that tells, from a file's formatted id and its name, whether a call may destroy the file."""
    granted = {each.target for each in grants if each.verb == DESTROY}

    def allows(file: str, name: str) -> bool:
        if file in approved or not (name in granted or EVERY_FILE in approved):
            return file in approved
        verdicts = filter(None, (rule_verdict(file_action(verb, name), rules) for verb in ("delete", "change")))
        return all(each.decision is Decision.ASK and EVERY_FILE in approved for each in verdicts)

    return allows
