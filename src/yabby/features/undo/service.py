"""Handles /undo and `yabby undo`: picks the change to undo, has it restored, and tells the owner and the model."""

import re
from dataclasses import dataclass

from yabby.core.changes import ChangeSet, abbreviated_list
from yabby.core.errors import UsageError
from yabby.core.events import SUBAGENT_PREFIX
from yabby.core.notices import Notice
from yabby.features.undo import restore
from yabby.features.undo.restore import RestoreResult
from yabby.runtime.changes.history import CHANGED_SINCE
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import SessionRequest
from yabby.sessions.turn import Turn
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store


@dataclass
class ChangeUndoer:
    _turn: Turn
    _store: Store
    _snapshots: Snapshots
    _sessions: Sessions

    async def take_back(
        self, wanted: int | None, in_any_chat: bool, overwrite: bool, with_hints: bool
    ) -> RestoreResult:
        """Undo a change set. With no number, take the newest that still stands, so undoing again goes further back."""
        candidates = [self._numbered(wanted)] if wanted is not None else self._undoable(in_any_chat)
        for chosen in candidates:
            restored = await self._undo(chosen, overwrite)
            # A set that was tried before, and is still stuck, must not keep a plain undo from earlier turns.
            if wanted is not None or not (chosen.is_unfinished and restored.is_dead_end):
                self._report(chosen, restored, with_hints)
                return restored
        raise UsageError(self._nothing_to_undo(in_any_chat))

    def _numbered(self, wanted: int) -> ChangeSet:
        sets = self._snapshots.change_sets(self._turn.journal.agent)
        if not (found := next((each for each in sets if each.id == wanted), None)):
            template = "There is no change {id} to undo. `yabby changes` lists those that are kept."
            raise UsageError(Notice(template, id=wanted))
        if found.is_undone:
            raise UsageError(Notice("Change {id} ({title}) was undone already.", id=wanted, title=found.title))
        return found

    def _undoable(self, in_any_chat: bool) -> list[ChangeSet]:
        agent = self._turn.journal.agent
        working = [x for x in self._sessions.all_loaded() if x.lock.is_running and x.journal.agent == agent]
        calling = [each.journal.key for each in working if each.state.open_calls]
        is_own_turn = any(each.journal is self._turn.journal for each in working)
        if is_own_turn or any(in_any_chat or self._is_own(key) for key in calling):
            raise UsageError(
                Notice("The newest change is still being made. Stop its turn, wait, or give a change's number.")
            )
        every = self._snapshots.change_sets(agent)
        sets = [each for each in every if each.is_undoable and (in_any_chat or self._is_own(each.session))]
        if len(sets) > 1 and sets[0].kind == "background" and not sets[0].is_unfinished:
            choices = Notice.joined(
                "; ",
                [Notice.sentences(f"/undo {x.id}", Notice("({title})", title=x.title)) for x in sets[:3]],
            )
            template = "The newest change may include your own edits. Say which one to undo: {choices}."
            raise UsageError(Notice(template, choices=choices))
        return sets

    def _is_own(self, key: str) -> bool:
        """Whether the session is this chat's, or that of one of its sub-agents."""
        journal = self._turn.journal
        if key.startswith(SUBAGENT_PREFIX) and (task := self._store.journal(journal.agent, key).state.task):
            return journal.key in (key, task.parent)
        return key == journal.key

    def _nothing_to_undo(self, in_any_chat: bool) -> str:
        sets = [] if in_any_chat else self._snapshots.change_sets(self._turn.journal.agent)
        if other := next((x for x in sets if x.is_undoable and not x.is_unfinished), None):
            template = "There is nothing to undo in this chat. For the latest change elsewhere ({title}): /undo {id}"
            return Notice(template, title=other.title, id=other.id)
        return Notice("There is nothing to undo.")

    async def _undo(self, chosen: ChangeSet, overwrite: bool) -> RestoreResult:
        tracker = self._turn.agent.tracker
        author = self._sessions.loaded(chosen.agent, chosen.session)
        if author and author.lock.is_running and self._snapshots.key_of(chosen.id) == author.journal.turn_key:
            template = "Change {id} ({title}) is still being made. Stop its turn first, or wait."
            raise UsageError(Notice(template, id=chosen.id, title=chosen.title))
        roots = restore.roots_of(self._snapshots.changes(chosen.id))
        return await tracker.run(lambda: restore.undo(tracker, chosen, overwrite), also=roots)

    def _report(self, chosen: ChangeSet, restored: RestoreResult, with_hints: bool) -> None:
        original, is_redo = self._snapshots.change_set(chosen.original or chosen.id), chosen.kind == "undo"
        self._store.audit.record(chosen.agent, Notice("undo change {id}", id=chosen.id), session=chosen.session)
        lines = [Notice("Nothing of change {id} ({title}) could be put back.", id=chosen.id, title=chosen.title)]
        if restored.paths:
            template = "Redid change {id} ({title}): {names}." if is_redo else "Undid change {id} ({title}): {names}."
            lines = [Notice(template, id=original.id, title=original.title, names=abbreviated_list(restored.paths))]
            if with_hints:
                lines.append(Notice("To take that back: /undo {id}", id=restored.change_set))
            done = "redone some changes to files that they had undone" if is_redo else "undone some changes to files"
            note, journal = f"The owner has {done}. Read them again before use.", self._turn.journal
            for key in dict.fromkeys([original.session, journal.key]):
                self._sessions.add_note(journal.agent, key, note)
        lines += restored.lines()
        if with_hints and CHANGED_SINCE in restored.left.values():
            lines.append(Notice("To put those back too, over what they hold now: /undo {id} all", id=chosen.id))
        self._turn.tell(Notice.lines(lines))


@dataclass(frozen=True)
class Undo(SessionRequest[RestoreResult]):
    """A request to undo one of the agent's change sets, from any session. The default is the newest turn's."""

    wire_name, returns, joins = "undo", RestoreResult, False

    change_set: int | None = None
    overwrite: bool = False
    with_hints: bool = True
    """Whether the notice names the chat commands that go further. A page has buttons for those."""

    async def run(self, turn: Turn) -> RestoreResult:
        undoer = turn.agent.services.call(ChangeUndoer, turn)
        return await undoer.take_back(self.change_set, True, self.overwrite, self.with_hints)


async def _undo_command(turn: Turn, argument: str) -> None:
    """Put back the files that this chat's latest turn changed. Add a number from `yabby changes` for another."""
    if not (given := re.fullmatch(r"(?:#?(\d{1,18})(\s+all)?)?", argument, re.I)):
        raise UsageError(Notice("Say /undo, or /undo with a number from `yabby changes`."))
    undoer = turn.agent.services.call(ChangeUndoer, turn)
    wanted = int(given[1]) if given[1] else None
    await undoer.take_back(wanted, in_any_chat=False, overwrite=bool(given[2]), with_hints=True)


UNDO_COMMAND = ChatCommand("undo", _undo_command, joins=False)
