"""`save_skill` and `save_tool`. Each is one diff for the owner, however many files it writes."""

import os
import re
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from yabby.core import script_file, skill_file
from yabby.core.rules import FILES
from yabby.core.tool import ChangeNumber, Conversation, Draft, Output, Tool, ToolError
from yabby.core.values import Action, Effect, Label, Rewrite, Text
from yabby.tools.commands import Hosts
from yabby.tools.paths import PathText, explained, file_action
from yabby.workspace import Workspace
from yabby.workspace.disk import replace_file
from yabby.workspace.folder import spellings
from yabby.workspace.skills import is_skill_file, skills_under

MOST_FILES = 30
_LONGEST_SHOWN = 3_000
_LANGUAGES = {"python": (".py", "#"), "bash": (".sh", "#"), "node": (".js", "//")}


def _inside(path: str) -> str:
    if any(each in ("", ".", "..") for each in path.split("/")) or path.casefold().rpartition("/")[2] == "skill.md":
        raise ValueError("must be a path inside the skill, such as scripts/run.sh")
    return path


class _Saving(Tool):
    kin: ClassVar[str] = "write"

    @abstractmethod
    def contents(self, workspace: Workspace) -> dict[str, str]:
        """By path, with the main file first."""

    def action(self, workspace: Workspace) -> Action:
        actions = [
            file_action(workspace, path, "write", lambda *_, text=text: text.encode())
            for path, text in self.contents(workspace).items()
        ]
        changes = [(each.target, each.rewrite) for each in actions if each.rewrite]
        if len({path for path, _ in changes}) < len(actions):
            raise ToolError("Not run: a link leads out of that folder. Choose another name.", Label.OWNER)
        (path, first), *others = changes
        rewrite = Rewrite(
            before=first.before,
            after=first.after,
            diff="\n".join(filter(None, [first.diff, *(f"{name}\n{each.diff}" for name, each in others if each.diff)])),
            others=tuple((name, each.before, each.after) for name, each in others),
        )
        return Action(effect=Effect.SELF, account=FILES, verb="write", target=path, rewrite=rewrite)

    def _save(
        self, workspace: Workspace, action: Action, conversation: Conversation, change: int, what: str
    ) -> str | None:
        """The main file comes last, so that a failure leaves no skill without its scripts. Returns the notice."""
        for path, *_ in action.rewrites:
            workspace.require_copy(workspace.root / path)
        for (path, *_), text in reversed(list(zip(action.rewrites, self.contents(workspace).values(), strict=True))):
            with explained(workspace, workspace.root / path, path) as real:
                replace_file(
                    real, text.encode(), 0o755 if text.startswith("#!") and not os.path.lexists(real) else None
                )
        diff = action.rewrite.diff if action.rewrite else ""
        shown = f"{diff[:_LONGEST_SHOWN]}\n… `yabby changes` shows the rest." if diff[_LONGEST_SHOWN:] else diff
        return None if conversation.approved or not diff else f"{what}. /undo {change} takes it back.\n{shown}"


class SaveSkill(_Saving):
    """Keep a procedure as a skill, so that later conversations can follow it. Saving one again replaces its
    instructions, and the files that are given."""

    name: ClassVar[str] = "save_skill"

    title: str = Field(alias="name", pattern=rf"^{skill_file.NAME}$", description="Such as weekly-report")
    description: Text = Field(
        min_length=1, max_length=skill_file.MAX_DESCRIPTION, description="What it does and when to use it"
    )
    instructions: Text = Field(min_length=1, description="The steps, in markdown. {baseDir} is its folder")
    files: dict[Annotated[PathText, AfterValidator(_inside)], Text] = Field(
        default={}, max_length=MOST_FILES, description="Scripts and references, by path"
    )
    programs: list[str] = Field(default=[], description="That it needs")
    keys: list[str] = Field(default=[], description="Names of the variables that it needs")
    hosts: Hosts = Field(default=[], description="That it must reach")

    @model_validator(mode="after")
    def _has_no_file_as_a_folder(self) -> Self:
        if odd := next((x for x in self.files if any(y.startswith(f"{x}/") for y in self.files)), None):
            raise ValueError(f"{odd} cannot be both a file and a folder")
        return self

    def contents(self, workspace: Workspace) -> dict[str, str]:
        needs = skill_file.Needs(programs=tuple(self.programs), variables=tuple(self.keys), hosts=tuple(self.hosts))
        name = skill_file.same_name(self.title)
        found = (each for root in spellings(workspace.root, "skills") for each in skills_under(root))
        old = next((x for x in found if name in map(skill_file.same_name, (x.name, x.path.parent.name))), None)
        main = old.path if old and is_skill_file(old.path.name) else workspace.root / "skills" / name / "SKILL.md"
        text = skill_file.written(name, self.description, self.instructions, needs, old.file.text if old else "")
        if problem := skill_file.read(text.encode(), name).problem:
            raise ToolError(f"Not saved: {problem}", Label.OWNER)
        return {workspace.show(main.parent / path): each for path, each in {main.name: text, **self.files}.items()}

    def draft(self) -> Draft:
        return Draft(
            f"skills/{skill_file.same_name(self.title)}/SKILL.md", self.instructions, self.description, is_skill=True
        )

    async def run(
        self, workspace: Workspace, action: Action, conversation: Conversation, change: ChangeNumber
    ) -> Output:
        name = skill_file.same_name(self.title)
        notice = self._save(workspace, action, conversation, change, f"Saved the skill {name}")
        return Output(f"Saved. The owner can run it with /skill {name}.", Label.OWNER, notice=notice)


class SaveTool(_Saving):
    """Keep a script as a tool of your own, which later conversations find and call. It runs in the sandbox, gets its
    arguments as JSON on stdin and as $ARG_NAME, and prints its result. It can call your other tools, so a retry loop
    costs no steps: in bash `call_tool NAME JSON`, in Python `from yabby_tools import call; call(NAME, **arguments)`."""

    name: ClassVar[str] = "save_tool"

    title: str = Field(alias="name", pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,63}$", description="Such as tts_check")
    description: Text = Field(min_length=1, max_length=1024)
    language: Literal["python", "bash", "node"] = "python"
    code: Text = Field(min_length=1)
    arguments: dict[str, Text] = Field(default={}, description=f"Each as {script_file.FORM}")
    hosts: Hosts = Field(default=[], description="That it must reach by itself")
    timeout: int | None = Field(default=None, gt=0, description="Seconds, default 120")

    def contents(self, workspace: Workspace) -> dict[str, str]:
        if "__" in (name := tool_name(self.title)) or name in reserved_names():
            raise ToolError(f"Not saved: the name {name} is taken. Choose another.", Label.OWNER)
        ending, mark = _LANGUAGES[self.language]
        more: dict[str, Any] = {"hosts": ", ".join(self.hosts), "timeout": self.timeout}
        text = script_file.with_header(self.code, mark, self.description, self.arguments, more)
        if problem := script_file.read(text.encode(), ending).problem:
            raise ToolError(f"Not saved: {problem}", Label.OWNER)
        return {f"tools/{name}{ending}": text}

    def action(self, workspace: Workspace) -> Action:
        [path] = self.contents(workspace)
        folder, name = workspace.locate("tools"), path.removeprefix("tools/")
        others = (
            [x for x in os.listdir(folder) if x != name and tool_name(x) == tool_name(name)] if folder.is_dir() else []
        )
        if others:
            raise ToolError(f"Not saved: tools/{others[0]} has that name. Save it in that language, or rename it.")
        return super().action(workspace)

    def draft(self) -> Draft:
        return Draft(f"tools/{tool_name(self.title)}{_LANGUAGES[self.language][0]}", self.code, self.description)

    async def run(
        self, workspace: Workspace, action: Action, conversation: Conversation, change: ChangeNumber
    ) -> Output:
        notice = self._save(workspace, action, conversation, change, f"Saved the tool {tool_name(self.title)}")
        return Output(
            f"Saved. Try it now: call_tool with the name {tool_name(self.title)}.", Label.OWNER, notice=notice
        )


def tool_name(file_name: str) -> str:
    return re.sub(r"[\s.-]+", "_", os.path.splitext(file_name)[0].casefold())


def reserved_names() -> list[str]:
    from yabby.tools import BUILT_IN

    return [*(each.name for each in BUILT_IN if not each.gives_way), "find_tools", "call_tool"]
