"""Returns an HTTP response's text to the model in parts, and decides which of its links may be fetched unasked."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from yabby.core.links import canonical, links_in
from yabby.core.secrets import Secrets
from yabby.core.text import fix_surrogates
from yabby.core.tool import Conversation, Output, ToolError
from yabby.core.values import Image, Label
from yabby.features.web import page_reader
from yabby.net import NetError
from yabby.net.client import Response


@dataclass(frozen=True)
class Page:
    text: str
    links: frozenset[str] = frozenset()
    image: Image | None = None

    def part(self, offset: int, budget: int, finds_links: bool) -> Output:
        if offset and offset >= len(self.text):
            raise ToolError(f"The text has only {len(self.text):,} characters. Use a smaller offset.", Label.OWNER)
        shown = self.text[offset : offset + budget].encode()[:budget].decode(errors="ignore")
        if more := offset + len(shown) < len(self.text):
            shown = shown[: shown.rfind("\n", len(shown) // 2) + 1] or shown
        found = sorted(links_in(shown) | {each for each in self.links if each in shown}) if finds_links else []
        end = offset + len(shown)
        if more:
            shown += f"\n[Characters {offset:,}-{end:,} of {len(self.text):,}. For more, use offset={end}.]"
        return Output(shown, images=(self.image,) if self.image else (), links=tuple(found))


def is_made_up(url: str, conversation: Conversation) -> bool:
    """Whether a model that has read untrusted text wrote `url`, and the owner has not seen it."""
    return conversation.label is Label.UNTRUSTED and url not in conversation.links and not conversation.approved


def may_echo(url: str) -> bool:
    """Whether a site could hand part of `url` back as a link, as search pages and redirectors do.

    Sites decode and tidy what they echo, so no comparison of the two would be safe. A path of plain words is.
    """
    parts = urlsplit(url)
    return bool(parts.query) or not re.fullmatch(r"[\w/()-]*(?:\.html?)?", unquote(parts.path))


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
    """Read a response as a page. It is masked as a whole, so that no choice of offset can split a secret."""
    text, links, image = await page_reader.read(response)
    text = fix_surrogates(heading + (text or "[It has no text. It may need a browser.]"))
    return Page(secrets.mask(text), links, image)
