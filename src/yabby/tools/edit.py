"""The `edit` tool. It works on bytes, so line ends, a BOM and even invalid text outside the edit stay as they are."""

import difflib
import re
from itertools import islice
from typing import ClassVar

from pydantic import Field

from yabby.core.text import one_line
from yabby.core.tool import Output, Tool, ToolError
from yabby.core.values import Action, Label, Text
from yabby.tools.paths import PathText, allowed_path, file_action, label_of
from yabby.workspace import Workspace
from yabby.workspace.disk import read_file, replace_file

MAX_MEGABYTES = 50
_LINE_END = re.compile(rb"\r\n|\r|\n")


class Edit(Tool):
    """Replace old_text, which must occur exactly once in the file, with new_text."""

    name: ClassVar[str] = "edit"
    listed: ClassVar[bool] = True

    path: PathText
    old_text: Text = Field(min_length=1)
    new_text: Text

    def action(self, workspace: Workspace) -> Action:
        return file_action(workspace, self.path, "edit", changes=True)

    async def run(self, workspace: Workspace, action: Action) -> Output:
        with allowed_path(workspace, action) as real:
            data = read_file(real, MAX_MEGABYTES)
            start, end = self._place(data, label_of(workspace, real))
            # `read` shows every line end as \n. New lines take the kind that is in use around them.
            nearby = _LINE_END.search(data, start) or _LINE_END.search(data)
            new = nearby[0].join(_LINE_END.split(self.new_text.encode())) if nearby else self.new_text.encode()
            replace_file(real, data[:start] + new + data[end:])
        return Output(f"Edited {self.path} at line {_line_at(data, start)}.", Label.OWNER)

    def _place(self, data: bytes, label: Label) -> tuple[int, int]:
        lines = _LINE_END.split(self.old_text.encode())
        pattern = re.compile(rb"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(map(re.escape, lines)))
        found = pattern.search(data)
        if not found:
            raise ToolError(f"Nothing was changed: old_text is not in {self.path}. {self._hint(data)}", label)
        if other := pattern.search(data, found.start() + 1):
            raise ToolError(
                f"Nothing was changed: old_text occurs more than once, first at lines {_line_at(data, found.start())} "
                f"and {_line_at(data, other.start())}. Include more of the text around it.",
                Label.OWNER,
            )
        return found.span()

    def _hint(self, data: bytes) -> str:
        wanted = self.old_text.strip().partition("\n")[0][:200]
        lines = [line[:200] for line in islice(data[:1_000_000].decode(errors="replace").splitlines(), 5_000)]
        near = difflib.get_close_matches(wanted, lines, 1)
        similar = f"Line {lines.index(near[0]) + 1} is similar: {one_line(near[0], 200)}\n" if near else ""
        return f"{similar}Read the file and copy the text exactly, spaces included."


def _line_at(data: bytes, position: int) -> int:
    return 1 + (data.count(b"\n", 0, position) or data.count(b"\r", 0, position))
