"""`BackgroundCommands`: one session's commands that go on while the agent does something else."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from yabby.config.source import ConfigSource
from yabby.core.file_guard import FileId
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.values import Action
from yabby.features.shell.running import RunningCommand
from yabby.runtime.agent import BackgroundWork
from yabby.sandbox.process import CommandProcess
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.registry import Sessions
from yabby.sessions.session import Session
from yabby.shared.due_work import DueWork
from yabby.shared.host_process import GatewayStarted, HostProcess
from yabby.shared.notifier import Notifier
from yabby.shared.workspaces import Workspaces
from yabby.store.snapshots.store import Snapshots

MAX_KEPT = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BackgroundCommand:
    id: str
    running: RunningCommand
    started: datetime
    action: Action
    protected: frozenset[FileId]
    """The files that the command's sandbox protects, which were fixed at its start."""

    @property
    def process(self) -> CommandProcess:
        return self.running.process

    def take_output(self, budget: int) -> str:
        output = self.running.take_output(budget)
        hints = self.running.hints_about(output)
        return f"{output}\n[{' '.join(hints)}]" if hints else output

    def state(self, now: datetime) -> str:
        if self.process.exit_code is None:
            seconds = f"{(now - self.started).total_seconds():.0f}"
            return Notice("Process {id} has been running for {seconds} s", id=self.id, seconds=seconds)
        return Notice("Process {id} has ended with exit code {code}", id=self.id, code=self.process.exit_code)

    def summary(self, now: datetime) -> str:
        return Notice("{state}: {command}", state=self.state(now), command=one_line(self.action.target, 200))


@dataclass
class BackgroundCommands(SessionHooks, BackgroundWork):
    """The session's background commands. They end when the session is stopped, and when yabby exits."""

    _session: Session
    _workspaces: Workspaces
    _config: ConfigSource
    _process: HostProcess
    by_id: dict[str, BackgroundCommand] = field(default_factory=dict)
    unreported: set[str] = field(default_factory=set)
    """The ids of the commands whose end the model has not seen, and should."""
    _was_running: bool = False
    _signalled: dict[str, str] = field(default_factory=dict)

    def has_run(self) -> bool:
        return bool(self.by_id)

    def is_running(self) -> bool:
        return bool(self.running())

    is_in_use = is_running

    def will_wake(self) -> bool:
        return bool(self.unreported)

    def running(self) -> list[BackgroundCommand]:
        commands = list(self.by_id.values())  # a copy, since a scan's thread asks too
        return [each for each in commands if each.process.exit_code is None]

    def add(self, command: BackgroundCommand) -> None:
        ended = [each.id for each in self.by_id.values() if each.process.exit_code is not None]
        for old in ended[:-MAX_KEPT]:
            del self.by_id[old]
            self.unreported.discard(old)
        self.by_id[command.id], self._was_running = command, True
        self.unreported.add(command.id)
        command.process.at_exit(self._on_end)

    def ended_unreported(self) -> list[BackgroundCommand]:
        return [x for x in self.by_id.values() if x.id in self.unreported and x.process.exit_code is not None]

    def report(self, command: BackgroundCommand, budget: int, now: datetime) -> str:
        self.unreported.discard(command.id)
        return f"{command.summary(now)}\n{command.take_output(budget)}".rstrip()

    def has_just_ended(self) -> bool:
        """Return True once, after the last running command has ended."""
        was_running, self._was_running = self._was_running, bool(self.running())
        return was_running and not self._was_running

    def interrupt(self, ends_processes: bool) -> None:
        if ends_processes:
            self.signal_all()

    async def end_processes(self) -> Notice | None:
        self.signal_all()
        await asyncio.gather(*(each.process.kill() for each in self.by_id.values()))
        ended, self._signalled = "; ".join(one_line(each, 80) for each in self._signalled.values()), {}
        notice = Notice("Background commands were ended: {commands}", commands=ended)
        return self._config.current.secrets.mask(notice) if ended else None

    async def close(self) -> None:
        """Take a snapshot after the commands, so that the owner's later edits are not attributed to them."""
        await self.end_processes()
        if self.by_id:
            with suppress(GatewayStarted):  # the gateway takes the snapshot at its next turn
                async with self._process.home_lock():
                    await self._workspaces.tracker(self._session.journal.agent, self._session.journal.key).refresh()

    def _on_end(self) -> None:
        self._session.reconcile()
        self._process.gateway.reschedule()

    def signal_all(self) -> None:
        """End all commands without waiting. The next `end_processes` names them."""
        self.unreported.clear()
        for command in self.running():
            self._signalled[command.id] = command.action.target
            command.process.terminate()


@dataclass
class EndedCommands(DueWork):
    """Takes a snapshot when a background command ends, so that later edits are not attributed to it."""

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
                template = "yabby went down {when}. The command has ended, and how far it got is unknown."
                notice = Notice(template, when=lost.title)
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
