"""Decodes a web page, and converts it to readable markdown."""

import re

import webencodings
from bs4 import BeautifulSoup
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter
from selectolax.lexbor import LexborHTMLParser

from yabby.net import NetError
from yabby.net.client import Response, resolved
from yabby.net.hidden_content import drop_hidden

MAX_TAGS = 200_000

# Zero-width and direction marks, and the tag characters that can spell out a whole hidden sentence.
_INVISIBLE = re.compile("[\u200b\u2060-\u2064\ufeff\u202a-\u202e\u2066-\u2069\U000e0000-\U000e0fff\0]")


def decode(response: Response) -> str:
    """Decode a body as a browser does: by its BOM, else the header, else the page's own declaration, else as UTF-8."""
    labels = (response.media[1], EncodingDetector.find_declared_encoding(response.body, is_html=True))
    encoding = next(filter(None, (webencodings.lookup(each) for each in labels if each)), webencodings.UTF8)
    if encoding.name == "gbk":
        encoding = webencodings.lookup("gb18030")
    return str(webencodings.decode(response.body, encoding)[0])


def strip_invisible(text: str) -> str:
    return _INVISIBLE.sub("", text)


def to_markdown(html: str, url: str) -> tuple[str, set[str]]:
    """Return the page's main part followed by the rest of it, and the canonical links in them."""
    if html.count("<") > 2 * MAX_TAGS:
        raise NetError(f"The page has more than {MAX_TAGS:,} elements.")
    page = LexborHTMLParser(html)
    title = " ".join(node.text().split()) if (node := page.css_first("head > title")) else ""
    base = (node := page.css_first("base[href]")) and resolved(url, node.attributes["href"] or "")
    try:
        drop_hidden(page)
    except RecursionError:
        raise NetError("The page's style sheet is nested too deeply.") from None
    links = set()
    for anchor in page.css("a[href]"):
        href = anchor.attributes["href"] or "#"
        link = None if href.startswith("#") or not anchor.text().strip() else resolved(base or url, href)
        for name in list(anchor.attributes):
            del anchor.attrs[name]
        if link:
            links.add(link)
            anchor.attrs["href"] = link

    parts = []
    articles = page.css("article")
    if main := page.css_first("main, [role=main]") or (articles[0] if len(articles) == 1 else None):
        parts.append(_markdown(main.html))
        if main.tag == "body":
            return "\n\n".join(filter(None, [title and f"# {title}", *parts])), links
        main.decompose()
    if rest := _markdown(page.body.html if page.body else ""):
        parts.append(f"---\nElsewhere on the page:\n\n{rest}" if any(parts) else rest)
    return "\n\n".join(filter(None, [title and f"# {title}", *parts])), links


def _markdown(html: str | None) -> str:
    soup = BeautifulSoup(strip_invisible(html or ""), "html.parser")
    for each in soup("ol"):
        if len(each.contents) > 500:
            each.name = "ul"  # markdownify numbers an item by counting all those before it
    converter = MarkdownConverter(heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False)
    text = converter.convert_soup(soup)
    return re.sub(r"\n{3,}", "\n\n", text).strip()
