"""Reads a PDF's pages: as text, or as pictures where they are scans or are to be previewed."""

import io
from collections.abc import Iterator
from functools import partial

import pypdfium2
from pypdfium2 import raw

from yabby.features.files.documents import limits
from yabby.features.files.documents.text import ScannedPage

_LONGEST_SIDE = 1568
_MAX_STAMP_CHARACTERS = 200  # scanners add a line of text, such as their name or the date


def pages(data: bytes, first: int, as_pictures: bool) -> Iterator[str | ScannedPage]:
    try:
        document = pypdfium2.PdfDocument(data[data.index(b"%PDF-") :])
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise limits.needs_password("PDF") from None
        raise limits.damaged("PDF", error) from None
    for number in range(first, len(document) + 1):
        page, heading = document[number - 1], f"[Page {number} of {len(document)}]\n"
        # PDFium marks the hyphen of a word that is split between two lines with U+FFFE.
        text = page.get_textpage().get_text_range().replace("\r\n", "\n").replace("\ufffe", "-").strip()
        if as_pictures or _is_scan(page, text):
            yield ScannedPage(f"{heading}{text}\n" if text else heading, partial(_render, page))
        else:
            yield f"{heading}{text or '[This page is blank.]'}\n"
        page.close()


def _is_scan(page: pypdfium2.PdfPage, text: str) -> bool:
    """Whether the page has drawings and no text, or little text beside a picture that covers much of it."""
    if not text:
        return any(each.type != raw.FPDF_PAGEOBJ_TEXT for each in page.get_objects())
    if len(text) > _MAX_STAMP_CHARACTERS:
        return False
    bounds = (each.get_bounds() for each in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(covered > page.get_width() * page.get_height() / 3)


def _render(page: pypdfium2.PdfPage) -> bytes:
    picture = page.render(scale=_LONGEST_SIDE / max(page.get_size())).to_pil()
    picture.convert("RGB").save(jpeg := io.BytesIO(), "JPEG", quality=95)
    return jpeg.getvalue()
