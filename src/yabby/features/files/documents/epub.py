"""Reads an EPUB's chapters, in their reading order, as Markdown."""

import re
from collections.abc import Iterator

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

from yabby.features.files.documents import limits, text
from yabby.features.files.documents.package import Package, all_text, attribute, descendants, find, resolve

_ENCRYPTION = "META-INF/encryption.xml"


def blocks(package: Package) -> Iterator[str]:
    main = attribute(find(package.xml("META-INF/container.xml"), "rootfiles/rootfile"), "full-path")
    book = package.xml(main)
    files = {each.get("id"): resolve(main, each.get("href", "")) for each in descendants(book, "item")}
    chapters = [files[each.get("idref")] for each in descendants(book, "itemref") if each.get("idref") in files]
    # A book without copy protection may still list its fonts as encrypted.
    encrypted = descendants(package.xml(_ENCRYPTION), "CipherReference") if _ENCRYPTION in package else []
    if {resolve("", each.get("URI", "")) for each in encrypted} & set(chapters):
        raise limits.DocumentError("The book is copy-protected (DRM). Ask the owner for a copy without protection.")
    for label, name in (("Title", "title"), ("Author", "creator")):
        if words := ", ".join(filter(None, (all_text(each).strip() for each in descendants(book, name)))):
            yield f"[{label}: {words}]"
    for number, chapter in enumerate(chapters, 1):
        yield f"[Section {number} of {len(chapters)}]"
        yield _markdown(package.read(chapter))


def _markdown(html: bytes) -> str:
    page = BeautifulSoup(html, "html.parser")
    for picture in page.find_all("img"):
        picture.replace_with(text.picture(str(picture.get("alt", ""))))
    for anchor in page.find_all("a"):
        if not str(anchor.get("href", "")).startswith(("http:", "https:", "mailto:")):
            anchor.unwrap()
    converter = MarkdownConverter(
        heading_style="atx", bullets="-", escape_asterisks=False, escape_underscores=False, table_infer_header=True
    )
    return re.sub(r"\n{3,}", "\n\n", converter.convert_soup(page.body or page)).strip()
