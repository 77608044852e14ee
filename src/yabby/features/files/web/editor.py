"""The editor's page, and the route that saves what was typed there."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starlette.responses import Response

from yabby.core.changes import diff
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.text_file import file_text
from yabby.features.files import editing
from yabby.features.files.web.last_change import last_change
from yabby.features.files.web.merge import first_marker, merge
from yabby.shared.workspaces import Workspaces
from yabby.ui.web.files import WorkspaceFile, WorkspaceFiles
from yabby.ui.web.http import Refusal
from yabby.ui.web.urls import url
from yabby.ui.web.view import View, post


@dataclass
class _Edit:
    text: str
    version: str
    base: str
    """The text at that version."""
    had_conflict: bool = False


def page(view: View, path: str, section: str) -> Response:
    """Show the editor. Secrets are not masked, or a save would put the mask in a secret's place."""
    files = view.files(view.agent)
    real = _editable(files, path)
    found, content = files.find(path), editing.read(real)
    file = found or WorkspaceFile(view.agent, files.workspace.show(real), real, 0, view.now())
    return view.page("editor", section=section, file=file, content=content, stamp=found.stamp if found else "")


def _editable(files: WorkspaceFiles, path: str) -> Path:
    if not (real := files.locate(path)) or files.workspace.root not in real.parents:
        raise Refusal(404, Notice("Only the workspace's own files can be edited here."))
    return real


async def _save(view: View, workspaces: Workspaces) -> dict[str, Any]:
    """Save a file. If it has changed meanwhile, write nothing, and give the owner both edits merged to review."""
    edit, files = await view.body(_Edit), view.files(view.agent)
    real, tracker = _editable(files, view.path), workspaces.tracker(view.agent)
    if "\0" in edit.text:
        raise UsageError(Notice("A text file cannot hold a NUL character."))
    text, name = file_text(edit.text.encode()), files.workspace.show(real)
    if line := first_marker(text, edit.base, edit.had_conflict):
        template = (
            "Not saved: line {line} still has a conflict's mark. Keep the lines that you want, and delete the marks."
        )
        return {"ok": False, "problem": view.translate(Notice(template, line=line)), "line": line}
    try:
        version = await tracker.run(lambda: editing.save(tracker, real, text, edit.version))
    except editing.ChangedMeanwhile as error:
        theirs, file = error.current, files.find(view.path)
        merged, has_clash = merge(edit.base, text, theirs.text) if theirs.version else (text, False)
        html = view.html(
            "conflict",
            change=diff(name, edit.base.encode(), theirs.text.encode()),
            has_clash=has_clash,
            changed_by=file and view.services.call(last_change, view, files, file),
        )
        current = {"version": theirs.version, "base": theirs.text, "stamp": file.stamp if file else ""}
        return {"ok": False, "conflict": html, "text": merged, **current}
    return {"version": version, "go": url("/files", agent=view.agent, path=name)}


ROUTES = [post("/files", _save)]
