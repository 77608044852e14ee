"""Chooses the module that reads a file. Each is imported only when needed, since a process starts for every read."""

import io
import zipfile
from collections.abc import Iterator
from itertools import islice

from yabby.features.files.documents import archives, limits
from yabby.features.files.documents.signatures import container_of
from yabby.features.files.documents.text import ScannedPage, lines_of

_OLD_FORMATS = {"worddocument": ("Word", "doc"), "powerpoint document": ("PowerPoint", "ppt")}


def parts_of(data: bytes, first: int, as_pictures: bool) -> tuple[str, Iterator[str | ScannedPage]]:
    """Return what the file's parts are called, and the parts from number `first` on."""
    match container := container_of(data[:1024]):
        case "pdf":
            from yabby.features.files.documents import pdf

            return "pages", pdf.pages(data, first, as_pictures)
        case "zip":
            unit, blocks = _zip(data)
        case "ole":
            unit, blocks = "lines", _old_office(data)
        case "7z" | "rar":
            raise limits.DocumentError(f"A {container} archive cannot be listed. Use exec, or ask the owner for a zip.")
        case _:
            unit, blocks = "entries", archives.tar_entries(data, container)
    return unit, islice(lines_of(blocks), first - 1, None)


def _zip(data: bytes) -> tuple[str, Iterator[str]]:
    from yabby.features.files.documents.package import Package

    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except zipfile.BadZipFile:
        raise limits.damaged("file", "it begins as a zip or an office file does, but is incomplete") from None
    package = Package(archive)
    media_type = package.read("mimetype").strip() if "mimetype" in package else b""
    if media_type.startswith(b"application/vnd.oasis.opendocument."):
        from yabby.features.files.documents import opendocument

        return "lines", opendocument.blocks(package, media_type.decode())
    if media_type == b"application/epub+zip":
        from yabby.features.files.documents import epub

        return "lines", epub.blocks(package)
    main = next(iter(package.related("", "officeDocument")), "")
    if main.startswith("word/"):
        from yabby.features.files.documents.docx import WordDocument

        return "lines", WordDocument(package, main).blocks()
    if main.startswith("ppt/"):
        from yabby.features.files.documents import pptx

        return "lines", pptx.blocks(package, main)
    if main.endswith(".bin"):
        raise _not_supported("a binary Excel file (.xlsb)", "xlsx")
    if main.startswith("xl/"):
        from yabby.features.files.documents.xlsx import Workbook

        return "lines", Workbook(package, main).blocks()
    return "entries", archives.zip_entries(archive)


def _old_office(data: bytes) -> Iterator[str]:
    from xlrd.compdoc import CompDoc

    entries = CompDoc(data).dirlist
    streams = {entries[index].name.lower() for index in entries[0].children}
    if "encryptedpackage" in streams:
        raise limits.needs_password("document")
    for stream, (program, ending) in _OLD_FORMATS.items():
        if stream in streams:
            raise _not_supported(f"an old {program} file (.{ending})", f"{ending}x")
    if not streams & {"workbook", "book"}:
        raise _not_supported("a Microsoft file of another kind, such as an Outlook message", "pdf")
    from yabby.features.files.documents import xls

    return xls.blocks(data)


def _not_supported(kind: str, ending: str) -> limits.DocumentError:
    return limits.DocumentError(
        f"This is {kind}, which cannot be read. Ask the owner to save it as .{ending}. "
        f"If LibreOffice is installed, exec can try: soffice --headless --convert-to {ending} FILE"
    )
