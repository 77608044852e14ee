"""Keeps the copy of a skill from which its scripts run.

Many skills store data or packages beside their scripts. The skill's own folder cannot take those, since it must stay as
the owner has approved it. In the copy, the code is put back before each command, and all other files last.
"""

import json
import os
import stat
from contextlib import suppress
from itertools import islice
from pathlib import Path

from yabby.core.script_file import is_script
from yabby.features.skills.folders import Skill, digest_of, digests
from yabby.workspace.disk import list_folder, open_file, open_folder, read_file, replace_file, walk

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
        is_code = is_code_file(skill, name)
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
        replace_file(copy / name, data, 0o755 if is_code else 0o644, durable=False)
    _remove_strays(skill, copy, wanted, copied)
    if copied != wanted:
        replace_file(_record_of(copy), json.dumps(wanted).encode())


def has_newer_data(skill: Skill, copy: Path, name: str) -> bool:
    """Whether the scripts have made or changed a data file in the copy, or some in a folder that holds no code."""
    if os.path.isdir(copy / name) and not os.path.islink(copy / name):
        inside = [os.path.normpath(f"{name}/{each}") for each in _first_files_in(copy / name)]
        is_data = not any(is_code_file(skill, each) for each in inside)
        return is_data and any(has_newer_data(skill, copy, each) for each in inside)
    if is_code_file(skill, name) or not os.path.lexists(copy / name):
        return False
    with suppress(OSError, ValueError):
        source = digest_of(skill.folder / name)
        return source is None or (source != digest_of(copy / name) and _copied(copy).get(name) == source)
    return False


def _first_files_in(folder: Path) -> list[str]:
    files = (path for path, status in walk(folder) if not stat.S_ISDIR(status.st_mode))
    return list(islice(files, 200))


def _record_of(copy: Path) -> Path:
    """Return the file with the digest that each file had when it was copied. It is out of the commands' reach."""
    return copy.with_name(f"{copy.name}.json")


def _copied(copy: Path) -> dict[str, str]:
    return dict(json.loads(_record_of(copy).read_bytes())) if _record_of(copy).exists() else {}


def is_code_file(skill: Skill, name: str) -> bool:
    if is_script(name, b"") or name.casefold().endswith(("skill.md", ".pyc", ".so", ".cjs")):
        return True
    with suppress(OSError), open_file(skill.folder / name) as file:
        return file.read(4).startswith((b"#!", b"\x7fELF"))
    return False


def _remove_strays(skill: Skill, copy: Path, wanted: dict[str, str], copied: dict[str, str]) -> None:
    """Remove what the skill no longer has, and other code beside its scripts, which they might import."""
    strays = [name for name, old in copied.items() if name not in wanted and digest_of(copy / name) == old]
    for folder in {name.rpartition("/")[0] for name in wanted if is_script(name, b"")}:
        for file, status in list_folder(copy / folder):
            name = f"{folder}/{file}".lstrip("/")
            if stat.S_ISDIR(status.st_mode):  # without this file, it is no package that Python prefers to its own
                inside = [f"{name}/{each}" for each, _ in list_folder(copy / name) if each.startswith("__init__.")]
                strays += [each for each in inside if each not in wanted]
            elif name not in wanted and (stat.S_ISLNK(status.st_mode) or is_code_file(skill, name)):
                strays.append(name)
    for name in set(strays):
        with open_folder((copy / name).parent) as parent:
            os.unlink(name.rpartition("/")[2], dir_fd=parent)
