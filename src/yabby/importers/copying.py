"""Copies folders into the home. Nothing is overwritten but an untouched template, and no link is followed."""

import filecmp
import os
import stat
from collections.abc import Collection
from pathlib import Path

from yabby.core.text import fix_surrogates
from yabby.importers.report import NotImportedError, pluralize
from yabby.importers.target import ImportTarget
from yabby.workspace import has_self_name, is_note, spellings, templates
from yabby.workspace.disk import list_folder, open_file, open_folder, replace_file

MAX_DEPTH = 100


class FolderCopier:
    """Into one folder of the home. In a workspace, SOUL.md and Soul.md are the same file."""

    def __init__(self, target: ImportTarget, root: Path, is_workspace: bool = False) -> None:
        self._target, self._is_workspace, self.root = target, is_workspace, Path(os.path.realpath(root))
        self._new = self._old = 0
        self._placed: set[Path] = set()

    def folder(self, source: Path, into: str = "", skip: Collection[str] = ()) -> None:
        """`skip` are paths within `source`."""
        source, waiting = Path(os.path.realpath(source)), [Path()]
        for inner in waiting:
            with self._target.report.trying(fix_surrogates(str(source / inner))):
                if len(inner.parts) > MAX_DEPTH:
                    raise NotImportedError(f"It is more than {MAX_DEPTH} folders deep", "Copy it by hand.")
                entries = sorted(list_folder(source / inner), key=lambda each: each[0])
                if not entries and inner.parts:  # git, for one, needs its empty folders
                    self._empty_folder(self._place(into / inner))
                for name, status in entries:
                    if str(inner / name) in skip:
                        continue
                    if stat.S_ISDIR(status.st_mode):
                        waiting.append(inner / name)
                        continue
                    with self._target.report.trying(fix_surrogates(str(source / inner / name))):
                        self._entry(source, inner / name, status, self._place(into / inner / name))

    def text(self, name: str, text: str, origin: str) -> None:
        with self._target.report.trying(origin):
            place, data = self._place(Path(name)), fix_surrogates(text).encode()
            if self._is_wanted(place, is_same=place.is_file() and place.read_bytes() == data):
                replace_file(place, data)
            self._done(place)

    def tell(self, kind: str, what: str) -> None:
        self._target.save_marks()
        if self._new or self._old:
            self._target.report.did(kind, f"{what}, {pluralize(self._new or self._old, 'file')}", bool(self._new))

    def _place(self, path: Path) -> Path:
        first, *rest = path.parts
        if self._is_workspace and (has_self_name(first) or is_note(f"{first}/")):
            others = [each for each in spellings(self.root, first) if each not in self._placed or each.name == first]
            return next(iter(others), self.root / first).joinpath(*rest)
        return self.root / path

    def _empty_folder(self, place: Path) -> None:
        if not (self._target.dry_run or os.path.lexists(place) or self._target.was_imported(*self._mark(place))):
            with open_folder(place, create=True):
                self._done(place)

    def _entry(self, source: Path, path: Path, status: os.stat_result, place: Path) -> None:
        if stat.S_ISLNK(status.st_mode):
            real = Path(os.path.realpath(source / path))
            if not real.is_relative_to(source):
                why = f"It is a link that leads out of its folder, to {fix_surrogates(str(real))}"
                raise NotImportedError(
                    why, "Copy that in by hand, or add it to the agent's `folders` or to skills.folders."
                )
            link = os.path.relpath(real, (source / path).parent)
            if self._is_wanted(place, is_same=place.is_symlink() and os.readlink(place) == link):
                with open_folder(place.parent, create=True) as folder:
                    place.unlink(missing_ok=True)
                    os.symlink(link, place.name, dir_fd=folder)
        elif not stat.S_ISREG(status.st_mode):
            raise NotImportedError("It is a pipe, a socket or a device", "Make it again if it is needed.")
        else:
            with open_file(source / path) as file:
                if self._is_wanted(place, is_same=place.is_file() and filecmp.cmp(source / path, place, False)):
                    replace_file(place, file, status.st_mode & 0o755 | 0o600, durable=False)
                    os.utime(place, ns=(status.st_atime_ns, status.st_mtime_ns))  # an undated note goes by this
        self._done(place)

    def _is_wanted(self, place: Path, is_same: bool) -> bool:
        """Counts it, and says whether to write it now."""
        was_imported = self._target.was_imported(*self._mark(place))
        if place in self._placed:
            raise NotImportedError(f"Another file has taken its place, {place}", "Copy it by hand if you need both.")
        if is_same or (was_imported and not os.path.lexists(place)):
            self._old += 1
            return False
        if os.path.lexists(place) and not self._is_template(place):
            raise NotImportedError(f"{place} is there already, and differs", "It stays. Merge the two by hand.")
        self._new += 1
        return not self._target.dry_run

    def _is_template(self, place: Path) -> bool:
        template = templates().get(place.name) if self._is_workspace and place.parent == self.root else None
        return bool(template and not place.is_symlink() and place.is_file() and place.read_bytes() == template.encode())

    def _mark(self, place: Path) -> tuple[str, str]:
        return "file", os.path.relpath(place, self._target.home.root)

    def _done(self, place: Path) -> None:
        self._placed.add(place)
        self._target.mark(*self._mark(place))
