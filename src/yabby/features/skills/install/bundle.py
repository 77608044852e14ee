"""`Bundle`: holds a skill's files in memory, and packs and unpacks them as a zip file."""

import asyncio
import io
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from unicodedata import normalize

from yabby.core import skill_file
from yabby.core.changes import abbreviated_list, digest
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.features.skills.folders import IGNORED_NAMES, MAX_MEGABYTES, check_size, hash_of, is_skill_file
from yabby.workspace.disk import replace_file

MAX_ARCHIVE_MEGABYTES = 200
MAX_ENTRIES = 100_000
"""The limits of an archive, which may be a whole repository."""
MAX_PATH_DEPTH, MAX_NAME_BYTES = 20, 255
MAX_VERSION = 40
"""The characters of a version that are kept. A review shows them all, since the model later reads them as trusted."""


@dataclass(frozen=True)
class Bundle:
    files: Mapping[str, bytes]
    executable: Collection[str]
    folder_name: str
    source: str = ""
    within: str = ""
    """The skill's name in a source that has several."""
    version: str = ""
    warnings: tuple[str, ...] = ()

    @property
    def main(self) -> str:
        return min(filter(is_skill_file, self.files))

    @property
    def file(self) -> skill_file.SkillFile:
        return skill_file.read(self.files[self.main], self.folder_name)

    @cached_property
    def hash(self) -> str:
        return hash_of({name: digest(data) for name, data in self.files.items()})

    async def write(self, folder: Path) -> None:
        for name, data in self.files.items():
            await asyncio.to_thread(replace_file, folder / name, data, 0o755 if name in self.executable else 0o644)

    def zipped(self, top: str) -> bytes:
        """Return the skill as a zip file. The same content always gives the same bytes."""
        with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
            for name, data in sorted(self.files.items()):
                entry = zipfile.ZipInfo(f"{top}/{name}")
                entry.external_attr = (stat.S_IFREG | (0o755 if name in self.executable else 0o644)) << 16
                archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
        return out.getvalue()


def choose(folders: Collection[str], wanted: str, name_in: Callable[[str], str]) -> str:
    """Choose one of the folders that have a SKILL.md, each ending in a slash. A nested one is part of its parent."""
    if not folders:
        raise UsageError(Notice("There is no SKILL.md in it."))
    outer = [
        x for x in sorted(folders) if not any(x[: at.start()] in folders for at in re.finditer("(?<=/)(?=.)|^(?=.)", x))
    ]
    if not wanted and len(outer) == 1:
        return outer[0]
    by_path = (each for each in sorted(folders, key=len) if f"/{each}".endswith(f"/{wanted.strip('/')}/"))
    by_name = (x for x in outer[:2000] if skill_file.normalize_name(name_in(x)) == skill_file.normalize_name(wanted))
    if wanted and (found := next(chain(by_path, by_name), None)) is not None:
        return found
    names = abbreviated_list((each.rstrip("/").rpartition("/")[2] or name_in(each) for each in outer), 40)
    raise UsageError(
        Notice("It has no skill {wanted}, only: {names}", wanted=repr(wanted), names=names)
        if wanted
        else Notice("Choose one with --name: {names}", names=names)
    )


def unzip(data: bytes, name: str, wanted: str = "") -> Bundle:
    """Unpack a skill. `name` is for a skill that has neither a name of its own nor a folder."""
    try:
        with zipfile.ZipFile(io.BytesIO(data), metadata_encoding="utf-8") as archive:
            return _unzip(archive, name, wanted)
    except UnicodeError:
        raise UsageError(
            Notice("The names in that zip file are not UTF-8. Unpack it, and install the folder.")
        ) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise UsageError(
            Notice("It is not a zip file that can be read: {why}", why=one_line(str(error), 150))
        ) from None
    except ValueError as error:
        raise UsageError(Notice("Nothing was installed. {why}", why=error)) from None


def _unzip(archive: zipfile.ZipFile, name: str, wanted: str) -> Bundle:
    if len(archive.infolist()) > MAX_ENTRIES:
        raise ValueError(Notice("An archive may have {limit} entries.", limit=f"{MAX_ENTRIES:,}"))
    named = [(_path_of(each), each) for each in archive.infolist()]
    entries = [(path, each) for path, each in named if path and not path.endswith("/")]
    entries = [(path, each) for path, each in entries if not any(map(IGNORED_NAMES.fullmatch, path.split("/")))]
    mains = {x[: x.rfind("/") + 1]: y for x, y in entries if is_skill_file(x.rpartition("/")[2])}
    top = choose(
        mains, wanted, lambda each: skill_file.read(_read(archive, mains[each], skill_file.MAX_BYTES), name).name
    )
    own = [(path.removeprefix(top), each) for path, each in entries if path.startswith(top)]
    check_size(len(own), sum(each.file_size for _, each in own))
    check_names([path for path, _ in own])
    if odd := next((x for x, y in own if stat.S_IFMT(y.external_attr >> 16) not in (0, stat.S_IFREG)), None):
        raise ValueError(Notice("{odd} is a link or a special file. A skill may hold only plain files.", odd=odd))
    files = {path: _read(archive, each, MAX_MEGABYTES * 1_000_000) for path, each in own}
    executable = {x for x, y in own if (y.external_attr >> 16) & stat.S_IXUSR or files[x].startswith(b"#!")}
    return Bundle(files, executable, top.rstrip("/").rpartition("/")[2] or name, within=wanted)


def _path_of(entry: zipfile.ZipInfo) -> str:
    path = entry.orig_filename.replace("\\", "/")
    if re.match(r"/|[A-Za-z]:", path) or ".." in path.split("/") or "\0" in path:
        raise ValueError(Notice("{path} would lie outside the skill's folder.", path=repr(one_line(path, 100))))
    return "/".join(each for each in path.split("/") if each not in ("", ".")) + ("/" if path.endswith("/") else "")


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, max_bytes: int) -> bytes:
    """Read no more than the entry declares. Only stored and deflated entries can be held to that."""
    if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(Notice("{filename} is encrypted, or compressed in an unusual way.", filename=entry.filename))
    with archive.open(entry) as file:
        return file.read(min(entry.file_size, max_bytes) + 1)


def check_names(paths: list[str]) -> None:
    """Refuse paths that would not land as the owner has seen them, also on a disk that ignores letter case."""
    folded = [normalize("NFC", each).casefold() for each in paths]
    folders, seen = {each[: at.start()] for each in folded for at in re.finditer("/", each)}, set[str]()
    for path, key in zip(paths, folded, strict=True):
        parts = path.split("/")
        if len(parts) > MAX_PATH_DEPTH or max(len(x.encode(errors="replace")) for x in parts) > MAX_NAME_BYTES:
            raise ValueError(
                Notice(
                    "A path may be {limit} deep, with names of {other} bytes.",
                    limit=MAX_PATH_DEPTH,
                    other=MAX_NAME_BYTES,
                )
            )
        if key in seen or key in folders or re.search(r"[\x00-\x1f]", path):
            raise ValueError(Notice("{path} is there twice, or has a control character in its name.", path=repr(path)))
        seen.add(key)
