"""`LentFolders`: deletes the undo copies of a folder once it is no longer lent to any agent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path

from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.protocols import Clock
from yabby.runtime.changes.executor import SnapshotExecutor
from yabby.shared.due_work import DueWork
from yabby.shared.host_process import HostProcess
from yabby.store.snapshots.store import Snapshots

KEPT_FOR_A_CHAT = timedelta(hours=1)
"""After a chat's last turn. Copying a large folder again for each message would take too long."""
UNDOABLE_FOR = timedelta(days=7)
_EXPIRE_EVERY = timedelta(hours=1)
"""How often to look for changes that are older than that."""


@dataclass
class LentFolders(DueWork):
    _config: ConfigSource
    _snapshots: Snapshots
    _executor: SnapshotExecutor
    _process: HostProcess
    _clock: Clock
    in_use: dict[object, Sequence[str]] = field(default_factory=dict)
    """The folders of each turn that is running."""
    _until: dict[str, datetime] = field(default_factory=dict)
    _last_expiry: datetime | None = None

    def extend(self, folders: Iterable[str]) -> None:
        """Keep the folders' undo copies, for a chat that will lend them again with its next message."""
        self._until |= dict.fromkeys(folders, self._clock.now() + KEPT_FOR_A_CHAT)

    def end(self, folders: Iterable[str]) -> None:
        for each in folders:
            self._until.pop(each, None)

    def next_time(self, after: datetime) -> datetime | None:
        return min((each for each in self._until.values() if each > after), default=None)

    def run_due(self) -> None:
        if any(each <= self._clock.now() for each in self._until.values()):
            self._process.tasks.start(self.release())

    async def release(self) -> None:
        """Drop the snapshots of folders that nothing lends any more. Changes there can be undone for a week."""
        config, now = self._config, self._clock.now()
        self._until = {folder: until for folder, until in self._until.items() if until > now}
        is_time_to_expire = not self._last_expiry or abs(now - self._last_expiry) > _EXPIRE_EVERY
        if not (known := self._snapshots.lent_roots()) and not is_time_to_expire:
            return
        for_good = {str(config.home.real_path(x)) for each in config.current.agents.values() for x in each.folders}
        in_use = {*for_good, *self._until, *chain.from_iterable(self.in_use.values())}
        unused = sorted(x for x in known if not any(map(Path(x).is_relative_to, in_use)))
        if unused or is_time_to_expire:
            self._last_expiry = now
            try:
                await self._executor.do(unused, lambda: self._drop(unused, now - UNDOABLE_FOR))
            except YabbyError:  # a full disk; the next turn tries again
                self._last_expiry = None

    def _drop(self, roots: list[str], before: datetime) -> None:
        snapshots = self._snapshots
        if not roots and not snapshots.space.has_changes_in_dropped_folders(before):
            return
        with snapshots.transaction():
            for root in set(roots) - {each.root for each in snapshots.watches()}:
                snapshots.drop(root)
            snapshots.space.expire(before)
            snapshots.space.delete_unused()
        snapshots.space.shrink()
