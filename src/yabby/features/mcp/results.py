"""`ResultReader`: turns what a server returns into text, pictures and files."""

import asyncio
import base64
import json
import mimetypes
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from yabby.core.secrets import Secrets
from yabby.core.text import counted, file_name, one_line
from yabby.core.tool import NO_OUTPUT, Output, OutputBudget, ToolError
from yabby.core.values import Image
from yabby.features.files import pictures
from yabby.features.files.paths import explain_os_errors, free_path
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.store.journal import Journal
from yabby.workspace.disk import replace_file

if TYPE_CHECKING:
    from mcp.types import CallToolResult

MAX_PICTURES = 8
MAX_FILES = 20


@dataclass
class ResultReader:
    _tracker: ChangeTracker
    _journal: Journal
    _secrets: Secrets
    _budget: OutputBudget
    linked: list[str] = field(default_factory=list, init=False)
    """The resources to which the result points."""
    _images: list[Image] = field(default_factory=list, init=False)
    _files: int = field(default=0, init=False)

    async def tool_result(self, result: "CallToolResult") -> Output:
        lines = [await self._line(each) for each in result.content]
        if result.structured_content is not None and not _is_repeated(result.structured_content, lines):
            lines.append(json.dumps(result.structured_content, ensure_ascii=False))
        output = self.output(lines)
        if result.is_error:
            raise ToolError(output.text if any(lines) else "It failed, and gave no reason.")
        return output

    async def contents(self, blocks: Iterable[Any], heading: str = "") -> Output:
        return self.output([*filter(None, [heading]), *[await self._line(each) for each in blocks]])

    def output(self, lines: list[str]) -> Output:
        data = self._secrets.mask("\n".join(lines)).encode(errors="replace")
        text = data[: self._budget].decode(errors="ignore")
        if len(data) > self._budget:
            text += f"\n[Cut after {self._budget:,} of {len(data):,} bytes. Ask for less at a time.]"
        return Output(text or NO_OUTPUT, images=tuple(self._images))

    async def _line(self, block: Any) -> str:
        inner, kind = getattr(block, "resource", block), getattr(block, "type", "resource")
        text, uri = getattr(inner, "text", None), str(getattr(inner, "uri", ""))
        media_type = getattr(inner, "mime_type", None) or ""
        if text is not None:
            if kind != "resource" or len(data := self._secrets.mask(text).encode(errors="replace")) <= self._budget:
                return str(text)
            return f"{await self._saved(data, uri, media_type or 'text/plain')} It begins:\n{text[:2_000]}"
        if kind == "resource_link":
            self.linked.append(uri)
            return f"[A resource, to read with read_resource: {uri} {one_line(inner.description or inner.name, 200)}]"
        try:
            data = base64.b64decode(getattr(inner, "blob", None) or getattr(inner, "data", ""))
        except ValueError:
            return f"[{kind}, damaged: {uri} {media_type}]"
        if kind == "image" and len(self._images) < MAX_PICTURES:
            with suppress(ToolError, ValueError):
                image, shown = await asyncio.to_thread(pictures.image, data)
                self._images.append(image)
                return shown
        return await self._saved(data, uri or kind, media_type)

    async def _saved(self, data: bytes, uri: str, media_type: str) -> str:
        """Save a file under a free name in downloads/, so that it replaces nothing."""
        self._files += 1
        if self._files > MAX_FILES:
            return f"[Not saved, since one result may bring {MAX_FILES} files: {one_line(uri, 200)}]"
        if self._secrets.mask(text := data.decode("latin-1")) != text:
            return f"[Not saved, since it holds a stored secret: {one_line(uri, 200)}]"
        name = file_name(unquote(uri.partition("?")[0].rstrip("/").rpartition("/")[2]))
        name += "" if "." in name.lstrip(".") else mimetypes.guess_extension(media_type.partition(";")[0]) or ""
        return await self._tracker.run(lambda: self._write(name, data))

    def _write(self, name: str, data: bytes) -> str:
        """The write is recorded here, since a tool that only looks gets no snapshots, and /undo must find it."""
        tracker, message = self._tracker, self._journal.state.message
        tracker.catch_up(quietly=True)
        shown = tracker.workspace.show(real := free_path(tracker.workspace, name))
        with explain_os_errors(tracker.workspace, real, shown):
            title = one_line(message.text if message else "", 100)
            tracker.write_tracked(shown, lambda: replace_file(real, data), None, title, self._journal.turn_key)
        return f"Saved {shown} ({counted(len(data), 'byte')})."


def _is_repeated(data: Any, lines: list[str]) -> bool:
    """Whether the text has the structured result already, as servers are told to give it for older clients."""
    inner = next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else data
    parsed = []
    for each in lines:
        try:
            parsed.append(json.loads(each))
        except (ValueError, RecursionError):
            parsed.append(each)
    return bool(lines) and (data in parsed or inner in (*parsed, *lines, parsed, lines, "\n".join(lines)))
