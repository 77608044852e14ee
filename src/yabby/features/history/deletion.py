"""`DeleteConversation`: erases a session for good, in the way that `forget` erases words.

The sessions of its sub-agents and of its finished jobs go with it. What the conversation has made stays: files, notes,
rules, grants, the jobs and reminders that are still to run, and what it has sent to another chat.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from yabby.config.home import Home
from yabby.core.errors import UsageError
from yabby.core.events import ConversationStarted, Forgot
from yabby.core.notices import Notice
from yabby.features.jobs.store import JobStore
from yabby.features.memory.traces import TraceRemover
from yabby.runtime.changes.executor import SnapshotExecutor
from yabby.sessions.requests import SessionRequest
from yabby.sessions.turn import Turn
from yabby.store.event_reader import END, SessionName
from yabby.store.snapshots.erasure import SnapshotErasure
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store
from yabby.workspace.disk import delete_tree


@dataclass
class ConversationEraser:
    _home: Home
    _store: Store
    _snapshots: Snapshots
    _executor: SnapshotExecutor
    _jobs: JobStore

    async def erase(self, name: SessionName, traces: TraceRemover) -> None:
        """Erase a session in which nothing is under way."""
        store, reader = self._store, self._store.event_reader
        names = [each for each in self._with_dependents(name) if reader.before(each, END, 1)]
        traces.reload(names, ConversationStarted())
        with store.transaction():
            for each in names:
                [start] = reader.before(each, END, 1, [Forgot])
                store.conversations.erase(each, before=start.seq)
                self._jobs.erase_conversation(*each)
        store.audit.record(name[0], Notice("delete a conversation"))
        await self._executor.run(lambda: self._erase_titles(names))
        for each in names:
            with suppress(OSError):  # most conversations have never run a command
                await asyncio.to_thread(delete_tree, self._home.command_tmp(*each))
        await traces.purge()

    def _with_dependents(self, name: SessionName) -> list[SessionName]:
        """Return the session, those of its sub-agents and finished jobs, and the same for each of these."""
        names = [name]
        for agent, key in names:  # the list grows while it is read
            jobs = [(agent, each.key) for each in self._jobs.finished_in(agent, key)]
            found = dict.fromkeys([*self._store.conversations.subagents((agent, key)), *jobs])
            names += [each for each in found if each not in names]
        return names

    def _erase_titles(self, names: list[SessionName]) -> None:
        had_titles = [SnapshotErasure(self._snapshots).erase_titles(*each) for each in names]
        if any(had_titles):
            self._snapshots.database.vacuum()


@dataclass(frozen=True)
class DeleteConversation(SessionRequest[None]):
    """Stop the session first, or this waits for the end of its turn."""

    wire_name, joins = "delete", False

    async def run(self, turn: Turn, store: Store) -> None:
        name, services = (turn.journal.agent, turn.journal.key), turn.agent.services
        if not store.event_reader.heading(name):
            raise UsageError(Notice("There is nothing to delete in that conversation."))
        await turn.stop()
        await services.call(ConversationEraser).erase(name, services.call(TraceRemover))
