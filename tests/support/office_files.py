"""Gives the sample documents, and copies of them with one part changed.

LibreOffice 7.4 saved the files in documents/, except that msoffcrypto-tool encrypted locked.xlsx and pillow-heif wrote
sideways.heic. The password of the locked ones is "p".
"""

import io
import zipfile
from pathlib import Path


def sample(name):
    return (Path(__file__).with_name("documents") / name).read_bytes()


def zipped(parts):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return data.getvalue()


def with_part(name, part, content):
    with zipfile.ZipFile(io.BytesIO(sample(name))) as archive:
        return zipped({each: archive.read(each) for each in archive.namelist()} | {part: content})


def with_linked_part(file, parent, kind, content):
    """Return the Office file with a new part, to which the part `parent` refers."""
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        parts = {each: archive.read(each) for each in archive.namelist()}
    folder, _, name = parent.rpartition("/")
    listing = f"{folder}/_rels/{name}.rels"
    link = f'<Relationship Id="{kind}" Type="x/{kind}" Target="{kind}.xml"/></Relationships>'
    parts[listing] = parts[listing].replace(b"</Relationships>", link.encode())
    return zipped(parts | {f"{folder}/{kind}.xml": content})


def docx(body, doctype=""):
    return with_part("rules.docx", "word/document.xml", f'{doctype}<document xmlns="w"><body>{body}</body></document>')


def xlsx(rows):
    sheet = f'<worksheet xmlns="x"><sheetData>{rows}</sheetData></worksheet>'
    return with_part("fees.xlsx", "xl/worksheets/sheet1.xml", sheet)


def ods(rows):
    names = " ".join(f'xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{x}:1.0"' for x in ("table", "text"))
    return with_part("fees.ods", "content.xml", f'<a {names}><table:table table:name="S">{rows}</table:table></a>')
