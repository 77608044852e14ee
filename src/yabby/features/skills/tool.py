"""The `save_skill` tool, with which the agent keeps a procedure as a skill."""

from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from yabby.core import skill_file
from yabby.core.notices import Notice
from yabby.core.tool import ChangeNumber, Conversation, Output, ScriptDraft, ToolError
from yabby.core.values import Action, Label, Text
from yabby.features.files.paths import PathText
from yabby.features.files.saving_tool import SavingTool
from yabby.features.shell.arguments import Hosts
from yabby.features.skills.folders import is_skill_file, skills_under
from yabby.workspace import Workspace, spellings

MAX_FILES = 30


def _inside(path: str) -> str:
    if any(each in ("", ".", "..") for each in path.split("/")) or path.casefold().rpartition("/")[2] == "skill.md":
        raise ValueError("must be a path inside the skill, such as scripts/run.sh")
    return path


class SaveSkill(SavingTool):
    """Keep a procedure as a skill, so that later conversations can follow it. Saving one again replaces its
    instructions, and the files that are given."""

    name: ClassVar[str] = "save_skill"

    title: str = Field(alias="name", pattern=rf"^{skill_file.NAME}$", description="Such as weekly-report")
    description: Text = Field(
        min_length=1, max_length=skill_file.MAX_DESCRIPTION, description="What it does and when to use it"
    )
    instructions: Text = Field(min_length=1, description="The steps, in markdown. {baseDir} is its folder")
    files: dict[Annotated[PathText, AfterValidator(_inside)], Text] = Field(
        default={}, max_length=MAX_FILES, description="Scripts and references, by path"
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
        name = skill_file.normalize_name(self.title)
        found = (each for root in spellings(workspace.root, "skills") for each in skills_under(root))
        old = next((x for x in found if name in map(skill_file.normalize_name, (x.name, x.path.parent.name))), None)
        main = old.path if old and is_skill_file(old.path.name) else workspace.root / "skills" / name / "SKILL.md"
        text = skill_file.format_skill_file(
            name, self.description, self.instructions, needs, old.file.text if old else ""
        )
        if problem := skill_file.read(text.encode(), name).problem:
            raise ToolError(f"Not saved: {problem}", Label.OWNER)
        return {workspace.show(main.parent / path): each for path, each in {main.name: text, **self.files}.items()}

    def draft(self) -> ScriptDraft:
        path = f"skills/{skill_file.normalize_name(self.title)}/SKILL.md"
        return ScriptDraft(path, self.instructions, self.description, is_skill=True)

    async def run(
        self, workspace: Workspace, action: Action, conversation: Conversation, change: ChangeNumber
    ) -> Output:
        name = skill_file.normalize_name(self.title)
        saved = Notice("Saved the skill {name}. /undo {id} takes it back.", name=name, id=change)
        notice = self.save(workspace, action, conversation, saved)
        return Output(f"Saved. The owner can run it with /skill {name}.", Label.OWNER, notice=notice)
