"""Reads OpenDocument texts, slides and sheets, as LibreOffice writes them."""

from collections.abc import Iterator
from itertools import chain

from yabby.features.files.documents import limits, odf_sheets, sheets, text
from yabby.features.files.documents.odf_text import OdfText
from yabby.features.files.documents.package import Element, Package, attribute, children, descendants, find

_MANIFEST = "META-INF/manifest.xml"


def blocks(package: Package, media_type: str) -> Iterator[str]:
    if _MANIFEST in package and descendants(package.xml(_MANIFEST), "encryption-data"):
        raise limits.needs_password("document")
    if "spreadsheet" in media_type:
        return sheets.blocks(odf_sheets.sheets_in(package))
    content = package.xml("content.xml")
    styles = package.xml("styles.xml") if "styles.xml" in package else content
    reader = OdfText(styles, content)
    if (body := find(content, "body/text")) is None:
        return _slides(reader, content)
    pages = find(styles, "master-styles")
    return chain(_margins(reader, pages, "header"), reader.blocks(body), _margins(reader, pages, "footer"))


def _margins(reader: OdfText, pages: Element | None, kind: str) -> Iterator[str]:
    for words in dict.fromkeys(map(reader.on_one_line, descendants(pages, kind))):
        if words and not words.isdigit():  # a page number
            yield f"[{kind.title()}: {words}]"


def _slides(reader: OdfText, content: Element) -> Iterator[str]:
    hidden_styles = {
        attribute(each.getparent(), "name")
        for each in descendants(content, "drawing-page-properties")
        if attribute(each, "visibility") == "hidden"
    }
    slides = descendants(find(content, "body"), "page")
    for number, slide in enumerate(slides, 1):
        yield text.slide_heading(number, len(slides), attribute(slide, "style-name") in hidden_styles)
        yield from reader.blocks(slide)
        for notes in children(slide, "notes"):
            yield from text.speaker_notes(reader.blocks(notes))
