"""`SkillSource`: shows the model its skills, and turns a message of the form `/name` into a skill's instructions."""

import json
import os
from collections.abc import Sequence

from yabby.config.loader import Config
from yabby.core.errors import UsageError
from yabby.core.events import NoteAdded, NoticeGiven
from yabby.core.messages import UserInput
from yabby.core.skill_file import RUNS_A_SKILL, normalize_name, parse_invocation
from yabby.core.text import cut_middle, estimate_tokens, one_line
from yabby.core.tool import ScriptDraft, ToolError
from yabby.core.values import Call, Label, Section
from yabby.features.extensions import duplicates
from yabby.features.extensions.duplicates import Fingerprint
from yabby.features.extensions.source import SKILL_TOKENS, ExtensionEntry, ExtensionSource, first_that_fit
from yabby.features.skills.catalog import BUILT_IN, SkillStatus
from yabby.features.skills.session_skills import SessionSkills
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.runtime.tools.extensions import Duplicate, SkillInvocation

MAX_INVOKED_TOKENS = 8_000

_SKILLS = "Your skills. When one fits the task, read its file first, and follow it."
_BUILT_IN = "Built-in skills, to look up with find_tools and read when one fits:"
_THE_REST = "Some that may fit a message are named beside it. Before you do without one, search with find_tools."


class SkillSource(ExtensionSource):
    def __init__(self, skills: SessionSkills, tracker: ChangeTracker, config: Config) -> None:
        self._skills, self._workspace = skills, tracker.workspace
        self._can_read = config.agents[tracker.agent].allows("read")

    def sections(self) -> list[Section]:
        own, built_in = self._for_model(fresh=True), ", ".join(each.name for each in self._built_in())
        sections = [Section.setting("skills", "\n".join([_SKILLS, *self._skill_list(own)]))] if own else []
        return [*sections, Section.setting("built-in skills", f"{_BUILT_IN} {built_in}")] if built_in else sections

    def entries(self) -> list[ExtensionEntry]:
        return list(map(self._entry, self._for_model()))

    async def prepare_search(self) -> list[ExtensionEntry]:
        """Return the built-in skills, of which the prompt has only the names. One that is not set up says how to."""
        self._skills.all(fresh=True)
        return list(map(self._entry, self._built_in()))

    async def tool(self, name: str) -> None:
        for skill in (*self._for_model(), *self._built_in()):
            if normalize_name(skill.name) == normalize_name(name):
                advice = skill.problem or f"Read {self._skills.shown_path(skill)}."
                raise ToolError(f"{skill.name} is a skill, not a tool. {advice}", Label.OWNER)

    def duplicate(self, draft: ScriptDraft) -> Duplicate | None:
        if not draft.is_skill or (draft.path and os.path.lexists(self._workspace.locate(draft.path))):
            return None
        known = []
        for each in self._for_model():
            duplicate = Duplicate(self._skills.shown_path(each), f"It is the skill {self._line(each)[2:]}", Label.OWNER)
            known.append((Fingerprint.of(each.name, each.skill.file.description, ""), duplicate))
        return duplicates.closest(draft, known, [])

    def invocation(self, message: UserInput) -> SkillInvocation | None:
        is_job, by_owner = bool(message.task and message.task.role == "job"), message.label is Label.OWNER
        named = parse_invocation(message.text) if is_job or (by_owner and not message.task) else None
        if not (named and (status := self._skills.named(named[0]))):
            return None
        if problem := status.invocation_problem(by_owner, is_job):
            note = NoteAdded(text="The next message names a skill that cannot be used. Say so.", label=Label.OWNER)
            return SkillInvocation((note,), (NoticeGiven(text=problem),))
        path, tool = self._skills.shown_path(status), status.skill.file.tool
        head, left_out, _ = cut_middle(self._skills.instructions(status, with_head=False), MAX_INVOKED_TOKENS)
        rest = f"\n[The rest is left out. Read it in {path}.]" if left_out else ""
        note = NoteAdded(text=f"From {path}. {RUNS_A_SKILL}\n{head}{rest}\n", label=Label.OWNER)
        arguments = json.dumps({"command": named[1]} if named[1] else {}, ensure_ascii=False)
        return SkillInvocation((note,), call=Call(name=tool, arguments=arguments) if tool else None)

    def has_command(self, name: str) -> bool:
        if (status := self._skills.named(name)) and (problem := status.invocation_problem()):
            raise UsageError(problem)
        return bool(status)

    def is_invoked_by(self, message: str) -> bool:
        return bool((named := parse_invocation(message)) and self._skills.named(named[0]))

    def command_names(self) -> list[str]:
        return [normalize_name(each.name) for each in self._skills.usable()]

    def _for_model(self, fresh: bool = False) -> list[SkillStatus]:
        usable = self._skills.usable(fresh)
        return [x for x in usable if x.place != BUILT_IN and x.skill.file.for_model and self._can_read]

    def _built_in(self) -> list[SkillStatus]:
        built_in = [each for each in self._skills.all() if each.place == BUILT_IN and self._can_read]
        return [each for each in built_in if not self._skills.switched_off(each.skill)]

    def _entry(self, status: SkillStatus) -> ExtensionEntry:
        name, description = status.name, status.skill.file.description
        line = f"- {name}: {description} {status.problem}" if status.problem else self._line(status)
        details, body = f"A skill, to read: {line[2:]}", status.skill.file.body
        return ExtensionEntry(name, description, line, lambda: details, is_tool=False, instructions=body)

    def _line(self, status: SkillStatus) -> str:
        return f"- {status.name} ({self._skills.shown_path(status)}): {one_line(status.skill.file.description, 400)}"

    def _skill_list(self, skills: Sequence[SkillStatus]) -> list[str]:
        """List the skills. If not all fit, half the budget is for the workspace's own, and half for other names."""
        if len(kept := first_that_fit(map(self._line, skills), SKILL_TOKENS)) == len(skills):
            return kept
        kept = first_that_fit((self._line(each) for each in skills if each.place == "workspace"), SKILL_TOKENS // 2)
        names = ", ".join(each.name for each in skills[len(kept) :])
        rest = f"You also have: {names}." if estimate_tokens(names) <= SKILL_TOKENS // 2 else "You have many more."
        return [*kept, f"{rest} {_THE_REST}"]
