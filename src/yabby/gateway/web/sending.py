"""What the owner sends from a chat page: messages, commands, files and stop."""

import asyncio
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Annotated, Any

from pydantic import Field

from yabby.app import Session, commands
from yabby.app.errands import Errand, Hear, Say
from yabby.app.session import check_length
from yabby.core.errors import UsageError
from yabby.core.events import NoteAdded
from yabby.core.messages import IN_THE_WEB_APP, Said
from yabby.core.text import file_name
from yabby.core.values import Label
from yabby.gateway import unpacking
from yabby.gateway.http.exchange import body_of
from yabby.gateway.web.errands import begin
from yabby.gateway.web.files import File, Files
from yabby.gateway.web.view import View, post
from yabby.workspace.disk import read_file

MAX_FILES = 20
MAX_MEGABYTES = 100

_SOURCE = "web"
_ON_THE_WEB = NoteAdded(text=IN_THE_WEB_APP, label=Label.OWNER)
_on_their_way: dict[str, asyncio.Task[list[str]]] = {}


@dataclass
class _Message:
    id: Annotated[str, Field(min_length=8, max_length=100)]
    """The page makes it up, and uses it again if it does not know whether the message arrived."""
    text: str = ""
    files: Annotated[list[str], Field(max_length=MAX_FILES)] = field(default_factory=list)


def _session(view: View) -> Session:
    return view.app.session(view.session[1], view.session[0])


async def _send(view: View) -> dict[str, Any]:
    message, session = await view.body(_Message), _session(view)
    if view.app.store.inbox.session_of(_SOURCE, message.id):
        return {"notices": []}
    if message.id not in _on_their_way:
        _on_their_way[message.id] = task = asyncio.create_task(_deliver(view, session, message))
        task.add_done_callback(lambda _: _on_their_way.pop(message.id))
    return {"notices": list(map(view.language.told, await asyncio.shield(_on_their_way[message.id])))}


async def _deliver(view: View, session: Session, message: _Message) -> list[str]:
    errand = await _errand(view, session, message)
    notices = await begin(view.gateway, session, errand)
    if not (errand.command and errand.command.name == "stop"):  # which must work on a full disk, and may be repeated
        view.app.store.inbox.add(_SOURCE, message.id, "", *view.session, None)
    return notices


async def _errand(view: View, session: Session, message: _Message) -> Errand[None]:
    text = message.text if message.text.strip() or not message.files else unpacking.NO_WORDS
    check_length(text)
    if (command := commands.parse(text)) and not (message.files and command.may_be_a_skill):
        if message.files and command.name != "stop":
            raise UsageError("Send a command by itself, without files.")
        return Say(text)
    if message.files:
        _require_private(session)
    files = Files(view.app, session.journal.agent)
    notes = [await asyncio.to_thread(_note_on, files.require(each)) for each in message.files]
    is_told = session.journal.public or _ON_THE_WEB in session.journal.events
    return Hear((Said(text, notes=(*[_ON_THE_WEB] * (not is_told), *notes)),))


def _note_on(file: File) -> NoteAdded:
    kind = {"image": "photo", "audio": "audio", "video": "video"}.get(file.kind, "file")
    return unpacking.note_on_file(kind, file.path, read_file(file.real, MAX_MEGABYTES) if kind == "photo" else b"")


def _require_private(session: Session) -> None:
    if session.journal.public:
        raise UsageError("A chat with a group or a guest cannot open your files.")


async def _upload(view: View) -> dict[str, Any]:
    _require_private(session := _session(view))
    data = await body_of(view.request, MAX_MEGABYTES * 1_000_000)
    path = f"{unpacking.FOLDER}/{token_hex(3)}-{file_name(view.query.get('name', ''))}"
    await unpacking.Unpacker(session, None).save(path, data)
    return {"path": path}


async def _stop(view: View) -> dict[str, Any]:
    return {"notices": list(map(view.language.told, await begin(view.gateway, _session(view), Say("/stop"))))}


ROUTES = [post("/chat/send", _send), post("/chat/upload", _upload), post("/chat/stop", _stop)]
