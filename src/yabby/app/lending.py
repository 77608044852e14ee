"""Lets go of the copies of a folder once it is no longer lent."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from yabby.app import wiring
from yabby.core.errors import YabbyError

if TYPE_CHECKING:
    from yabby.app.app import App

KEPT_FOR_A_CHAT = timedelta(hours=1)
"""After a chat's last turn. Copying a large folder again for each message would take too long."""
UNDOABLE_FOR = timedelta(days=7)
_EXPIRE_EVERY = timedelta(hours=1)
"""How often to look for changes that are older than that."""


class Loans:
    def __init__(self, app: "App") -> None:
        self._app = app
        self._until: dict[str, datetime] = {}
        self._last_expiry: datetime | None = None

    def extend(self, folders: Iterable[str]) -> None:
        """For a chat that will lend them again with its next message."""
        self._until |= dict.fromkeys(folders, self._app.clock.now() + KEPT_FOR_A_CHAT)

    def end(self, folders: Iterable[str]) -> None:
        for each in folders:
            self._until.pop(each, None)

    def next_time(self, after: datetime) -> datetime | None:
        return min((each for each in self._until.values() if each > after), default=None)

    def has_ended(self) -> bool:
        """Whether `release` is due."""
        return any(each <= self._app.clock.now() for each in self._until.values())

    async def release(self) -> None:
        """Drop the snapshots of folders that nothing lends any more. Changes there can be undone for a week."""
        app, now = self._app, self._app.clock.now()
        self._until = {folder: until for folder, until in self._until.items() if until > now}
        is_time_to_expire = not self._last_expiry or abs(now - self._last_expiry) > _EXPIRE_EVERY
        if not (known := app.snapshots.lent_roots()) and not is_time_to_expire:
            return
        for_good = {str(wiring.real_folder(app, x)) for each in app.config.agents.values() for x in each.folders}
        leaders = [each.leader for each in app.open_sessions() if each.leader]
        in_use = {*for_good, *self._until, *(root for each in leaders for root in each.agent.keeper.lent)}
        unused = sorted(x for x in known if not any(map(Path(x).is_relative_to, in_use)))
        if unused or is_time_to_expire:
            self._last_expiry = now
            try:
                await app.clerk.do(unused, lambda: self._drop(unused, now - UNDOABLE_FOR))
            except YabbyError:  # a full disk; the next turn tries again
                self._last_expiry = None

    def _drop(self, roots: list[str], before: datetime) -> None:
        snapshots = self._app.snapshots
        if not roots and not snapshots.space.has_changes_in_dropped_folders(before):
            return
        with snapshots.transaction():
            for root in set(roots) - {each.root for each in snapshots.watches()}:
                snapshots.drop(root)
            snapshots.space.expire(before)
            snapshots.space.delete_unused()
        snapshots.space.shrink()
