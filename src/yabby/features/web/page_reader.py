"""Turns a response into text. A page can be built to take hours, so any sizeable one gets a process and a deadline."""

import asyncio
import json
import pickle
import re
import signal
import sys
from subprocess import DEVNULL

from yabby import processes
from yabby.core.tool import ToolError
from yabby.core.values import Image
from yabby.features.files import pictures
from yabby.features.files.documents import reader
from yabby.net import NetError
from yabby.net.client import Response

MAX_DOCUMENT_BYTES = 2_000_000
MAX_SECONDS = 45
_SMALL_BYTES = 8_000
_TEXT = re.compile(r"text/.*|application/(?:.*[+-])?(?:json|xml|yaml|toml|javascript|ndjson|sh)|")

PageContent = tuple[str, frozenset[str], Image | None]
"""The text, the links if it is an HTML page, and the picture if it is one."""


async def read(response: Response) -> PageContent:
    start = response.body[:1024]
    if reader.is_document(start):
        return await _document(response.body)
    if len(response.body) <= _SMALL_BYTES and not pictures.is_image(start):
        return _read(response)
    try:
        async with asyncio.timeout(MAX_SECONDS):
            done = await processes.run(processes.python_module(__name__), pickle.dumps(response), stderr=DEVNULL)
    except TimeoutError:
        raise NetError(f"The page could not be read within {MAX_SECONDS} s.") from None
    match json.loads(done.stdout or b"null"):
        case [text, links, image]:
            return text, frozenset(links), image and Image.model_validate(image)
        case problem:
            raise ToolError(problem or "The page could not be read. Try another source.")


async def _document(data: bytes) -> PageContent:
    from yabby.net.html_to_markdown import strip_invisible

    excerpt = await reader.read(data, max_bytes=MAX_DOCUMENT_BYTES, max_scans=1, skips_scans=True)
    text = strip_invisible("".join(excerpt.parts))
    if excerpt.has_more:
        text += (
            f"[These are the first {len(excerpt.parts):,} {excerpt.unit}. For more, download the file and use read.]"
        )
    elif excerpt.unit == "entries":
        text += "[These are the entries of an archive. To download it, use exec with network.]"
    return text, frozenset(), next(iter(excerpt.scans.values()), None)


def main() -> None:
    signal.alarm(2 * MAX_SECONDS)  # in case yabby is killed meanwhile
    try:
        text, links, image = _read(pickle.load(sys.stdin.buffer))
        json.dump([text, sorted(links), image and image.model_dump()], sys.stdout)
    except (ToolError, NetError) as error:
        json.dump(str(error), sys.stdout)


def _read(response: Response) -> PageContent:
    from yabby.net import html_to_markdown

    media, start = response.media[0], response.body[:1024]
    if pictures.is_image(start):
        image, about = pictures.image(response.body)
        return about, frozenset(), image
    if media in ("text/html", "application/xhtml+xml") or (not media and start.lstrip().startswith(b"<")):
        text, links = html_to_markdown.to_markdown(html_to_markdown.decode(response), response.url)
        return html_to_markdown.strip_invisible(text), frozenset(links), None
    if _TEXT.fullmatch(media):
        return html_to_markdown.strip_invisible(html_to_markdown.decode(response)), frozenset(), None
    about = f"[{len(response.body):,} bytes of {media}, which is not text. To download it, use exec with network.]"
    return about, frozenset(), None


if __name__ == "__main__":
    main()
