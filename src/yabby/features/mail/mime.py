"""Parses a mail from anyone into its headers, its texts and its attachments.

It uses the library's older parser. The newer one raises on many malformed headers, and takes seconds over a long one.
"""

import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import Message

from yabby.core.text import fix_surrogates
from yabby.net import NetError
from yabby.net.client import Response

LONGEST_HEADER = 2_000
SHOWN = ("From", "Reply-To", "To", "Cc", "Date", "Subject")

_CHINESE = re.compile(r"(?i)(?<==\?)(?:gb2312|gbk)(?=\?)|\A(?:gb2312|gbk)\Z")
"""Charset labels that are read as gb18030, since mail with them often has characters of that successor."""


class _AsWritten(policy.Compat32):
    def header_fetch_parse(self, name: str, value: str) -> str:
        return value[:LONGEST_HEADER]


@dataclass(frozen=True)
class MimePart:
    content_type: str
    data: bytes
    name: str = ""
    """The file name. Only an attachment has one."""

    def as_response(self) -> Response:
        """Return the part in the form that the readers of web pages take."""
        return Response("https://mail.invalid/", 200, self.content_type, self.data)


class MailMessage:
    def __init__(self, source: bytes | Message) -> None:
        try:
            self._message = message_from_bytes(source, policy=_AsWritten()) if isinstance(source, bytes) else source
        except (RecursionError, ValueError, TypeError):
            raise NetError("The message is damaged, or nested too deeply.") from None

    def __getitem__(self, name: str) -> str:
        return self._decoded(self._message.get(name, ""))

    def _decoded(self, header: str) -> str:
        """Decode a header. Raw bytes in it are taken to be in the message's own charset."""
        data = header.encode(errors="surrogateescape")
        try:
            header = data.decode(_CHINESE.sub("gb18030", self._message.get_content_charset("utf-8")))
        except (LookupError, ValueError):
            header = data.decode(errors="replace")
        unfolded = " ".join(_CHINESE.sub("gb18030", header).split())
        return " ".join(fix_surrogates(str(policy.default.header_factory("text", unfolded))).split())

    @property
    def heading(self) -> str:
        return "\n".join(f"{name}: {value}" for name in SHOWN if (value := self[name]))

    def parts(self) -> list[MimePart]:
        """Return the parts in reading order. A forwarded message is opened."""
        return list(self._parts(self._message))

    def _parts(self, part: Message) -> Iterator[MimePart]:
        kind = part.get_content_type()
        inner = [x for x in part.get_payload() if isinstance(x, Message)] if part.is_multipart() else []
        if kind == "message/rfc822" and inner:
            forwarded = MailMessage(inner[0])
            yield MimePart("text/plain", f"[A forwarded message]\n{forwarded.heading}".encode())
            yield from forwarded.parts()
        elif kind == "multipart/alternative" and inner:
            every = [list(self._parts(each)) for each in inner]
            kinds = [{x.get_content_type() for x in each.walk()} for each in inner]
            bodies = [x for x, kind in zip(every, kinds, strict=True) if kind & {"text/plain", "text/html"}]
            # The last is the richest. The plain text is often empty, or a mere pointer to the HTML.
            yield from next((x for x in reversed(bodies) if any(each.data.strip() for each in x)), [])
            yield from (x for each in every if each not in bodies for x in each)
        elif inner:
            yield from (x for each in inner for x in self._parts(each))
        else:
            data, name = part.get_payload(decode=True), self._decoded(part.get_filename() or "")
            is_attached = part.get_content_disposition() == "attachment"
            is_text = kind.startswith(("text/", "multipart/", "message/")) and not is_attached
            name = name or ("" if is_text else f"attachment{mimetypes.guess_extension(kind) or ''}")
            charset = f"; charset={label}" if (label := part.get_content_charset()) else ""
            media_type = "text/html" if kind == "text/html" else "text/plain"
            yield MimePart(media_type + charset, data if isinstance(data, bytes) else b"", name)
