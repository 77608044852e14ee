"""`EndedCommands`: takes a snapshot when a background command ends, so that later edits are not attributed to it."""

import logging
from dataclasses import dataclass

from yabby.core.notices import Notice
from yabby.features.shell.background import BackgroundCommands
from yabby.sessions.registry import Sessions
from yabby.shared.due_work import DueWork
from yabby.shared.host_process import HostProcess
from yabby.shared.notifier import Notifier
from yabby.shared.workspaces import Workspaces
from yabby.store.snapshots.store import Snapshots

log = logging.getLogger(__name__)


@dataclass
class EndedCommands(DueWork):
    _sessions: Sessions
    _workspaces: Workspaces
    _snapshots: Snapshots
    _notifier: Notifier
    _process: HostProcess

    def start(self) -> None:
        """Tell the owner of the commands that were running when yabby went down."""
        watched = self._snapshots.watched_in_background()
        for lost in watched:
            if self._workspaces.tracker(lost.agent, lost.session).was_cut_off(lost.id):
                notice = Notice(
                    "yabby went down {when}. The command has ended, and how far it got is unknown.", when=lost.title
                )
                log.warning("%s", notice)
                self._notifier.send(notice, lost.agent)
        for agent, key in {(each.agent, each.session) for each in watched}:
            self._process.tasks.start(self._snapshot(agent, key))

    def run_due(self) -> None:
        for session in self._sessions.all_loaded():
            if not session.lock.is_busy and session.services[BackgroundCommands].has_just_ended():
                self._process.tasks.start(self._snapshot(session.journal.agent, session.journal.key))

    async def _snapshot(self, agent: str, key: str) -> None:
        for card in await self._workspaces.tracker(agent, key).refresh():
            self._notifier.send(card.notice, agent, hold=card.id)
