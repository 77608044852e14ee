"""/undo and `yabby undo`: which change is meant, and what the owner and the model are told."""

from typing import TYPE_CHECKING

from yabby.core.changes import ChangeSet, some
from yabby.core.errors import UsageError
from yabby.core.events import CHILD
from yabby.runtime import undo
from yabby.runtime.history import CHANGED_SINCE

if TYPE_CHECKING:
    from yabby.app.turn import Turn


async def take_back(turn: "Turn", wanted: int | None, in_any_chat: bool, overwrite: bool = False) -> undo.Restored:
    """With no number, the newest turn that still stands, so that undoing again goes further back."""
    candidates = [_numbered(turn, wanted)] if wanted is not None else _standing(turn, in_any_chat)
    for chosen in candidates:
        restored = await _undo(turn, chosen, overwrite)
        # One that was tried before, and is still stuck, must not keep a plain undo from the turns before it.
        if wanted is not None or not (chosen.is_unfinished and restored.is_dead_end):
            _report(turn, chosen, restored)
            return restored
    raise UsageError(_nothing_to_undo(turn, in_any_chat))


def _numbered(turn: "Turn", wanted: int) -> ChangeSet:
    sets = turn.app.snapshots.change_sets(turn.session.journal.agent)
    if not (found := next((each for each in sets if each.id == wanted), None)):
        raise UsageError(f"There is no change {wanted} to undo. `yabby changes` lists those that are kept.")
    if found.is_undone:
        raise UsageError(f"Change {wanted} ({found.title}) was undone already.")
    return found


def _standing(turn: "Turn", in_any_chat: bool) -> list[ChangeSet]:
    agent = turn.session.journal.agent
    working = [x for x in turn.app.open_sessions() if x.is_running and x.journal.agent == agent]
    if any(x is turn.session or (x.standing.open and (in_any_chat or _is_own(turn, x.journal.key))) for x in working):
        raise UsageError("The newest change is still being made. Stop its turn, wait, or give a change's number.")
    sets = [x for x in turn.app.snapshots.change_sets(agent) if x.stands and (in_any_chat or _is_own(turn, x.session))]
    if len(sets) > 1 and sets[0].kind == "background" and not sets[0].is_unfinished:
        choices = "; ".join(f"/undo {each.id} ({each.title})" for each in sets[:3])
        raise UsageError(f"The newest change may include your own edits. Say which one to undo: {choices}.")
    return sets


def _is_own(turn: "Turn", key: str) -> bool:
    """Whether the session is this chat's, or that of one of its sub-agents."""
    journal = turn.session.journal
    if key.startswith(CHILD) and (task := turn.app.store.journal(journal.agent, key).standing.task):
        return journal.key in (key, task.parent)
    return key == journal.key


def _nothing_to_undo(turn: "Turn", in_any_chat: bool) -> str:
    sets = [] if in_any_chat else turn.app.snapshots.change_sets(turn.session.journal.agent)
    if other := next((x for x in sets if x.stands and not x.is_unfinished), None):
        return (
            f"There is nothing to undo in this chat. For the latest change elsewhere ({other.title}): /undo {other.id}"
        )
    return "There is nothing to undo."


async def _undo(turn: "Turn", chosen: ChangeSet, overwrite: bool) -> undo.Restored:
    app, keeper = turn.app, turn.agent.keeper
    author = app.open_session(chosen.agent, chosen.session)
    if author and author.is_running and app.snapshots.key_of(chosen.id) == author.journal.turn_key:
        raise UsageError(f"Change {chosen.id} ({chosen.title}) is still being made. Stop its turn first, or wait.")
    roots = undo.roots_of(app.snapshots.changes(chosen.id))
    return await keeper.run(lambda: undo.undo(keeper, chosen, overwrite), also=roots)


def _report(turn: "Turn", chosen: ChangeSet, restored: undo.Restored) -> None:
    app = turn.app
    original, is_redo = app.snapshots.change_set(chosen.original or chosen.id), chosen.kind == "undo"
    app.store.audit.note(chosen.agent, f"undo change {chosen.id}", session=chosen.session)
    lines = [f"Nothing of change {chosen.id} ({chosen.title}) could be put back."]
    if restored.paths:
        what = f"{original.id} ({original.title}): {some(restored.paths)}"
        lines = [f"Redid change {what}." if is_redo else f"Undid change {what}."]
        lines += [f"To take that back: /undo {restored.change_set}"]
        done = "redone some changes to files that they had undone" if is_redo else "undone some changes to files"
        for key in dict.fromkeys([original.session, turn.session.journal.key]):
            turn.tell_model(key, f"The owner has {done}. Read them again before use.")
    lines += restored.lines()
    if CHANGED_SINCE in restored.left.values():
        lines.append(f"To put those back too, over what they hold now: /undo {chosen.id} all")
    turn.tell("\n".join(lines))
