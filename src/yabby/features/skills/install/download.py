"""Downloads what the owner has asked for. Unlike the agent's own requests, this honours their proxy settings."""

import time
from collections.abc import Mapping
from urllib.parse import urlsplit

from yabby import __version__
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.features.skills.install.bundle import MAX_ARCHIVE_MEGABYTES
from yabby.net.http_clients import download_client

MAX_SECONDS = 600
LONGEST_PAUSE, MAX_TRIES = 20, 3


def download(url: str, query: Mapping[str, str] | None = None, megabytes: int = MAX_ARCHIVE_MEGABYTES) -> bytes:
    import httpx2

    parts, deadline = urlsplit(url), time.monotonic() + MAX_SECONDS
    site = parts.netloc.rpartition("@")[2]
    headers = {"User-Agent": f"yabby/{__version__}", "Accept-Encoding": "identity"}
    try:
        with download_client(headers=headers, timeout=30) as http:
            for _ in range(MAX_TRIES):
                with http.stream("GET", url, params=query) as reply:
                    data = bytearray()
                    for chunk in reply.iter_bytes():
                        data += chunk
                        if len(data) > megabytes * 1_000_000 or time.monotonic() > deadline:
                            raise YabbyError(
                                Notice(
                                    "A download may have {megabytes} MB, and take {limit} s.",
                                    megabytes=megabytes,
                                    limit=MAX_SECONDS,
                                )
                            )
                pause = reply.headers.get("retry-after", "") if reply.status_code == 429 else ""
                if not (pause.isascii() and pause.isdecimal() and int(pause) <= LONGEST_PAUSE):
                    break
                time.sleep(int(pause))
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise YabbyError(
            Notice("{site} cannot be reached: {why}", site=site, why=Notice.of(error) or type(error).__name__)
        ) from None
    if reply.is_success:
        return bytes(data)
    body = "" if data.lstrip().startswith(b"<") else one_line(data[:1000].decode(errors="replace"), 300)
    advice = Notice("Try again in {pause} s.", pause=pause) if pause else ""
    kind = UsageError if reply.status_code in (404, 409, 410) else YabbyError
    raise kind(
        Notice.sentences(
            Notice(
                "{site} answered {status} {reason}.",
                site=site,
                status=reply.status_code,
                reason=reply.reason_phrase,
            ),
            body,
            advice,
        )
    )
