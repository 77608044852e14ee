"""Says who made a file what it is now."""

from dataclasses import dataclass

from yabby.features.files import editing
from yabby.store.snapshots.store import Snapshots
from yabby.ui.web.files import WorkspaceFile, WorkspaceFiles
from yabby.ui.web.urls import url
from yabby.ui.web.view import View


@dataclass(frozen=True)
class LastChange:
    words: str
    address: str = ""
    """The chat in which it was made, if any."""


def last_change(view: View, files: WorkspaceFiles, file: WorkspaceFile, snapshots: Snapshots) -> LastChange:
    """Name whoever is recorded as having written this content. For any other content, give only the time."""
    _, place, time = view.language, files.place_of(file.real), view.when(file.modified)
    key = place and snapshots.versions.writer(*place, editing.version_of(file.real))
    if not key:
        return LastChange(_("Changed {time}", time=time))
    made = snapshots.change_set(key)
    if made.kind == "edit":
        return LastChange(_("Edited by you in the web app, {time}", time=time))
    if made.kind in ("undo", "redo"):
        return LastChange(_("Put back by you, {time}", time=time))
    chat, seq = (made.agent, made.session), snapshots.key_of(key)
    words = _("Written by the agent in “{chat}”, {time}", chat=view.titles.title(chat).text, time=time)
    return LastChange(words, url("/chat", chat, at=seq if seq.isdecimal() and made.kind == "turn" else None))
