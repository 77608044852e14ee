"""Downloads from the registry, or what the owner has typed. Unlike the agent's requests, this uses their proxy."""

import asyncio
from collections.abc import Mapping
from urllib.parse import urlsplit

from yabby import __version__
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.features.skills.install.bundle import MAX_ARCHIVE_MEGABYTES
from yabby.net.http_clients import download_client, read_limited

MAX_SECONDS = 600
LONGEST_PAUSE, MAX_TRIES = 20, 3


async def download(url: str, query: Mapping[str, str] | None = None, megabytes: int = MAX_ARCHIVE_MEGABYTES) -> bytes:
    import httpx2

    site = urlsplit(url).netloc.rpartition("@")[2]
    headers = {"User-Agent": f"yabby/{__version__}", "Accept-Encoding": "identity"}
    too_much = YabbyError(
        Notice("A download may have {megabytes} MB, and take {limit} s.", megabytes=megabytes, limit=MAX_SECONDS)
    )
    try:
        async with asyncio.timeout(MAX_SECONDS), download_client(headers=headers, timeout=30) as http:
            for _ in range(MAX_TRIES):
                async with http.stream("GET", url, params=query) as reply:
                    data = await read_limited(reply.aiter_bytes(), megabytes * 1_000_000, too_much)
                pause = reply.headers.get("retry-after", "") if reply.status_code == 429 else ""
                if not (pause.isascii() and pause.isdecimal() and int(pause) <= LONGEST_PAUSE):
                    break
                await asyncio.sleep(int(pause))
    except TimeoutError:
        raise too_much from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise YabbyError(
            Notice("{site} cannot be reached: {why}", site=site, why=Notice.of(error) or type(error).__name__)
        ) from None
    if reply.is_success:
        return data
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
