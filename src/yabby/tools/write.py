"""The `write` tool."""

from typing import ClassVar

from yabby.core import skill_file
from yabby.core.script_file import is_script
from yabby.core.tool import Draft, Output, Tool
from yabby.core.values import Action, Label, Text
from yabby.tools.paths import PathText, explained, file_action
from yabby.workspace import Workspace
from yabby.workspace.disk import replace_file


class Write(Tool):
    """Create a file, or replace all of it. Makes missing folders."""

    name: ClassVar[str] = "write"
    listed: ClassVar[bool] = True

    path: PathText
    content: Text

    def action(self, workspace: Workspace) -> Action:
        return file_action(workspace, self.path, "write", lambda real, before: self.content.encode())

    def draft(self) -> Draft | None:
        if self.path.casefold().endswith("/skill.md"):
            found = skill_file.read(self.content.encode(), "")
            return Draft(self.path, self.content, found.description, is_skill=True)
        return Draft(self.path, self.content) if is_script(self.path, self.content[:2].encode()) else None

    async def run(self, workspace: Workspace, action: Action) -> Output:
        data = self.content.encode()
        with explained(workspace, workspace.root / action.target, self.path) as real:
            replace_file(real, data)
        return Output(f"Wrote {len(data):,} bytes to {self.path}.", Label.OWNER)
