"""The `save_tool` tool, with which the agent keeps a script as a tool of its own."""

import os
from typing import Any, ClassVar, Literal

from pydantic import Field

from yabby.core import script_file
from yabby.core.notices import Notice
from yabby.core.script_file import tool_name
from yabby.core.tool import ChangeNumber, Conversation, Output, ScriptDraft, ToolError
from yabby.core.values import Action, Label, Text
from yabby.features.files.saving_tool import SavingTool
from yabby.features.shell.arguments import Hosts
from yabby.runtime.tools.catalog import ToolCatalog
from yabby.workspace import Workspace

_LANGUAGES = {"python": (".py", "#"), "bash": (".sh", "#"), "node": (".js", "//")}


class SaveTool(SavingTool):
    """Keep a script as a tool of your own, which later conversations find and call. It runs in the sandbox, gets its
    arguments as JSON on stdin and as $ARG_NAME, and prints its result. It can call your other tools, so a retry loop
    costs no steps: in bash `call_tool NAME JSON`, in Python `from yabby_tools import call; call(NAME, **arguments)`."""

    name: ClassVar[str] = "save_tool"

    title: str = Field(alias="name", pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$", description="Such as tts_check")
    description: Text = Field(min_length=1, max_length=1024)
    language: Literal["python", "bash", "node"] = "python"
    code: Text = Field(min_length=1)
    arguments: dict[str, Text] = Field(default={}, description=f"Each as {script_file.ARGUMENT_SYNTAX}")
    hosts: Hosts = Field(default=[], description="That it must reach by itself")
    timeout: int | None = Field(default=None, gt=0, description="Seconds, default 120")

    def contents(self, workspace: Workspace) -> dict[str, str]:
        ending, mark = _LANGUAGES[self.language]
        more: dict[str, Any] = {"hosts": ", ".join(self.hosts), "timeout": self.timeout}
        text = script_file.with_header(self.code, mark, self.description, self.arguments, more)
        if problem := script_file.read(text.encode(), ending).problem:
            raise ToolError(f"Not saved: {problem}", Label.OWNER)
        return {f"tools/{tool_name(self.title)}{ending}": text}

    def action(self, workspace: Workspace, catalog: ToolCatalog) -> Action:  # type: ignore[override]
        if "__" in (name := tool_name(self.title)) or name in catalog.reserved_names:
            raise ToolError(f"Not saved: the name {name} is taken. Choose another.", Label.OWNER)
        [path] = self.contents(workspace)
        folder, name = workspace.locate("tools"), path.removeprefix("tools/")
        existing = os.listdir(folder) if folder.is_dir() else []
        if others := [each for each in existing if each != name and tool_name(each) == tool_name(name)]:
            raise ToolError(f"Not saved: tools/{others[0]} has that name. Save it in that language, or rename it.")
        return super().action(workspace)

    def draft(self) -> ScriptDraft:
        return ScriptDraft(f"tools/{tool_name(self.title)}{_LANGUAGES[self.language][0]}", self.code, self.description)

    async def run(
        self, workspace: Workspace, action: Action, conversation: Conversation, change: ChangeNumber
    ) -> Output:
        name = tool_name(self.title)
        saved = Notice("Saved the tool {name}. /undo {id} takes it back.", name=name, id=change)
        notice = self.save(workspace, action, conversation, saved)
        return Output(f"Saved. Try it now: call_tool with the name {name}.", Label.OWNER, notice=notice)
