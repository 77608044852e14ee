"""The `edit` tool. The file keeps its encoding, its line ends, and every byte outside the edit."""

import difflib
import re
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from yabby.core.text import fix_surrogates, one_line
from yabby.core.text_file import TextFile, decode_any
from yabby.core.tool import Output, Tool, ToolError, version_of
from yabby.core.values import Action, Label, Text
from yabby.features.files import paths, unseen_differences
from yabby.workspace import Workspace
from yabby.workspace.disk import read_file, replace_file
from yabby.workspace.file_view import FileView

_LINE_END = re.compile(r"\r?\n")


class Edit(Tool):
    """Replace old_text, which must occur exactly once in the file, with new_text."""

    name: ClassVar[str] = "edit"
    listed: ClassVar[bool] = True

    path: paths.PathText
    old_text: Text = Field(min_length=1)
    new_text: Text

    def action(self, workspace: Workspace, view: FileView) -> Action:
        def result(real: Path, before: bytes | None) -> bytes:
            if before is None:
                raise FileNotFoundError
            return self._edited(real, before, decode_any(before), view)

        return paths.file_action(workspace, self.path, "edit", result)

    async def run(self, workspace: Workspace, action: Action, view: FileView) -> Output:
        with paths.explain_os_errors(workspace, workspace.root / action.target, self.path) as real:
            file = decode_any(before := read_file(real, paths.MAX_MEGABYTES))
            after = self._edited(real, before, file, view)
            workspace.require_copy(real)
            replace_file(real, after)
        version = version_of(action.target, after) if view.has_seen(action.target, before) else ""
        return Output(f"Edited {self.path}.{paths.encoding_remark(file)}", Label.OWNER, seen=version)

    def _edited(self, real: Path, data: bytes, file: TextFile, view: FileView) -> bytes:
        """Return the edited bytes.

        `read` shows every line end as \\n, so that matches any, unless old_text has a \\r.
        """
        old, new, text = self.old_text, self.new_text, file.text
        exact = "\r" in old
        seen = text if exact else file.plain
        if (start := seen.find(old)) < 0:
            hint = self._hint(view.mask(real, fix_surrogates(seen)))
            problem = f"Nothing was changed: old_text is not in {self.path}."
            raise ToolError(f"{problem} {hint}", view.approved.label(real, data))
        if (other := seen.find(old, start + 1)) >= 0:
            lines = " and ".join(str(1 + seen.count("\n", 0, each)) for each in (start, other))
            problem = f"Nothing was changed: old_text occurs more than once, first at lines {lines}."
            raise ToolError(f"{problem} Include more of the text around it.", Label.OWNER)
        end = start + len(old)
        if not exact:
            start, end = _position_in(text, start), _position_in(text, end)
            nearby = _LINE_END.search(text, start) or _LINE_END.search(text) or re.search("\r", text)
            new = nearby[0].join(_LINE_END.split(new)) if nearby else new
        # Some encodings have two ways to write a character, so only the new text is encoded.
        head, tail = len(file.encode(text[:start])), len(file.encode(text[:end]))
        return data[:head] + paths.encode_for_file(self.path, file.encode_inserted, new) + data[tail:]

    def _hint(self, text: str) -> str:
        if differences := unseen_differences.explain(self.old_text, text):
            advice = "Write old_text as the file has it, or choose a shorter piece without these places."
            return f"It differs only in spaces or invisible characters.\n{differences}\n{advice}"
        wanted = self.old_text.strip().partition("\n")[0][:200]
        lines = [line[:200] for line in text[:1_000_000].split("\n")[:2_000]]
        near = difflib.get_close_matches(wanted, dict.fromkeys(lines), 1)
        similar = f"Line {lines.index(near[0]) + 1} is similar: {one_line(near[0], 200)}\n" if near else ""
        return f"{similar}Read the file and copy the text exactly, spaces included."


def _position_in(text: str, position: int) -> int:
    """Convert a position that counts each \\r\\n as one character to a position in `text`."""
    for pair in re.finditer("\r\n", text):
        if pair.start() >= position:
            break
        position += 1
    return position
