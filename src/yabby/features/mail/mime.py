"""A mail as it comes from anyone: its headers, its texts and its attachments.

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

LONGEST_HEADER = 2_000
SHOWN = ("From", "Reply-To", "To", "Cc", "Date", "Subject")

_CHINESE = re.compile(r"(?i)(?<==\?)(?:gb2312|gbk)(?=\?)|\A(?:gb2312|gbk)\Z")
"""What is labelled so often has characters of their successor."""


class _AsWritten(policy.Compat32):
    def header_fetch_parse(self, name: str, value: str) -> str:
        return value[:LONGEST_HEADER]


@dataclass(frozen=True)
class MimePart:
    content_type: str
    data: bytes
    name: str = ""
    """Only an attachment has one."""


class MailMessage:
    def __init__(self, source: bytes | Message) -> None:
        try:
            self._message = message_from_bytes(source, policy=_AsWritten()) if isinstance(source, bytes) else source
        except (RecursionError, ValueError, TypeError):
            raise NetError("The message is damaged, or nested too deeply.") from None

    def __getitem__(self, name: str) -> str:
        return self._decoded(self._message.get(name, ""))

    def _decoded(self, header: str) -> str:
        """Bytes that stand in it unencoded are taken to be in the message's own charset."""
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
        """In the order in which they are read. A forwarded message is opened."""
        return list(self._parts(self._message))

    def _parts(self, part: Message) -> Iterator[MimePart]:
        kind = part.get_content_type()
        inner = [x for x in part.get_payload() if isinstance(x, Message)] if part.is_multipart() else []
        if kind == "message/rfc822" and inner:
            yield MimePart("text/plain", f"[A forwarded message]\n{(letter := MailMessage(inner[0])).heading}".encode())
            yield from letter.parts()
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
            is_text = (
                kind.startswith(("text/", "multipart/", "message/")) and part.get_content_disposition() != "attachment"
            )
            name = name or ("" if is_text else f"attachment{mimetypes.guess_extension(kind) or ''}")
            charset = f"; charset={label}" if (label := part.get_content_charset()) else ""
            yield MimePart(
                ("text/html" if kind == "text/html" else "text/plain") + charset,
                data if isinstance(data, bytes) else b"",
                name,
            )
