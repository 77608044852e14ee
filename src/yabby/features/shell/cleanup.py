"""Deletes a conversation's /tmp when it ends, and holds caches and installed packages to their size cap."""

import asyncio
import shutil
import stat
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from secrets import token_hex

from yabby.config.home import Home
from yabby.config.source import ConfigSource
from yabby.core.events import ConversationStarted, Event
from yabby.sandbox.limits import MEGABYTE, megabytes
from yabby.sessions.hooks import SessionHooks
from yabby.shared.due_work import DueWork
from yabby.shared.host_process import HostProcess
from yabby.store.journal import Journal
from yabby.workspace.command_folders import caches_in, is_rebuildable
from yabby.workspace.disk import delete_tree, walk

UNUSED_TMP_LASTS = timedelta(days=30)
_ENDED = ".ended-"


@dataclass
class TmpCleanup(SessionHooks):
    _journal: Journal
    _home: Home
    _process: HostProcess

    def event(self, event: Event) -> None:
        if isinstance(event, ConversationStarted):
            tmp = self._home.command_tmp(self._journal.agent, self._journal.key)
            with suppress(OSError):
                ended = tmp.rename(tmp.with_name(f"{_ENDED}{token_hex(6)}"))  # at once, however large it is
                self._process.tasks.start(asyncio.to_thread(delete_tree, ended))


@dataclass
class DiskCleanup(DueWork):
    _home: Home
    _config: ConfigSource
    _process: HostProcess

    def tidy(self) -> None:
        """Delete what crashes have left, and the /tmp of conversations that are no longer used."""
        oldest = time.time() - UNUSED_TMP_LASTS.total_seconds()
        for folder in (*self._home.commands.glob("tmp/*/*"), *self._home.command_scratch.glob("*")):
            with suppress(OSError):
                if folder.name.startswith(_ENDED) or folder.lstat().st_ctime < oldest:
                    self._process.tasks.start(asyncio.to_thread(delete_tree, folder))

    async def enforce_cap(self, agent: str, in_use: Path | None) -> str | None:
        """Delete what is over the cap, and return what to tell the model. The folder `in_use` goes last."""
        cap = self._config.current.settings.commands.cache_megabytes * MEGABYTE
        if not self._has_disk_grown(agent, by=cap // 20):
            return None
        if not (deleted := await asyncio.to_thread(self._delete_over, agent, cap, in_use)):
            return None
        return (
            f"Caches, installed packages and /tmp took more than their limit of {megabytes(cap)}, so these were "
            f"deleted: {', '.join(deleted)}. The owner can raise it: yabby config set commands.cache_megabytes NUMBER"
        )

    def _has_disk_grown(self, agent: str, by: int) -> bool:
        """Whether the disk has filled by that much since the last count. Counting after each command would be slow."""
        try:
            used, mark = shutil.disk_usage(self._home.root).used, self._home.commands / f"disk-used-{agent}"
            before = int(mark.read_text() or 0) if mark.exists() else 0
            if not before - by < used < before + by:
                mark.write_text(str(used))
        except (OSError, ValueError):
            return False
        return used >= before + by

    def _delete_over(self, agent: str, cap: int, in_use: Path | None) -> list[str]:
        root = self._home.command_homes / agent
        rebuildable = _rebuildable_folders(root)
        tmps = sorted(self._home.commands.glob(f"tmp/{agent}/*"), key=lambda each: each.lstat().st_ctime)
        groups = {
            "caches": [each for folder in rebuildable for each in caches_in(root, folder)],
            "the /tmp of other conversations": [each for each in tmps if each != in_use],
            "installed packages": [root / each for each in rebuildable],
            "the files in /tmp": [x for each in tmps if each == in_use for x in each.iterdir()],
        }
        sizes = {each: _size(each) for each in (*groups["installed packages"], *tmps)}
        over, deleted = sum(sizes.values()) - cap, list[str]()
        if in_use and sizes.get(in_use, 0) > cap:  # nothing else would help
            groups = {"the files in /tmp": groups["the files in /tmp"], **groups}
        for name, folders in groups.items():
            for folder in folders:
                if over > 0 and (size := _size(folder)):
                    delete_tree(folder)
                    over, deleted = over - size, [*deleted, name]
        return list(dict.fromkeys(deleted))


def _rebuildable_folders(root: Path) -> list[str]:
    outermost = walk(root, enters=lambda path: not is_rebuildable(root, path))
    return [path for path, status in outermost if stat.S_ISDIR(status.st_mode) and is_rebuildable(root, path)]


def _size(top: Path) -> int:
    """Return the disk space of a file or a tree. A file with several links counts once."""
    try:
        own = top.lstat()
    except OSError:
        return 0
    statuses = [own, *(status for _, status in (walk(top) if stat.S_ISDIR(own.st_mode) else ()))]
    return sum({each.st_ino: each.st_blocks for each in statuses}.values()) * 512
