"""The Memory pages: the workspace's files, search, and the rules."""

import asyncio
import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from starlette.responses import Response

from yabby.channels.markdown import styled
from yabby.core.changes import diff
from yabby.core.errors import UsageError
from yabby.core.memory import MemoryHit
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.text_file import file_text
from yabby.core.values import Label
from yabby.features.files import editing
from yabby.features.memory.index.sources import SESSIONS
from yabby.features.memory.merge import merge
from yabby.features.memory.service import MemoryService
from yabby.shared.embedders import Embedders
from yabby.shared.workspaces import Workspaces
from yabby.store.event_reader import SessionName
from yabby.ui.web.files import WorkspaceFile, WorkspaceFiles
from yabby.ui.web.http import Refusal
from yabby.ui.web.markdown import RenderedMarkdown
from yabby.ui.web.urls import url
from yabby.ui.web.view import View, get, post
from yabby.workspace import NOTES_FOLDER, is_note
from yabby.workspace.disk import list_folder

FILES_A_PAGE = 200
RECENT_NOTES = 7
MAX_HITS = 20
MODEL_START_TIMEOUT = 10
"""The seconds that a search waits for the embedding model to start."""

_OWN = ("SOUL.md", "IDENTITY.md", "USER.md", "MEMORY.md", "AGENTS.md", "HEARTBEAT.md")


def _listing(view: View, files: WorkspaceFiles, folder: Path) -> list[tuple[WorkspaceFile, datetime]]:
    """List a folder, subfolders first. Notes have the newest first, and anything else goes by name."""
    found = []
    with suppress(FileNotFoundError, NotADirectoryError):
        for name, status in list_folder(folder):
            path, is_folder = files.workspace.show(folder / name), stat.S_ISDIR(status.st_mode)
            file = WorkspaceFile(view.agent, path, folder / name, status.st_size, is_folder)
            found.append((file, datetime.fromtimestamp(status.st_mtime, UTC)))
    found.sort(key=lambda each: each[0].path.casefold(), reverse=is_note(f"{files.workspace.show(folder)}/"))
    return sorted(found, key=lambda each: not each[0].is_folder)


def _shown(view: View, hit: MemoryHit) -> tuple[MemoryHit, SessionName | None, str, str]:
    """Return the hit, its session and speaker if it is from a conversation, and its text."""
    _, text = view.language, view.config.secrets.mask(hit.text)
    if hit.digest:
        return hit, None, "", one_line(re.sub(r"^\s*(?:[-*+]|#+) ", "", text), 300)
    who, _colon, words = text.partition(": ")
    words = re.sub(r" ?\|[-|: ]*", " · ", words)  # a table, which the index has on one line
    speaker = {"Owner": _("You:"), "Agent": _("Agent:")}.get(who, _("Someone:"))
    return hit, (view.agent, hit.path.removeprefix(SESSIONS)), speaker, one_line(styled(words).text, 300)


async def _memory(view: View, memory: MemoryService, embedders: Embedders, workspaces: Workspaces) -> Response:
    agent, query = view.agent, view.query.get("q", "").strip()
    root = workspaces.tracker(agent).workspace.root  # gives a new workspace its templates
    if query:
        hits = await memory.search(agent, query, MAX_HITS, MODEL_START_TIMEOUT)
        results = [_shown(view, each) for each in hits]
        return view.page("search", query=query, has_embedder=bool(embedders.current()), hits=results)
    files = view.files(agent)
    own, notes = {name: files.find(name) for name in _OWN}, files.find(NOTES_FOLDER, folders=True)
    shown = {each.real for each in (*own.values(), notes) if each}
    others = [each for each in await asyncio.to_thread(_listing, view, files, root) if each[0].real not in shown]
    recent = _listing(view, files, notes.real)[:RECENT_NOTES] if notes and notes.is_folder else []
    rules = view.store.rules(agent).all()
    return view.page("memory", own=own, notes=notes, recent=recent, others=others[: RECENT_NOTES * 3], rules=rules)


async def _file(view: View, workspaces: Workspaces) -> Response:
    files, path = view.files(view.agent), view.path
    tracker, is_editing = workspaces.tracker(view.agent), "edit" in view.query
    if is_editing and not files.find(path, folders=True):
        real = _editable(files, path.strip())
        file = WorkspaceFile(view.agent, files.workspace.show(real), real, 0)
    else:
        file = files.require(path, folders=True)
    if file.is_folder:
        offset, found = view.number("offset"), await asyncio.to_thread(_listing, view, files, file.real)
        more = offset + FILES_A_PAGE if len(found) > offset + FILES_A_PAGE else None
        return view.page("folder", file=file, found=found[offset : offset + FILES_A_PAGE], more=more)
    copy, problem = None, ""
    try:
        copy = editing.read(file.real) if file.kind in ("text", "page") else None
    except UsageError as error:
        problem = Notice.of(error)
    is_untrusted = False
    if copy and copy.version and (is_note(file.path) or tracker.workspace.is_self(file.real)):
        await tracker.run(lambda: tracker.catch_up(quietly=True))
        is_untrusted = tracker.approved.label(file.real, copy.data) is Label.UNTRUSTED
    line, is_markdown = view.number("line"), file.real.suffix.lower() in (".md", ".markdown")
    beside = view.files(view.agent, os.path.dirname(file.path))
    can_edit, formatted = bool(copy) and files.workspace.root in file.real.parents, None
    if copy and not (is_editing and can_edit):  # an editor must not save a mask in a secret's place
        copy = replace(copy, text=view.config.secrets.mask(copy.text))
        if is_markdown and not line:
            formatted = await asyncio.to_thread(RenderedMarkdown, copy.text, beside, view.language)
    return view.page(
        "editor" if is_editing and can_edit else "file",
        file=file,
        copy=copy,
        problem=problem,
        line=line,
        can_edit=can_edit,
        is_untrusted=is_untrusted,
        formatted=formatted,
    )


def _editable(files: WorkspaceFiles, path: str) -> Path:
    if not (real := files.locate(path)) or files.workspace.root not in real.parents:
        raise Refusal(404, Notice("Only the workspace's own files can be edited here."))
    return real


@dataclass
class _Edit:
    text: str
    version: str
    base: str
    """The text at that version."""


async def _save(view: View, workspaces: Workspaces) -> dict[str, Any]:
    """Save a file. If it has changed meanwhile, write nothing, and give the owner both edits merged to review."""
    edit, files = await view.body(_Edit), view.files(view.agent)
    real, tracker = _editable(files, view.path), workspaces.tracker(view.agent)
    if "\0" in edit.text:
        raise UsageError(Notice("A text file cannot hold a NUL character."))
    text, name = file_text(edit.text.encode()), files.workspace.show(real)
    try:
        version = await tracker.run(lambda: editing.save(tracker, real, text, edit.version))
    except editing.ChangedMeanwhile as error:
        theirs = error.current
        merged, has_clash = merge(edit.base, text, theirs.text) if theirs.version else (text, False)
        change = diff(name, edit.base.encode(), theirs.text.encode())
        html = view.html("conflict", change=change, has_clash=has_clash, is_gone=not theirs.version)
        return {"ok": False, "conflict": html, "text": merged, "version": theirs.version, "base": theirs.text}
    return {"version": version, "go": url("/memory/file", agent=view.agent, path=name)}


@dataclass
class _Rule:
    text: str = ""
    remove: str = ""


async def _rules(view: View) -> None:
    given, rules = await view.body(_Rule), view.store.rules(view.agent)
    rules.remove(given.remove) if given.remove else rules.add(view.config.secrets.mask(given.text))


ROUTES = [
    get("/memory", _memory),
    get("/memory/file", _file),
    post("/memory/file", _save),
    post("/memory/rules", _rules),
]
