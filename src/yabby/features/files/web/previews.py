"""Makes what the Files page shows of a file's content: its text, a table, a document's text or a PDF's pages."""

import asyncio
import csv
import io
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from yabby.core.notices import Notice
from yabby.core.text_file import EncodingError, file_text
from yabby.core.tool import ToolError
from yabby.features.files import editing
from yabby.features.files.documents import reader
from yabby.features.files.documents.signatures import container_of
from yabby.ui.web.files import WorkspaceFile, WorkspaceFiles
from yabby.ui.web.markdown import RenderedMarkdown
from yabby.ui.web.view import View

MAX_DOCUMENT_MEGABYTES = 100
ROWS_SHOWN, COLUMNS_SHOWN = 500, 100
PAGES_AT_A_TIME = 5
_EXCERPT_BYTES = 60_000


@dataclass
class FilePreview:
    """A file that none of these fields describes is shown as a picture, in a player, or only as a download."""

    data: bytes = b""
    text: str | None = None
    """A text file's content, with secrets masked."""
    formatted: RenderedMarkdown | None = None
    table: list[list[str]] = field(default_factory=list)
    is_cut: bool = False
    """Whether the table has more than is shown."""
    pages: dict[int, str] = field(default_factory=dict)
    """The text of each PDF page that is shown as a picture, by its number."""
    next_part: int | None = None
    """The page or line at which a document goes on."""
    problem: str = ""


async def preview_of(view: View, files: WorkspaceFiles, file: WorkspaceFile) -> FilePreview:
    """`files` must be relative to the file's folder, where its links start."""
    try:
        if file.kind in ("text", "page"):
            return await asyncio.to_thread(_of_text, view, files, file)
        if file.kind == "document" and not file.has_thumbnail:
            return await _of_document(view, files, await asyncio.to_thread(files.read, file, MAX_DOCUMENT_MEGABYTES))
    except (OSError, EncodingError) as error:
        why = getattr(error, "strerror", error)
        return FilePreview(problem=Notice("{name} cannot be opened here. {why}.", name=file.name, why=why))
    return FilePreview()


def _of_text(view: View, files: WorkspaceFiles, file: WorkspaceFile) -> FilePreview:
    data, ending = files.read(file, editing.MAX_MEGABYTES), file.real.suffix.lower()
    preview = FilePreview(data, text := view.config.secrets.mask(file_text(data)))
    if view.number("line"):
        return preview
    if ending in (".md", ".markdown"):
        preview.formatted = RenderedMarkdown(text, files, view.language)
    elif ending in (".csv", ".tsv"):
        with suppress(csv.Error):  # it is then shown as text
            preview.table, preview.is_cut = _table(text)
    return preview


def _table(text: str) -> tuple[list[list[str]], bool]:
    """Return the first rows. Excel writes semicolons where the comma is the decimal mark."""
    heading = re.sub(r'"[^"]*"', "", text.lstrip("\n").partition("\n")[0])
    rows = list(
        islice(filter(None, csv.reader(io.StringIO(text), delimiter=max(",;\t", key=heading.count))), ROWS_SHOWN + 1)
    )
    is_cut = len(rows) > ROWS_SHOWN or any(len(each) > COLUMNS_SHOWN for each in rows)
    return [each[:COLUMNS_SHOWN] for each in rows[:ROWS_SHOWN]], is_cut


async def _of_document(view: View, files: WorkspaceFiles, data: bytes) -> FilePreview:
    if not (container := container_of(data[:1024])):
        return FilePreview()
    first, most = max(1, view.number("from")), PAGES_AT_A_TIME if container == "pdf" else None
    try:
        excerpt = await reader.read(
            data, first=first, max_parts=most, max_bytes=_EXCERPT_BYTES, max_scans=0, skips_scans=True
        )
    except ToolError:  # its words are for the model
        return FilePreview(problem=Notice("There is no preview. It may be damaged, too large, or have a password."))
    parts = list(map(view.config.secrets.mask, excerpt.parts))
    preview = FilePreview(next_part=first + len(parts) if excerpt.has_more else None)
    if container == "pdf":
        preview.pages = dict(enumerate(parts, first))
    else:  # the line after a table would count as one more row
        markdown = re.sub(r"(?m)^(\|.*\n)(?!\|)", "\\1\n", "".join(parts))
        preview.formatted = await asyncio.to_thread(RenderedMarkdown, markdown, files, view.language)
    return preview
