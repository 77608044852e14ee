"""The routes for what the owner sends from a chat page: messages, commands, files, voice notes and stop."""

import asyncio
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Annotated, Any

from pydantic import Field

from yabby.channels.common import file_kind
from yabby.core.errors import UsageError
from yabby.core.events import NoteAdded
from yabby.core.messages import IN_THE_WEB_APP, NO_WORDS, InboxMessage, UserInput
from yabby.core.notices import Notice
from yabby.core.text import file_name
from yabby.core.values import Label
from yabby.gateway.inbound import attachments
from yabby.gateway.inbound.attachments import AttachmentLoader
from yabby.gateway.inbound.voice_notes import VoiceNotes
from yabby.sessions.chat_commands import ChatCommands
from yabby.sessions.input_validation import check_message
from yabby.sessions.requests import ReceiveMessages, Say, SessionRequest
from yabby.sessions.session import Session
from yabby.ui.web.feed import StreamingReply
from yabby.ui.web.files import HEIF_ENDINGS, WorkspaceFile
from yabby.ui.web.http import body_of
from yabby.ui.web.page_requests import start_request
from yabby.ui.web.view import View, post
from yabby.workspace.disk import read_file

MAX_FILES = 20
MAX_MEGABYTES = 100

_SOURCE = "web"
_ON_THE_WEB = NoteAdded(text=IN_THE_WEB_APP, label=Label.OWNER)
_in_flight: dict[str, asyncio.Task[list[Notice]]] = {}


@dataclass
class _Message:
    id: Annotated[str, Field(min_length=8, max_length=100)]
    """An id that the page makes up, and uses again if it does not know whether the message arrived."""
    text: str = ""
    files: Annotated[list[str], Field(max_length=MAX_FILES)] = field(default_factory=list)
    only_if_stop: bool = False
    """Whether earlier messages are still on their way. A stop must not wait for them, and anything else must."""


async def _send(view: View) -> dict[str, Any]:
    message, session = await view.body(_Message), view.open_session(view.session)
    if message.only_if_stop:
        typed = view.services[ChatCommands].parse(message.text)
        return {"is_stop": True, **await _stop(view, message.text)} if typed and typed.is_stop else {"is_stop": False}
    if view.store.inbox.session_of(_SOURCE, message.id):
        return {"notices": []}
    if message.id not in _in_flight:
        _in_flight[message.id] = task = asyncio.create_task(_deliver(view, session, message))
        task.add_done_callback(lambda _: _in_flight.pop(message.id))
    return {"notices": list(map(view.translate, await asyncio.shield(_in_flight[message.id])))}


async def _deliver(view: View, session: Session, message: _Message) -> list[Notice]:
    notices: list[Notice] = []
    request = await _request(view, session, message, notices)
    notices += await start_request(session, request)
    typed = request.command(view.services[ChatCommands])
    if not (typed and typed.is_stop):  # a stop must work on a full disk, and may be repeated
        view.store.inbox.add(_SOURCE, message.id, "", *view.session, None)
    return notices


async def _request(view: View, session: Session, message: _Message, notices: list[Notice]) -> SessionRequest[None]:
    """Build the message's request. What the owner must be told about its files is added to `notices`."""
    text = message.text if message.text.strip() or not message.files else NO_WORDS
    check_message(text)
    if (command := view.services[ChatCommands].parse(text)) and not (message.files and command.may_be_a_skill):
        if message.files and command.name != "stop":
            raise UsageError(Notice("Send a command by itself, without files."))
        return Say(text)
    if message.files:
        _require_private(session)
    files = view.files(session.journal.agent)
    loaded = [await _load(view, session, files.require(each), notices) for each in message.files]
    notes = [note for note, _ in loaded]
    if spoken := [words for _, words in loaded if words]:
        text = "\n".join(filter(str.strip, [message.text, *spoken]))
        if (command := view.services[ChatCommands].parse(text)) and command.is_stop and not command.argument:
            return Say("/stop")
    if not session.journal.public and _ON_THE_WEB not in session.journal.events:
        notes.insert(0, _ON_THE_WEB)
    return ReceiveMessages((UserInput(text, notes=tuple(notes)),))


async def _load(view: View, session: Session, file: WorkspaceFile, notices: list[Notice]) -> tuple[NoteAdded, str]:
    """Return a note on the file and, if it is a voice note, its transcript."""
    if not (file.is_a_voice_note and view.config.settings.speech.voice_notes):
        return await asyncio.to_thread(_note_on, file), ""
    data = await asyncio.to_thread(read_file, file.real, MAX_MEGABYTES)
    sender = InboxMessage(text="", label=Label.OWNER)
    reply, told = session.services[StreamingReply], list[Notice]()

    def tell(notice: Notice) -> None:
        told.append(notice)
        reply.progress(notice, 0, 1)  # the chat shows it at once, and for as long as the transcription takes

    try:
        words = await view.services[VoiceNotes].transcribe(file.agent, sender, file.name, data, tell)
    finally:
        reply.progress("", 1, 1)
    if not words:
        notices.append(told[-1])  # the last one says why
    return attachments.note_on_voice(attachments.note_on_file("voice", file.path, b""), words), words


def _note_on(file: WorkspaceFile) -> NoteAdded:
    kind = "photo" if file.real.suffix.lower() in HEIF_ENDINGS else file_kind(file.kind)
    return attachments.note_on_file(kind, file.path, read_file(file.real, MAX_MEGABYTES) if kind == "photo" else b"")


def _require_private(session: Session) -> None:
    if session.journal.public:
        raise UsageError(Notice("A chat with a group or a guest cannot open your files."))


async def _upload(view: View) -> dict[str, Any]:
    _require_private(session := view.open_session(view.session))
    data = await body_of(view.request, MAX_MEGABYTES * 1_000_000)
    path = attachments.received_path(token_hex(3), file_name(view.query.get("name", "")))
    await view.services[AttachmentLoader].save(session.journal, path, data)
    return {"path": path}


async def _stop(view: View, text: str = "/stop") -> dict[str, Any]:
    notices = await start_request(view.open_session(view.session), Say(text))
    return {"notices": list(map(view.translate, notices))}


async def _retry(view: View) -> str:
    return Notice.lines(await start_request(view.open_session(view.session), Say("/retry")))


ROUTES = [
    post("/chat/send", _send),
    post("/chat/upload", _upload),
    post("/chat/stop", _stop),
    post("/chat/retry", _retry),
]
