"""Turns a response into text. A page can be built to take hours, so any sizeable one gets a process and a deadline."""

import asyncio
import json
import pickle
import re
import signal
import sys
from itertools import islice
from subprocess import DEVNULL

from yabby import processes
from yabby.core.tool import ToolError
from yabby.core.values import Image
from yabby.features.files import documents
from yabby.net import NetError
from yabby.net.client import Response

MAX_PDF_PAGES = 500
MAX_SECONDS = 45
_SMALL_BYTES = 8_000
_TEXT = re.compile(r"text/.*|application/(?:.*[+-])?(?:json|xml|yaml|toml|javascript|ndjson|sh)|")

PageContent = tuple[str, frozenset[str], Image | None]
"""The text, the links if it is an HTML page, and the picture if it is one."""


async def read(response: Response) -> PageContent:
    start = response.body[:1024]
    if len(response.body) <= _SMALL_BYTES and not (documents.is_pdf(start) or documents.is_image(start)):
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
    if documents.is_pdf(start):
        pages = list(islice(documents.pdf_pages(response.body, 1), MAX_PDF_PAGES))
        cut = f"[At most {MAX_PDF_PAGES} pages are read.]" if len(pages) == MAX_PDF_PAGES else ""
        return html_to_markdown.strip_invisible("".join(pages)) + cut, frozenset(), None
    if documents.is_image(start):
        image, about = documents.image(response.body)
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
