"""Keeps the copy of a skill from which its scripts run.

Many skills store data or packages beside their scripts. The skill's own folder cannot take those, since it must stay as
the owner has approved it. In the copy, the code is put back before each command, and all other files last.
"""

import json
import os
import shlex
import stat
from contextlib import suppress
from pathlib import Path

from yabby.core.script_file import is_script
from yabby.features.skills.command_text import SimpleCommand, Word, simple_commands, with_replacements
from yabby.features.skills.folders import Skill, digest_of, digests
from yabby.workspace.disk import list_folder, open_folder, read_file, replace_file

_INSTALLED = ("node_modules", ".venv")
_REPLACED = ".before-update"


def can_be_copied(skill: Skill) -> bool:
    """A skill in which the owner has installed packages runs where it is, since those are no part of a copy."""
    return not any(os.path.lexists(skill.folder / each) for each in _INSTALLED)


def refresh_copy(skill: Skill, copy: Path) -> None:
    """Bring the copy up to date. Raises `OSError` or `ValueError`. No link in the copy is followed."""
    wanted, copied = digests(skill.folder), _copied(copy)
    for name, source in wanted.items():
        present = digest_of(copy / name)
        is_code = _is_code(name)
        if present == source or (not is_code and copied.get(name) == source):
            continue
        with open_folder((copy / name).parent, create=True) as folder:
            file = name.rpartition("/")[2]
            if present and not is_code and present != copied.get(name):  # both the owner and a script have changed it
                os.replace(file, f"{file}{_REPLACED}", src_dir_fd=folder, dst_dir_fd=folder)
            with suppress(FileNotFoundError):
                os.unlink(file, dir_fd=folder)
            if (skill.folder / name).is_symlink():
                os.symlink(os.readlink(skill.folder / name), file, dir_fd=folder)
                continue
        data = read_file(skill.folder / name, 50)
        is_executable = data.startswith(b"#!") or is_code or os.access(skill.folder / name, os.X_OK)
        replace_file(copy / name, data, 0o755 if is_executable else 0o644, durable=False)
    _remove_strays(copy, wanted, copied)
    if copied != wanted:
        replace_file(_record_of(copy), json.dumps(wanted).encode())


def is_changed_in_copy(skill: Skill, copy: Path, name: str) -> bool:
    """Whether the scripts have changed one of the skill's data files, and the owner has not changed it since."""
    if _is_code(name) or not (present := digest_of(copy / name)):
        return False
    with suppress(OSError, ValueError):
        return present != (source := digest_of(skill.folder / name)) and _copied(copy).get(name) == source
    return False


def _record_of(copy: Path) -> Path:
    """Return the file with the digest that each file had when it was copied. It is out of the commands' reach."""
    return copy.with_name(f"{copy.name}.json")


def _copied(copy: Path) -> dict[str, str]:
    return dict(json.loads(_record_of(copy).read_bytes())) if _record_of(copy).exists() else {}


def _is_code(name: str) -> bool:
    return is_script(name, b"") or name.casefold().endswith(("skill.md", ".pyc", ".so", ".cjs"))


def _remove_strays(copy: Path, wanted: dict[str, str], copied: dict[str, str]) -> None:
    """Remove what the skill no longer has, and other code beside its scripts, which they might import."""
    strays = [name for name, old in copied.items() if name not in wanted and digest_of(copy / name) == old]
    for folder in {name.rpartition("/")[0] for name in wanted if is_script(name, b"")}:
        for file, status in list_folder(copy / folder):
            name = f"{folder}/{file}".lstrip("/")
            strays += [name] if name not in wanted and _is_code(name) and not stat.S_ISDIR(status.st_mode) else []
    for name in set(strays):
        with open_folder((copy / name).parent) as parent:
            os.unlink(name.rpartition("/")[2], dir_fd=parent)


class SkillMentions:
    """Where one command names the files of one skill."""

    def __init__(self, command: str, skill: Skill, workspace: Path) -> None:
        self._command, self._skill = command, skill
        self.paths: dict[Word, Path] = {}
        """Each word that leads into the skill from outside, with its path relative to the skill's folder."""
        self._may_edit, current = False, workspace
        for part in simple_commands(command):
            is_inside = self._inside(current) is not None
            own = {word: path for word in part.words if (path := self._inside(current / word.value)) is not None}
            self.paths |= {word: path for word, path in own.items() if not is_inside or os.path.isabs(word.value)}
            if part.name == "cd":
                current = Path(os.path.normpath(current / part.words[-1].value))
            elif own:
                self._may_edit |= not self._is_a_use(part, own)

    @property
    def only_uses_it(self) -> bool:
        """Whether the command runs the skill's scripts, installs or reads, and shows no wish to change the skill."""
        return bool(self.paths) and not self._may_edit

    def moved_to(self, copy: Path) -> str:
        """Return the command with these paths in the copy."""
        return with_replacements(self._command, {x: shlex.quote(str(copy / path)) for x, path in self.paths.items()})

    def _inside(self, path: Path) -> Path | None:
        path, folders = Path(os.path.normpath(path)), (self._skill.folder, self._skill.path.parent)
        return next((path.relative_to(each) for each in folders if path.is_relative_to(each)), None)

    def _is_a_use(self, part: SimpleCommand, own: dict[Word, Path]) -> bool:
        outputs = [word.value for word in own if word.is_output]
        if part.script in own and os.path.isfile(self._skill.folder / own[part.script]):
            return not any(map(_is_code, outputs))
        return not outputs and (part.installs or part.only_reads or not part.program)
