"""The `read` tool."""

import asyncio
import io
import re
import stat
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO, ClassVar, NamedTuple

from pydantic import Field

from yabby.core.skill_profile import SkillAccess
from yabby.core.text import counted, fix_surrogates
from yabby.core.text_file import decode_any
from yabby.core.tool import Output, Tool, ToolError, seen_part, version_of
from yabby.core.values import Action, Effect, Label, Recovery
from yabby.features.files import pictures
from yabby.features.files.documents import reader
from yabby.features.files.paths import MAX_MEGABYTES, PathText, explain_os_errors, file_action
from yabby.workspace import Workspace, has_self_name
from yabby.workspace.disk import list_folder, open_file, read_file
from yabby.workspace.file_view import FileView

MAX_DOCUMENT_MEGABYTES = 100
MAX_SCANNED_PAGES = 4
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_USUAL_NAME = re.compile(r"memory|inbox|downloads|media|\d{4}-\d\d-\d\d\.md")
_SHORT_BYTES = 32_000
_BYTES_THAT_TELL_THE_ENCODING = MAX_MEGABYTES * 1_000_000


class _Page(NamedTuple):
    text: str
    length: int
    """How many lines, pages or entries it has."""
    has_end: bool


class Read(Tool):
    """Read a text file, image, PDF, office file, archive or folder. Long ones come in pages."""

    name: ClassVar[str] = "read"
    recovery: ClassVar[Recovery] = Recovery.REPEAT
    listed: ClassVar[bool] = True

    path: PathText
    offset: int | None = Field(default=None, ge=0, lt=2**31, description="First line, or PDF page, from 1")
    limit: int | None = Field(default=None, ge=0, lt=2**31)

    def action(self, workspace: Workspace, skills: SkillAccess | None = None) -> Action:
        action = file_action(workspace, skills.locate(self.path) if skills else self.path, "read")
        if action.effect is not Effect.LOOK and skills and skills.holds(action.target):
            return Action(effect=Effect.LOOK, account=action.account, verb=action.verb, target=action.target)
        return action

    async def run(
        self, workspace: Workspace, action: Action, view: FileView, skills: SkillAccess | None = None
    ) -> Output:
        approved = view.approved
        with explain_os_errors(workspace, workspace.root / action.target, self.path) as real:
            # A file that may be the owner's is read in one piece, so that the label is of the very bytes shown.
            is_skills = skills and skills.holds(str(real)) and not real.is_dir()
            data = read_file(real, MAX_DOCUMENT_MEGABYTES) if is_skills or approved.digest(real) else None
            label = Label.UNTRUSTED if data is None else approved.label(real, data)
            if skills and is_skills and data and (shown := skills.as_read(str(real), data)):
                data, label = shown, Label.OWNER
            start = _start_of(real) if data is None else data[:1024]
            if reader.is_document(start):
                return await self._document(real, view)
            if real.is_file() and real.stat().st_size <= _SHORT_BYTES and not pictures.is_image(start):
                # Short text is quicker to read than to hand to a thread.
                return self._read(real, data, label, view)
            return await asyncio.to_thread(self._read, real, data, label, view)

    def _read(self, real: Path, data: bytes | None, label: Label, view: FileView) -> Output:
        first, budget = self.offset or 1, view.budget
        if real.is_dir():
            entries = _entries(real)
            label = Label.OWNER if all(_is_known_name(each, view) for each in entries) else Label.UNTRUSTED
            return Output(self._page(list(entries.values())[first - 1 :], budget, "entries").text, label)
        with open_file(real) if data is None else io.BytesIO(data) as file:
            start = file.read(1024)
            file.seek(0)
            if pictures.is_image(start):
                image, about = pictures.image(read_file(real, MAX_DOCUMENT_MEGABYTES))
                return Output(about, images=(image,))
            return self._text(real, file, label, view)

    async def _document(self, real: Path, view: FileView) -> Output:
        excerpt = await reader.read(
            await asyncio.to_thread(read_file, real, MAX_DOCUMENT_MEGABYTES),
            first=self.offset or 1,
            max_parts=self.limit or None,
            max_bytes=view.budget,
            max_scans=MAX_SCANNED_PAGES,
            skips_scans=False,
        )
        own, project = view.secrets_near(real)
        parts = (project.mask(own.mask(_NOT_TEXT.sub("", fix_surrogates(each)))) for each in excerpt.parts)
        page = self._page(parts, view.budget, excerpt.unit, excerpt.has_more)
        return Output(page.text, images=tuple(scan for index, scan in excerpt.scans.items() if index < page.length))

    def _text(self, real: Path, file: BinaryIO, label: Label, view: FileView) -> Output:
        start = file.read(_BYTES_THAT_TELL_THE_ENCODING)
        found = decode_any(start, is_partial=len(start) == _BYTES_THAT_TELL_THE_ENCODING)
        file.seek(len(found.encode("")))
        own, project = view.secrets_near(real)
        longest = 2 * view.budget + own.longest + project.longest
        lines = islice(_lines(file, found.codec, longest), (self.offset or 1) - 1, None)
        # The text is masked before it is cut, or half a secret would get through.
        text, _, has_end = self._page((project.mask(own.mask(each)) for each in lines), view.budget, "lines")
        has_start = (self.offset or 1) == 1
        version = seen_part(version_of(view.workspace.show(real), start), has_start, has_end)
        return Output(text if found.is_utf8 else f"[Its encoding is {found.encoding}.]\n{text}", label, seen=version)

    def _page(self, items: Iterable[str], budget: int, unit: str, has_more: bool = False) -> _Page:
        """Return as many of `items` as the limit and the budget allow. If `has_more`, the file goes on after them."""
        first = self.offset or 1
        shown: list[str] = []
        bytes_left = budget
        for item in items:
            data = item.encode(errors="replace")
            if shown and (len(shown) == self.limit or len(data) > bytes_left):
                has_more = True
                break
            if unit == "lines" and _NOT_TEXT.search(item):
                problem = f"Line {first + len(shown)} is damaged or not text, nor is this a document or a picture."
                raise ToolError(f"{problem} Use exec: `file` tells what it is.")
            if len(data) > bytes_left:
                item = data[:bytes_left].decode(errors="ignore")
                item += f"\n[Cut after {bytes_left:,} bytes. Use exec to see the rest of it.]\n"
            shown.append(item)
            bytes_left -= len(data)
        if has_more:
            after = first + len(shown)
            more = f"[These are {unit} {first}-{after - 1}. For more, read with offset={after}.]"
            return _Page("".join(shown) + more, len(shown), False)
        if not shown and first > 1:
            raise ToolError(f"There are fewer than {first} {unit}. Use a smaller offset.", Label.OWNER)
        return _Page("".join(shown) or "[It is empty.]", len(shown), bytes_left >= 0)


def _lines(file: BinaryIO, codec: str, longest: int) -> Iterator[str]:
    """Yield the file's lines, holding no more of any one in memory than can be shown."""
    text = io.TextIOWrapper(file, encoding=codec, errors="surrogateescape")
    while line := text.readline(longest):
        yield line
        while line and not line.endswith("\n"):
            line = text.readline(1 << 20)


def _start_of(real: Path) -> bytes:
    if not real.is_file():
        return b""
    with open_file(real) as file:
        return file.read(1024)


def _entries(folder: Path) -> dict[str, str]:
    """Return the line for each name in the folder."""
    lines = {}
    for name, status in sorted(list_folder(folder), key=lambda entry: entry[0].casefold()):
        if stat.S_ISDIR(status.st_mode):
            lines[name] = f"{name}/\n"
        else:
            lines[name] = f"{name} ({'link' if stat.S_ISLNK(status.st_mode) else counted(status.st_size, 'byte')})\n"
    return lines


def _is_known_name(name: str, view: FileView) -> bool:
    """Whether no stranger can have chosen the name: it is one of yabby's own, or in the owner's words."""
    return has_self_name(name) or bool(_USUAL_NAME.fullmatch(name)) or view.is_trusted_name(name)
