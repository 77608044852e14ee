"""What `web_fetch` and `http` share: a response as pages of text, and which of its links count as found."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from urllib.parse import unquote_plus, urlsplit

from yabby.core.links import canonical, links_in, site_of
from yabby.core.secrets import Secrets
from yabby.core.tool import Output, ToolError
from yabby.core.values import Image, Label
from yabby.net import NetError
from yabby.net.client import Response
from yabby.tools import documents

MAX_PDF_PAGES = 500
_TEXT = re.compile(r"text/.*|application/(?:.*[+-])?(?:json|xml|yaml|toml|javascript|ndjson|sh)|")


@dataclass(frozen=True)
class Page:
    text: str
    links: frozenset[str] = frozenset()
    image: Image | None = None

    def part(self, offset: int, budget: int, written: str | None) -> Output:
        """`written` is the request, if a model that has read untrusted text made it up."""
        if offset and offset >= len(self.text):
            raise ToolError(f"The text has only {len(self.text):,} characters. Use a smaller offset.", Label.OWNER)
        shown = self.text[offset : offset + budget].encode()[:budget].decode(errors="ignore")
        if more := offset + len(shown) < len(self.text):
            shown = shown[: shown.rfind("\n", len(shown) // 2) + 1] or shown
        links = links_in(shown) | {each for each in self.links if each in shown}
        found = sorted(each for each in links if not (written and _echoes(each, written)))
        end = offset + len(shown)
        shown += f"\n[Characters {offset:,}-{end:,} of {len(self.text):,}. For more, use offset={end}.]" * more
        return Output(shown, images=(self.image,) if self.image else (), links=tuple(found))


def _echoes(link: str, written: str) -> bool:
    """Whether `link` may be the model's own words handed back, as a search page or a redirector does."""
    url, _, body = written.partition(" ")
    request, plain = urlsplit(url), _decoded(link)
    said = _decoded(f"{request.path}?{request.query} {body}")
    if site_of(link) != request.netloc and (urlsplit(link).hostname or "") in said:
        return True
    values = [each.partition("=")[2] or each for each in request.query.split("&")]
    return any(len(each) > 3 and _decoded(each) in plain for each in [request.path, *values, *re.findall(r"\w+", body)])


def _decoded(text: str) -> str:
    return unquote_plus(unquote_plus(text)).casefold()


def web_address(url: str) -> str:
    if not (found := canonical(url if "://" in url else f"https://{url.strip()}")):
        raise ValueError("must be an http or https address of up to 8,000 characters, with no user name in it")
    return found


@contextmanager
def net_errors() -> Iterator[None]:
    try:
        yield
    except NetError as error:
        raise ToolError(f"{error} Try another source.") from None


async def page_of(response: Response, secrets: Secrets, heading: str = "") -> Page:
    """Masked as a whole, so that no choice of offset can split a secret."""
    page = await asyncio.to_thread(_read, response)
    return Page(
        secrets.mask(heading + (page.text or "[It has no text. It may need a browser.]")), page.links, page.image
    )


def _read(response: Response) -> Page:
    from yabby.net import markup

    media, start = response.media[0], response.body[:1024]
    if documents.is_pdf(start):
        pages = list(islice(documents.pdf_pages(response.body, 1), MAX_PDF_PAGES))
        return Page("".join(pages) + f"[At most {MAX_PDF_PAGES} pages are read.]" * (len(pages) == MAX_PDF_PAGES))
    if documents.is_image(start):
        image, about = documents.image(response.body)
        return Page(about, image=image)
    if media in ("text/html", "application/xhtml+xml") or (not media and start.lstrip().startswith(b"<")):
        text, links = markup.to_markdown(markup.decode(response), response.url)
        return Page(markup.visible(text), frozenset(links))
    if _TEXT.fullmatch(media):
        return Page(markup.visible(markup.decode(response)))
    return Page(f"[{len(response.body):,} bytes of {media}, which is not text. To download it, use exec with network.]")
