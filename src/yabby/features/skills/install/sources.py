"""Fetches a skill from a folder, a zip file, a git URL or a registry."""

import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.features.skills.folders import content, is_skill_file, skills_under
from yabby.features.skills.install.bundle import MAX_ARCHIVE_MEGABYTES, Bundle, check_names, choose, unzip
from yabby.features.skills.install.download import MAX_SECONDS, download
from yabby.features.skills.install.hub import PREFIX, REFERENCE, Hub
from yabby.processes import run_blocking
from yabby.workspace.disk import read_file

_ARCHIVE = re.compile(r"\.(?:zip|skill)(?:$|\?)", re.I)
_GIT = re.compile(r"git\+.*|(?:https?|ssh|git|file)://.+|[\w.-]+@[\w.-]+:.+", re.I)
_PAGE = re.compile(r"(https?://.+?)(?:/-)?/(?:tree|blob)/([^/]+)/?(.*?)(?:/?SKILL\.md)?/?", re.I)
_HUB_PAGE = re.compile(r"https?://(?:www\.)?clawhub\.(?:ai|com)/@?([\w.-]+)/(?:skills/)?([\w.-]+)/?", re.I)


def fetch(source: str, wanted: str, hub: Hub) -> Bundle:
    """Fetch a skill. `wanted` chooses one of several, by its name or its folder."""
    source = source.strip()
    if page := _HUB_PAGE.fullmatch(source):
        source = f"{PREFIX}@{page[1]}/{page[2]}"
    if source and os.path.lexists(path := os.path.expanduser(source)):
        real = Path(os.path.realpath(path))
        return replace(_local(real, wanted), source=str(real))
    if re.match(r"https?://", source, re.I) and _ARCHIVE.search(source):
        name = os.path.splitext(unquote(source.partition("?")[0].rpartition("/")[2]))[0]
        return replace(unzip(download(source), name, wanted), source=source)
    if _GIT.fullmatch(source):
        return replace(_from_git(source, wanted), source=source)
    if (reference := REFERENCE.fullmatch(source)) and not _ARCHIVE.search(source):
        return hub.fetch(reference)
    raise UsageError(
        Notice(
            "There is no file or folder {source}, and it is no git URL or name in the registry.", source=repr(source)
        )
    )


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


def _from_git(source: str, wanted: str) -> Bundle:
    """Fetch a skill with git. There is no checkout, and so no hook, filter or submodule that could run."""
    url, _, revision = source.removeprefix("git+").partition("#")
    if page := _PAGE.fullmatch(url):
        url, revision, wanted = page[1], page[2], wanted or unquote(page[3])
    name = re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git")
    with tempfile.TemporaryDirectory() as folder:
        _git(folder, "init", "--bare", "--template=")
        _git(folder, "fetch", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", url, revision or "HEAD")
        archive = Path(os.path.realpath(folder)) / "archive.zip"
        attributes = Path(folder, "info", "attributes")
        attributes.parent.mkdir(exist_ok=True)
        attributes.write_text("* -filter -text -ident -export-subst -export-ignore\n")
        _git(folder, "archive", "--format=zip", f"--output={archive}", "FETCH_HEAD")
        if archive.stat().st_size > MAX_ARCHIVE_MEGABYTES * 1_000_000:
            raise UsageError(
                Notice(
                    "A repository may have {limit} MB. Clone it, and install the folder.", limit=MAX_ARCHIVE_MEGABYTES
                )
            )
        commit = _git(folder, "rev-parse", "--short=12", "FETCH_HEAD")
        return replace(unzip(archive.read_bytes(), name, wanted), version=commit)


def _git(folder: str, *arguments: str) -> str:
    variables = {"GIT_DIR": folder, "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file", "GIT_TERMINAL_PROMPT": "0"}
    line = ["git", "-c", f"core.hooksPath={os.devnull}", *arguments]
    try:
        done = run_blocking(line, env=os.environ | variables, timeout=MAX_SECONDS)
    except FileNotFoundError:
        raise YabbyError(Notice("Install git first.")) from None
    except TimeoutError:
        raise YabbyError(Notice("git did not finish within {limit} s.", limit=MAX_SECONDS)) from None
    if done.returncode:
        raise YabbyError(
            Notice("git could not get it: {stderr}", stderr=one_line(done.stderr.decode(errors="replace"), 400))
        )
    return done.stdout.decode().strip()
