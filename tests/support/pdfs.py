"""Builds small PDF files."""

import io

from PIL import Image
from pypdf import PdfReader, PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def scan(*colours):
    first, *rest = (Image.new("RGB", (200, 200), each) for each in colours)
    first.save(data := io.BytesIO(), "PDF", save_all=True, append_images=rest)
    return data.getvalue()


def pdf(*pages, password=None, background=None):
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    for text in pages:
        page, content = writer.add_blank_page(200, 200), DecodedStreamObject()
        fonts = DictionaryObject({NameObject("/F1"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        content.set_data(f"BT /F1 12 Tf 10 100 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
        if background:
            page.merge_page(PdfReader(io.BytesIO(background)).pages[0], over=False)
    if password:
        writer.encrypt(password)
    writer.write(data := io.BytesIO())
    return data.getvalue()
