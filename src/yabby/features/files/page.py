"""The Files page: a folder's listing, or one file's preview."""

import asyncio
import os
from contextlib import suppress
from dataclasses import replace

from starlette.responses import Response

from yabby.core.errors import UsageError
from yabby.core.values import Label
from yabby.features.files import editing
from yabby.features.files.web import editor, serving
from yabby.features.files.web.last_change import last_change
from yabby.features.files.web.previews import preview_of
from yabby.shared.workspaces import Workspaces
from yabby.ui.web.files import WorkspaceFile, WorkspaceFiles
from yabby.ui.web.view import View, get
from yabby.workspace import has_self_name, is_note

FILES_A_PAGE = 200


def _section_of(path: str) -> str:
    return "memory" if is_note(f"{path}/") or (has_self_name(path) and "/" not in path) else "files"


async def _files(view: View, workspaces: Workspaces) -> Response:
    workspaces.open(view.agent)  # gives a new workspace its templates
    files, path = view.files(view.agent, as_of=view.moment("at")), view.path or "."
    found = files.find(path, folders=True)
    if "edit" in view.query and not (found and found.is_folder):
        with suppress(UsageError):  # the file's own page says why it cannot be edited
            return editor.page(view, path if found else path.strip(), _section_of(path))
    file = found or files.require(path)
    return await (_folder(view, files, file) if file.is_folder else _file(view, files, file, workspaces))


async def _folder(view: View, files: WorkspaceFiles, folder: WorkspaceFile) -> Response:
    offset, found = view.number("offset"), await asyncio.to_thread(files.listing, folder.real)
    if (order := view.choice("order", "name", "newest")) == "newest":
        found.sort(key=lambda each: each.modified, reverse=True)
    lent = files.workspace.roots if folder.path == "." and not offset else []
    return view.page(
        "folder",
        section=_section_of(folder.path),
        file=folder,
        found=found[offset : offset + FILES_A_PAGE],
        lent=[x for each in lent if each != folder.real and (x := files.find(str(each), folders=True))],
        more=offset + FILES_A_PAGE if len(found) > offset + FILES_A_PAGE else None,
        order=order,
        can_edit=folder.real.is_relative_to(files.workspace.root),
    )


async def _file(view: View, files: WorkspaceFiles, file: WorkspaceFile, workspaces: Workspaces) -> Response:
    file = file if file.copy or file.is_lost else replace(file, as_of=None)
    beside = view.files(view.agent, os.path.dirname(file.path), file.as_of)
    preview, tracker, is_untrusted = await preview_of(view, beside, file), workspaces.tracker(view.agent), False
    if preview.data and not file.copy and (is_note(file.path) or tracker.workspace.is_self(file.real)):
        await tracker.run(lambda: tracker.catch_up(quietly=True))
        is_untrusted = tracker.approved.label(file.real, preview.data) is Label.UNTRUSTED
    return view.page(
        "file",
        section=_section_of(file.path),
        file=file,
        preview=preview,
        line=view.number("line"),
        can_edit=preview.text is not None and not file.copy and files.workspace.root in file.real.parents,
        is_untrusted=is_untrusted,
        changed_by=None if file.copy else view.services.call(last_change, view, files, file),
    )


async def _status(view: View) -> Response:
    """Say whether a file that a page has open is still at the version that it shows."""
    files = view.files(view.agent)
    file, stamp = files.find(view.path), view.query.get("stamp", "")
    has_changed = (file.stamp if file else "") != stamp
    if has_changed and file and (version := view.query.get("version")):  # it may only have been touched
        has_changed = editing.version_of(file.real) != version
    changed_by = view.services.call(last_change, view, files, file) if file and has_changed else None
    is_editing = "version" in view.query
    return view.page("file_status", file=file, has_changed=has_changed, changed_by=changed_by, is_editing=is_editing)


ROUTES = [get("/files", _files), get("/files/status", _status), *editor.ROUTES, *serving.ROUTES]
