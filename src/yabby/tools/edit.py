"""The `edit` tool. It works on bytes, so line ends, a BOM and even invalid text outside the edit stay as they are."""

import difflib
import re
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from yabby.core.secrets import Secrets
from yabby.core.text import one_line
from yabby.core.tool import Output, Tool, ToolError
from yabby.core.values import Action, Label, Text
from yabby.tools.paths import MAX_MEGABYTES, PathText, explained, file_action
from yabby.workspace import Approved, Workspace
from yabby.workspace.disk import read_file, replace_file

_LINE_END = re.compile(rb"\r?\n")


class Edit(Tool):
    """Replace old_text, which must occur exactly once in the file, with new_text."""

    name: ClassVar[str] = "edit"
    listed: ClassVar[bool] = True

    path: PathText
    old_text: Text = Field(min_length=1)
    new_text: Text

    def action(self, workspace: Workspace, approved: Approved, secrets: Secrets) -> Action:
        def result(real: Path, before: bytes | None) -> bytes:
            if before is None:
                raise FileNotFoundError
            return self._edited(before, approved.label(real, before), secrets)

        return file_action(workspace, self.path, "edit", result)

    async def run(self, workspace: Workspace, approved: Approved, action: Action, secrets: Secrets) -> Output:
        with explained(workspace, workspace.root / action.target, self.path) as real:
            data = read_file(real, MAX_MEGABYTES)
            replace_file(real, self._edited(data, approved.label(real, data), secrets))
        return Output(f"Edited {self.path}.", Label.OWNER)

    def _edited(self, data: bytes, label: Label, secrets: Secrets) -> bytes:
        """`read` shows every line end as \\n, so that matches any kind, unless old_text spells out a \\r."""
        old, new = self.old_text.encode(), self.new_text.encode()
        exact = b"\r" in old
        seen = data if exact else data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if (start := seen.find(old)) < 0:
            raise ToolError(f"Nothing was changed: old_text is not in {self.path}. {self._hint(seen, secrets)}", label)
        if (other := seen.find(old, start + 1)) >= 0:
            lines = " and ".join(str(1 + seen.count(b"\n", 0, each)) for each in (start, other))
            problem = f"Nothing was changed: old_text occurs more than once, first at lines {lines}."
            raise ToolError(f"{problem} Include more of the text around it.", Label.OWNER)
        end = start + len(old)
        if not exact:
            start, end = _position_in(data, start), _position_in(data, end)
            nearby = _LINE_END.search(data, start) or _LINE_END.search(data) or re.search(b"\r", data)
            new = nearby[0].join(_LINE_END.split(new)) if nearby else new
        return data[:start] + new + data[end:]

    def _hint(self, data: bytes, secrets: Secrets) -> str:
        wanted = self.old_text.strip().partition("\n")[0][:200]
        text = secrets.mask(data.decode(errors="replace"))[:1_000_000]
        lines = [line[:200] for line in text.split("\n")[:2_000]]
        near = difflib.get_close_matches(wanted, dict.fromkeys(lines), 1)
        similar = f"Line {lines.index(near[0]) + 1} is similar: {one_line(near[0], 200)}\n" if near else ""
        return f"{similar}Read the file and copy the text exactly, spaces included."


def _position_in(data: bytes, position: int) -> int:
    """Where in `data` a position is that was counted with each \\r\\n as one byte."""
    for pair in re.finditer(b"\r\n", data):
        if pair.start() >= position:
            break
        position += 1
    return position
