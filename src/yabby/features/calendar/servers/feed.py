"""Downloads an ICS feed."""

import asyncio
import re

from yabby.core.notices import Notice
from yabby.core.text import fix_surrogates
from yabby.core.text_file import decode_any
from yabby.features.calendar.model import CalendarError
from yabby.features.calendar.servers.connection import CalendarConnection


async def download_feed(connection: CalendarConnection) -> str:
    answer = await connection.request("GET", connection.account.url)
    if answer.status != 200:
        raise connection.failure(answer)
    text = await asyncio.to_thread(_decoded, answer.body)
    if not text[:20].upper().startswith("BEGIN:VCALENDAR"):
        template = "{host} sent no calendar. Give an ICS feed's address, or a CalDAV address with a username."
        raise CalendarError(Notice(template, host=connection.account.host))
    if (end := max(text.rfind("END:VCALENDAR"), text.rfind("end:vcalendar"))) < 0:
        raise CalendarError(Notice("{host} sent only part of the calendar.", host=connection.account.host))
    return text[: end + len("END:VCALENDAR")]


def _decoded(data: bytes) -> str:
    # Long lines are joined first, since many programs fold them in the middle of a character.
    return fix_surrogates(decode_any(re.sub(rb"\r?\n[ \t]", b"", data)).plain).strip()
