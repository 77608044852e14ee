"""Downloads an inbox message's attachments, and turns them and any quoted text into untrusted notes for the model.

A voice note's transcript becomes the message itself, so that speech is kept like typed text. Its note still makes the
turn untrusted, since a recording can hold any voice.
"""

import asyncio
import re
from dataclasses import dataclass

from yabby.channels import Channel, ChannelError, Downloads, NamedDownload, Rejected
from yabby.channels.adapter import MAX_DOWNLOAD_BYTES
from yabby.channels.faults import too_large
from yabby.config.source import ConfigSource
from yabby.core.cards import Card
from yabby.core.events import NoteAdded
from yabby.core.messages import NO_WORDS, OWNER, Attachment, UserInput
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import file_name, one_line, quote
from yabby.core.tool import ToolError
from yabby.core.values import Image, Label
from yabby.features.files import pictures
from yabby.gateway.inbound.voice_notes import VoiceNotes
from yabby.shared.notifier import Notifier
from yabby.shared.workspaces import Workspaces
from yabby.store.inbox import InboxRow
from yabby.store.journal import Journal
from yabby.store.store import Store
from yabby.workspace.disk import replace_file

FOLDER = "inbox"
MAX_ATTEMPTS = 3

_TRANSCRIBED = "The message is its transcript, in which a word may be misheard."
_NOT_TRANSCRIBED = "It could not be transcribed. The sender has been told."


def clean_name(name: str) -> str:
    """Strip brackets and quotes from a name. People choose their own, and one must not close the note around it."""
    return one_line(re.sub(r"[\[\]“”\x00-\x1f]", " ", name), 60)


def untrusted(text: str, images: tuple[Image, ...] = ()) -> NoteAdded:
    return NoteAdded(text=text, images=images, label=Label.UNTRUSTED)


def note_on_file(kind: str, path: str | None, data: bytes) -> NoteAdded:
    return untrusted(f"{_came_with(kind)}{f', saved as {path}' if path else ''}.", _picture(data))


def note_on_voice(note: NoteAdded, transcript: str) -> NoteAdded:
    return untrusted(f"{note.text} {_TRANSCRIBED if transcript else _NOT_TRANSCRIBED}")


def _with_words(note: NoteAdded, voice: Attachment, transcript: str) -> tuple[NoteAdded, str]:
    """Return the note on a voice note, and the words that become the message. A quoted one's stay in the note."""
    if transcript and not voice.is_senders:
        return untrusted(f"{note.text} It is what the message replies to, and says:\n{quote(transcript)}\n"), ""
    return note_on_voice(note, transcript), transcript


def _transcript_alone(voice: Attachment) -> tuple[NoteAdded, str]:
    """Use the chat app's transcript of a voice note whose recording is not saved."""
    return _with_words(note_on_file(voice.kind, None, b""), voice, voice.transcript)


def _came_with(kind: str) -> str:
    return "The next message came with a " + {"voice": "voice note", "audio": "recording"}.get(kind, kind)


@dataclass
class AttachmentLoader:
    _config: ConfigSource
    _store: Store
    _clock: Clock
    _workspaces: Workspaces
    _notifier: Notifier
    _voice_notes: VoiceNotes

    async def load(self, journal: Journal, channel: Channel | None, row: InboxRow) -> UserInput:
        message = row.message
        notes = [untrusted(f"The next message replies to this:\n{quote(message.quoted)}\n")] if message.quoted else []
        if message.items:
            notes.append(untrusted(f"The next message came with this:\n{quote(message.items)}\n"))
        if message.attachments:
            self._store.inbox.count_attempt(row.id)
        fetched = [await self._fetch(journal, channel, row, at, each) for at, each in enumerate(message.attachments)]
        notes, spoken = [*notes, *(note for note, _ in fetched)], [words for _, words in fetched]
        text = "\n".join(filter(None, [message.text, *spoken])) or NO_WORDS
        return UserInput(text, message.label, message.sender, tuple(notes), unattended=message.unattended)

    async def _fetch(
        self, journal: Journal, channel: Channel | None, row: InboxRow, at: int, attachment: Attachment
    ) -> tuple[NoteAdded, str]:
        """Return a note on the attachment, and a voice note's transcript.

        In a public session nothing is saved, and only pictures and voice notes are opened.
        """
        name, is_public = file_name(attachment.name), journal.public
        is_spoken = attachment.kind == "voice" and self._config.current.settings.speech.voice_notes
        if attachment.transcript and (is_public or not attachment.handle):
            return _transcript_alone(attachment)
        try:
            if row.attempts >= MAX_ATTEMPTS:  # the attachment may be what crashes yabby
                raise Rejected(Notice("It was tried {limit} times. Please send it again.", limit=MAX_ATTEMPTS))
            if is_public and attachment.kind != "photo" and not is_spoken:
                raise Rejected(Notice("Only pictures are opened in this chat."))
            got = await _download(channel, attachment, self._clock)
            name, data = (file_name(got.name), got.data) if isinstance(got, NamedDownload) else (name, got)
            path = None if is_public else received_path(f"{row.id}.{at}" if at else str(row.id), name)
            if path:
                await self.save(journal, path, data)
            note = await asyncio.to_thread(note_on_file, attachment.kind, path, data)
            if not (is_spoken or attachment.transcript):
                return note, ""
            words = attachment.transcript or await self._voice_notes.transcribe(journal.agent, row.message, name, data)
            return _with_words(note, attachment, words)
        except (ChannelError, OSError) as error:
            if attachment.transcript:
                return _transcript_alone(attachment)
            cause = Notice("{why}.", why=error.strerror) if isinstance(error, OSError) else Notice.of(error)
            notice = Notice("{name} could not be fetched. {why}", name=name, why=cause)
            self._notifier.send(notice, journal.agent, row.message.chat or OWNER)
            told = f"{_came_with(attachment.kind)}, which could not be fetched. The sender has been told."
            return untrusted(told), ""

    async def save(self, journal: Journal, path: str, data: bytes) -> None:
        tracker = self._workspaces.tracker(journal.agent, journal.key)

        def save() -> list[Card]:
            replace_file(tracker.workspace.root / path, data)
            return tracker.catch_up(received=path)

        for card in await tracker.run(save):
            self._notifier.send(card.notice, journal.agent, hold=card.id)


def received_path(prefix: str, name: str) -> str:
    """Return where a received file is saved. The prefix keeps it from replacing another, and the web app hides it."""
    return f"{FOLDER}/{prefix}--{name}"


async def _download(channel: Channel | None, attachment: Attachment, clock: Clock) -> bytes | NamedDownload:
    if not isinstance(channel, Downloads):
        raise Rejected(Notice("This channel cannot download it."))
    if (attachment.size or 0) > (max_bytes := getattr(channel, "max_download_bytes", MAX_DOWNLOAD_BYTES)):
        raise too_large(max_bytes)
    for pause in (1, 3, 10):
        try:
            return await channel.download(attachment)
        except Rejected:
            raise
        except ChannelError:
            await clock.sleep(pause)
    return await channel.download(attachment)


def _picture(data: bytes) -> tuple[Image, ...]:
    try:
        return (pictures.image(data)[0],) if pictures.is_image(data[:1024]) else ()
    except ToolError:
        return ()
