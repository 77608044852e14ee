"""Builds the messages that neonize sends, since it would turn parts of a plain string into mentions."""

import re
from mimetypes import guess_type
from pathlib import Path

from neonize import NewClient
from neonize.proto.waE2E.WAWebProtobufsE2E_pb2 import Message
from neonize.utils.enum import MediaType

from yabby.channels import ChannelError, Rejected
from yabby.channels.audio import is_opus, seconds_of
from yabby.channels.pictures import thumbnail
from yabby.channels.whatsapp.process import FAULTS

MAX_MEDIA_BYTES = 16_000_000

_NOT_SENT = re.compile(r"not connected|not logged in|doesn't contain a device|failed to get (device|group|user)")
_REFUSED = re.compile(
    r"not participating|does not exist|no LID found|unknown server|returned error 4(?!29|08)|status code 4(?!29|08|01)"
)
_SLOW_DOWN = re.compile(r"rate-overlimit|(error|code) 429")


def with_file(client: NewClient, path: Path, name: str, kind: str, caption: str) -> Message:
    """Upload a file and return its message. A file that WhatsApp would not show or play goes as a document."""
    data, mime = path.read_bytes(), guess_type(name)[0] or "application/octet-stream"
    kind = kind if len(data) <= MAX_MEDIA_BYTES else "file"
    fields: dict[str, object]
    if kind == "photo" and (small := thumbnail(path, 100)):
        field, media = "imageMessage", MediaType.MediaImage
        fields = {"JPEGThumbnail": small.jpeg, "width": small.width, "height": small.height, "caption": caption}
    elif kind == "voice" and is_opus(path):
        field, media, mime = "audioMessage", MediaType.MediaAudio, "audio/ogg; codecs=opus"
        fields = {"PTT": True, "seconds": round(seconds_of(path) or 0)}
    elif kind == "audio":
        field, media, fields = "audioMessage", MediaType.MediaAudio, {"seconds": round(seconds_of(path) or 0)}
    elif kind == "video":
        field, media, fields = "videoMessage", MediaType.MediaVideo, {"caption": caption}
    else:
        field, media = "documentMessage", MediaType.MediaDocument
        fields = {"fileName": name, "title": name, "caption": caption}
    upload = client.upload(data, media)
    place = {"URL": upload.url, "directPath": upload.DirectPath, "mediaKey": upload.MediaKey, "mimetype": mime}
    sums = {"fileEncSHA256": upload.FileEncSHA256, "fileSHA256": upload.FileSHA256, "fileLength": upload.FileLength}
    return Message(**{field: place | sums | fields})


def channel_error(error: Exception, may_be_sent: bool) -> ChannelError:
    """Translate one of whatsmeow's errors, which reach Python only as text."""
    detail = str(error)[:300]
    if _SLOW_DOWN.search(detail):
        return FAULTS.wait(30)
    if _REFUSED.search(detail):
        return Rejected(FAULTS.refusal(detail))
    if _NOT_SENT.search(detail) or not may_be_sent:
        return FAULTS.unreachable(detail)
    return FAULTS.no_clear_answer(detail)
