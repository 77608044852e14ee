"""`Workspaces`: opens an agent's workspace, and decides which other folders may be lent to it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from yabby.config.home import Home
from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.config.warnings import ConfigCheck
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.runtime.changes.executor import SnapshotExecutor
from yabby.runtime.changes.history import FolderHistory
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store
from yabby.workspace import Workspace
from yabby.workspace.command_folders import CommandFolders
from yabby.workspace.folder_set import FolderSet


@dataclass
class Workspaces(ConfigCheck):
    _home: Home
    _config: ConfigSource
    _store: Store
    _snapshots: Snapshots
    _executor: SnapshotExecutor
    _clock: Clock

    def tracker(self, agent: str, session: str = "") -> ChangeTracker:
        """Return a tracker of the changes in the agent's workspace alone."""
        return self.tracker_of(self.open(agent), agent, session)

    def tracker_of(self, workspace: Workspace, agent: str, session: str) -> ChangeTracker:
        return ChangeTracker(self.history(), self._executor, workspace, self._clock, agent, session)

    def history(self) -> FolderHistory:
        cap = int(self._config.current.settings.undo_megabytes * 1e6)
        return FolderHistory(self._snapshots, self._home.root, cap, self._home.command_homes, self._clock)

    def open(self, agent: str, lent: Iterable[Path] = (), conversation: str | None = None) -> Workspace:
        """Open the agent's workspace. Templates are written only once, so that a deleted file stays deleted.

        With the session key of a private `conversation`, it also has the read-only folders and those of the commands.
        """
        config, root = self._config.current, self._home.root
        path = config.workspaces.get(agent) or self._home.workspace(agent)
        workspace, seeded = self._workspace(path, agent, lent, conversation), f"seeded {os.path.relpath(path, root)}"
        config.used_workspaces.add(workspace.root)
        if not workspace.root.is_dir() or not self._store.was_done(seeded):
            try:
                workspace.seed()
            except OSError as error:
                raise YabbyError(
                    Notice("{path} cannot be a workspace: {why}.", path=path, why=error.strerror)
                ) from None
            self._store.mark_done(seeded)
        return workspace

    def _workspace(self, path: Path, agent: str, lent: Iterable[Path], conversation: str | None) -> Workspace:
        if conversation is None:
            return Workspace(path, lent, self._home.root)
        lent = list(lent)
        folders = CommandFolders(self._home.command_homes / agent, self._home.command_tmp(agent, conversation))
        read_only = self._allowed(self._config.current.agents[agent].read_only_folders, [path, *lent])
        return Workspace(path, lent, self._home.root, read_only, folders)

    def lent_to(self, agent: str, more: Sequence[str] = ()) -> list[Path]:
        """Return the real paths of the agent's configured folders and of `more`, except any that cannot be lent."""
        config = self._config.current
        names = [*config.agents[agent].folders, *more]
        return self._allowed(
            names, [*map(self._spelled, names), *map(self._home.real_path, names), config.workspaces[agent]]
        )

    def _spelled(self, name: str) -> Path:
        return Path(os.path.abspath(self._home.root / os.path.expanduser(name)))

    def _allowed(self, names: Sequence[str], writable: Iterable[Path]) -> list[Path]:
        """Leave out a name inside a folder that the agent can write, since a command could make it a link."""
        writable = set(writable)
        folders = [self._home.real_path(str(x)) for x in map(self._spelled, names) if writable.isdisjoint(x.parents)]
        return [each for each in folders if not self._lending_problem(each)]

    def lendable(self, folders: Sequence[str]) -> tuple[str, ...]:
        """Return the real paths of folders that the owner has typed. Raises `UsageError` if one cannot be lent."""
        paths = [self._home.real_path(os.path.abspath(os.path.expanduser(each))) for each in folders]
        if problem := next(filter(None, map(self._lending_problem, paths)), None):
            raise UsageError(problem)
        return tuple(map(str, paths))

    def config_problems(self, config: Config) -> Iterable[str]:
        names = [*config.lent, *(each for agent in config.agents.values() for each in agent.read_only_folders)]
        workspaces = config.locate_workspaces() if names else None
        return filter(None, (self._lending_problem(self._home.real_path(each), workspaces) for each in names))

    def _lending_problem(self, real: Path, workspaces: FolderSet | None = None) -> str | None:
        if not os.path.isdir(real):
            return Notice("{path} cannot be lent: there is no such folder.", path=real)
        workspaces = workspaces or self._config.current.locate_workspaces()
        if FolderSet([self._home.root]).overlaps(real) or workspaces.overlaps(real):
            return Notice(
                "{path} cannot be lent: it overlaps yabby's home or a workspace. Lend a folder beside them.", path=real
            )
        return None
