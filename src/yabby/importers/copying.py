"""Copies folders into the home. Nothing is overwritten but an untouched template, and no link is followed."""

import filecmp
import os
import stat
from collections.abc import Collection
from pathlib import Path

from yabby.core.notices import Notice
from yabby.core.text import fix_surrogates
from yabby.importers.report import NotImportedError
from yabby.importers.target import ImportTarget
from yabby.workspace import has_self_name, is_note, spellings, templates
from yabby.workspace.disk import list_folder, open_file, open_folder, replace_file

MAX_DEPTH = 100


class FolderCopier:
    """Copies into one folder of the home. In a workspace, SOUL.md and Soul.md are the same file."""

    def __init__(self, target: ImportTarget, root: Path, is_workspace: bool = False) -> None:
        self._target, self._is_workspace, self.root = target, is_workspace, Path(os.path.realpath(root))
        self._new = self._old = 0
        self._copied: set[Path] = set()

    def folder(self, source: Path, into: str = "", skip: Collection[str] = ()) -> None:
        """Copy a folder, except for the paths within it that are in `skip`."""
        source, waiting = Path(os.path.realpath(source)), [Path()]
        for inner in waiting:
            with self._target.report.catching(fix_surrogates(str(source / inner))):
                if len(inner.parts) > MAX_DEPTH:
                    raise NotImportedError(
                        Notice("It is more than {limit} folders deep", limit=MAX_DEPTH), Notice("Copy it by hand.")
                    )
                entries = sorted(list_folder(source / inner), key=lambda each: each[0])
                if not entries and inner.parts:  # git, for one, needs its empty folders
                    self._empty_folder(self._destination(into / inner))
                for name, status in entries:
                    if str(inner / name) in skip:
                        continue
                    if stat.S_ISDIR(status.st_mode):
                        waiting.append(inner / name)
                        continue
                    with self._target.report.catching(fix_surrogates(str(source / inner / name))):
                        self._entry(source, inner / name, status, self._destination(into / inner / name))

    def text(self, name: str, text: str, origin: str) -> None:
        with self._target.report.catching(origin):
            copy_path, data = self._destination(Path(name)), fix_surrogates(text).encode()
            if self._is_wanted(copy_path, is_same=copy_path.is_file() and copy_path.read_bytes() == data):
                replace_file(copy_path, data)
            self._done(copy_path)

    def report_counts(self, kind: str, what: str) -> None:
        self._target.save_marks()
        if self._new or self._old:
            counted = Notice.plural("{what}, {n} file", "{what}, {n} files", self._new or self._old, what=what)
            self._target.report.add(kind, counted, bool(self._new))

    def _destination(self, path: Path) -> Path:
        first, *rest = path.parts
        if self._is_workspace and (has_self_name(first) or is_note(f"{first}/")):
            others = [each for each in spellings(self.root, first) if each not in self._copied or each.name == first]
            return next(iter(others), self.root / first).joinpath(*rest)
        return self.root / path

    def _empty_folder(self, copy_path: Path) -> None:
        if not (self._target.dry_run or os.path.lexists(copy_path) or self._was_imported(copy_path)):
            with open_folder(copy_path, create=True):
                self._done(copy_path)

    def _entry(self, source: Path, path: Path, status: os.stat_result, copy_path: Path) -> None:
        if stat.S_ISLNK(status.st_mode):
            real = Path(os.path.realpath(source / path))
            if not real.is_relative_to(source):
                why = Notice(
                    "It is a link that leads out of its folder, to {target}",
                    target=fix_surrogates(str(real)),
                )
                advice = Notice("Copy that in by hand, or add it to the agent's `folders` or to skills.folders.")
                raise NotImportedError(why, advice)
            link = os.path.relpath(real, (source / path).parent)
            if self._is_wanted(copy_path, is_same=copy_path.is_symlink() and os.readlink(copy_path) == link):
                with open_folder(copy_path.parent, create=True) as folder:
                    copy_path.unlink(missing_ok=True)
                    os.symlink(link, copy_path.name, dir_fd=folder)
        elif not stat.S_ISREG(status.st_mode):
            raise NotImportedError(
                Notice("It is a pipe, a socket or a device"), Notice("Make it again if it is needed.")
            )
        else:
            with open_file(source / path) as file:
                is_same = copy_path.is_file() and filecmp.cmp(source / path, copy_path, False)
                if self._is_wanted(copy_path, is_same):
                    replace_file(copy_path, file, status.st_mode & 0o755 | 0o600, durable=False)
                    os.utime(copy_path, ns=(status.st_atime_ns, status.st_mtime_ns))  # an undated note goes by this
        self._done(copy_path)

    def _is_wanted(self, copy_path: Path, is_same: bool) -> bool:
        """Count a file, and return whether to write it now."""
        if copy_path in self._copied:
            why = Notice("Another file has taken its place, {path}", path=copy_path)
            raise NotImportedError(why, Notice("Copy it by hand if you need both."))
        if is_same or (self._was_imported(copy_path) and not os.path.lexists(copy_path)):
            self._old += 1
            return False
        if os.path.lexists(copy_path) and not self._is_template(copy_path):
            raise NotImportedError(
                Notice("{path} is there already, and differs", path=copy_path),
                Notice("It stays. Merge the two by hand."),
            )
        self._new += 1
        return not self._target.dry_run

    def _is_template(self, copy_path: Path) -> bool:
        template = templates().get(copy_path.name) if self._is_workspace and copy_path.parent == self.root else None
        if not template or copy_path.is_symlink():
            return False
        return copy_path.is_file() and copy_path.read_bytes() == template.encode()

    def _was_imported(self, copy_path: Path) -> bool:
        return self._target.was_imported("file", os.path.relpath(copy_path, self._target.home.root))

    def _done(self, copy_path: Path) -> None:
        self._copied.add(copy_path)
        self._target.mark("file", os.path.relpath(copy_path, self._target.home.root))
