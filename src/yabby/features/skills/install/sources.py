"""Fetches a skill from a folder, a zip file, a git URL or a registry."""

import asyncio
import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.features.skills.folders import content, is_skill_file, skills_under
from yabby.features.skills.install.bundle import MAX_ARCHIVE_MEGABYTES, Bundle, check_names, choose, unzip
from yabby.features.skills.install.download import MAX_SECONDS, download
from yabby.features.skills.install.hub import ON_SKILLS_SH, PREFIX, REFERENCE, Hub
from yabby.processes import run_blocking
from yabby.workspace.disk import read_file

_ARCHIVE = re.compile(r"\.(?:zip|skill)(?:$|\?)", re.I)
_GIT = re.compile(r"git\+.*|(?:https?|ssh|git|file)://.+|[\w.-]+@[\w.-]+:.+", re.I)
_PAGE = re.compile(r"(https?://.+?)(?:/-)?/(?:tree|blob)/([^/]+)/?(.*?)(?:/?SKILL\.md)?/?", re.I)
_HUB_PAGE = re.compile(r"https?://(?:www\.)?clawhub\.(?:ai|com)/@?([\w.-]+)/(?:skills/)?([\w.-]+)/?", re.I)


@dataclass(frozen=True)
class SkillOrigin:
    kind: Literal["path", "archive", "git", "registry"]
    address: str
    """A real path, a URL, or a name in the registry."""


def typed_origin(source: str) -> SkillOrigin:
    """Return what a source means in the owner's terminal."""
    if source.strip() and os.path.lexists(path := os.path.expanduser(source.strip())):
        return SkillOrigin("path", os.path.realpath(path))
    return remote_origin(source)


def remote_origin(source: str) -> SkillOrigin:
    """Return what a source means that is known to be no file or folder."""
    source = source.strip()
    if page := _HUB_PAGE.fullmatch(source):
        source = f"{PREFIX}@{page[1]}/{page[2]}"
    if listed := ON_SKILLS_SH.fullmatch(source):
        return SkillOrigin("git", f"https://github.com/{listed['repository']}/tree/HEAD/{listed['slug']}")
    if re.match(r"https?://", source, re.I) and _ARCHIVE.search(source):
        return SkillOrigin("archive", source)
    if _GIT.fullmatch(source):
        return SkillOrigin("git", source)
    if REFERENCE.fullmatch(source) and not _ARCHIVE.search(source):
        return SkillOrigin("registry", source)
    raise UsageError(
        Notice(
            "There is no file or folder {source}, and it is no git URL or name in the registry.", source=repr(source)
        )
    )


class SkillFetcher:
    """Fetches with all of the owner's rights, as a command in their terminal may. The agent has `GuardedFetcher`."""

    def __init__(self, hub: Hub) -> None:
        self.hub = hub

    async def fetch(self, origin: SkillOrigin, wanted: str) -> Bundle:
        """Fetch a skill. `wanted` chooses one of several, by its name or its folder."""
        match origin.kind:
            case "registry":
                return await self.hub.fetch(origin.address)
            case "path":
                bundle = await asyncio.to_thread(_local, Path(origin.address), wanted)
            case "archive":
                name = os.path.splitext(unquote(origin.address.partition("?")[0].rpartition("/")[2]))[0]
                bundle = await asyncio.to_thread(unzip, await self._download(origin.address), name, wanted)
            case "git":
                bundle = await self._from_git(origin.address, wanted, os.environ)
        return replace(bundle, source=origin.address)

    async def _download(self, url: str) -> bytes:
        return await download(url)

    async def _from_git(self, source: str, wanted: str, environment: Mapping[str, str]) -> Bundle:
        """Fetch a skill with git. There is no checkout, and so no hook, filter or submodule that could run."""
        url, _, revision = source.removeprefix("git+").partition("#")
        if page := _PAGE.fullmatch(url):
            url, revision, wanted = page[1], page[2], wanted or unquote(page[3])
        name = re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git")
        with tempfile.TemporaryDirectory() as folder:
            variables = {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file", **environment}
            git = partial(self._git, variables | {"GIT_DIR": folder, "GIT_TERMINAL_PROMPT": "0"})
            await git("init", "--bare", "--template=")
            await git("fetch", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", url, revision or "HEAD")
            archive = Path(os.path.realpath(folder)) / "archive.zip"
            attributes = Path(folder, "info", "attributes")
            attributes.parent.mkdir(exist_ok=True)
            attributes.write_text("* -filter -text -ident -export-subst -export-ignore\n")
            await git("archive", "--format=zip", f"--output={archive}", "FETCH_HEAD")
            if archive.stat().st_size > MAX_ARCHIVE_MEGABYTES * 1_000_000:
                template = "A repository may have {limit} MB. Clone it, and install the folder."
                raise UsageError(Notice(template, limit=MAX_ARCHIVE_MEGABYTES))
            commit = (await git("rev-parse", "--short=12", "FETCH_HEAD")).rpartition("\n")[2]
            return replace(await asyncio.to_thread(lambda: unzip(archive.read_bytes(), name, wanted)), version=commit)

    async def _git(self, environment: Mapping[str, str], *arguments: str) -> str:
        try:
            status, output = await self._run(["git", "-c", f"core.hooksPath={os.devnull}", *arguments], environment)
        except FileNotFoundError:
            raise YabbyError(Notice("Install git first.")) from None
        except TimeoutError:
            raise YabbyError(Notice("git did not finish within {limit} s.", limit=MAX_SECONDS)) from None
        if status:
            raise YabbyError(Notice("git could not get it: {stderr}", stderr=one_line(output, 400)))
        return output

    async def _run(self, command: list[str], environment: Mapping[str, str]) -> tuple[int, str]:
        """Run git in the terminal's own session, where ssh can ask for a passphrase."""
        done = run_blocking(command, env=environment, timeout=MAX_SECONDS)
        return done.returncode, (done.stderr if done.returncode else done.stdout).decode(errors="replace").strip()


def of_folder(folder: Path) -> Bundle:
    try:
        files, executable = content(folder)
        check_names(list(files))
    except ValueError as error:
        raise UsageError(Notice("{folder}: {why}", folder=folder, why=error)) from None
    return Bundle(files, executable, folder.name)


def _local(real: Path, wanted: str) -> Bundle:
    try:
        if is_skill_file(real.name) and real.is_file():
            warning = Notice("Only this file is taken. If it needs those beside it, install its folder.")
            warnings = (warning,) if len(os.listdir(real.parent)) > 1 else ()
            return Bundle({real.name: read_file(real, 1)}, (), real.parent.name, warnings=warnings)
        if not real.is_dir():
            return unzip(read_file(real, MAX_ARCHIVE_MEGABYTES), real.stem, wanted)
        found = {f"{x.path.parent.relative_to(real)}/".removeprefix("./"): x for x in skills_under(real)}
        return replace(of_folder(found[choose(found, wanted, lambda each: found[each].name)].folder), within=wanted)
    except OSError as error:
        raise UsageError(Notice("{path} cannot be read: {why}.", path=real, why=error.strerror)) from None
