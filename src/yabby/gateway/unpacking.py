"""Makes a stored arrival ready for the journal: what it quotes, and its attachments, become untrusted notes."""

import asyncio
import re
from pathlib import Path

from yabby.channels import Channel, ChannelError, Downloads, Rejected
from yabby.core.events import NoteAdded
from yabby.core.messages import Attachment, Said
from yabby.core.protocols import Clock
from yabby.core.text import one_line, quote
from yabby.core.tool import ToolError
from yabby.core.values import Image, Label
from yabby.store.inbox import Waiting
from yabby.tools import documents
from yabby.workspace.disk import replace_file

FOLDER = "inbox"
MAX_ATTEMPTS = 3


def clean_name(name: str) -> str:
    """People choose their own names, so one must not be able to close the note that it stands in."""
    return one_line(re.sub(r"[\[\]“”\x00-\x1f]", " ", name), 60)


def untrusted(text: str, images: tuple[Image, ...] = ()) -> NoteAdded:
    return NoteAdded(text=text, images=images, label=Label.UNTRUSTED)


async def unpack(row: Waiting, channel: Channel | None, workspace: Path | None, clock: Clock) -> tuple[Said, list[str]]:
    """Without a `workspace` nothing is saved, and only pictures are looked at. Returns notices for the sender too."""
    arrival, notices = row.arrival, []
    notes = [untrusted(f"The next message replies to this:\n{quote(arrival.quoted)}\n")] if arrival.quoted else []
    for at, each in enumerate(arrival.attachments):
        name = _file_name(each.name)
        what = f"The next message came with a {'voice note' if each.kind == 'voice' else each.kind}"
        try:
            if row.attempts >= MAX_ATTEMPTS:
                raise Rejected(f"yabby went down {MAX_ATTEMPTS} times while it did so.")
            if not workspace and each.kind != "photo":
                raise Rejected("Only pictures are opened in this chat.")
            data = await _download(channel, each, clock)
            if workspace:
                path = f"{FOLDER}/{row.id}{f'.{at}' if at else ''}-{name}"
                await asyncio.to_thread(replace_file, workspace / path, data)
                what += f", saved as {path}"
            notes.append(untrusted(f"{what}.", await asyncio.to_thread(_picture, data)))
        except (ChannelError, OSError) as error:
            cause = f"{error.strerror}." if isinstance(error, OSError) else str(error)
            notices.append(f"{name} could not be fetched. {cause}")
            notes.append(untrusted(f"{what}, which could not be fetched. The sender has been told."))
    return Said(arrival.text or "(no words)", arrival.label, arrival.sender, tuple(notes)), notices


async def _download(channel: Channel | None, attachment: Attachment, clock: Clock) -> bytes:
    if not isinstance(channel, Downloads):
        raise Rejected("This channel cannot download it.")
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
        return (documents.image(data)[0],) if documents.is_image(data[:1024]) else ()
    except ToolError:
        return ()


def _file_name(given: str) -> str:
    """The end is kept, for the sake of the extension."""
    name = re.sub(r"[^\w.()+,@= -]", "_", given).strip()
    return name.encode()[-150:].decode(errors="ignore") or "file"
