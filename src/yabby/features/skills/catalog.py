"""`SkillCatalog`: lists one agent's skills, and says why any of them cannot be used."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, reduce
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from yabby import extras
from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.core.skill_file import normalize_name
from yabby.core.skill_profile import SkillProfile
from yabby.core.text import matches_any
from yabby.features.skills.folders import Skill, digests, hash_of, skills_under
from yabby.features.skills.profiles import SkillProfiles, entry_of
from yabby.features.skills.records import LENT, SkillRecord, SkillRecords
from yabby.paths import is_inside
from yabby.sandbox import toolchains
from yabby.workspace import Workspace, spellings
from yabby.workspace.approved import Approved
from yabby.workspace.folder_set import FolderSet

BUILT_IN = "built in"
_SUMMARIES = {
    "email": Notice("Go through the inbox, and summarise, answer, send or clear out mail."),
    "make-document": Notice("Make a Word document, an Excel sheet or a PowerPoint deck."),
    "make-video": Notice("Make a narrated video with slides and subtitles, as an MP4."),
    "news-digest": Notice("A short digest of the news on your topics, once or every day."),
    "write-skill": Notice("Write or improve a skill, so that a procedure can be repeated."),
    "youtube-drive": Notice("Upload a video to YouTube, or share a large file by a Google Drive link."),
}
_BUNDLED = Path(__file__).parents[2] / "skills"


@dataclass(frozen=True)
class SkillStatus:
    skill: Skill
    place: str
    """The place where the skill was found: workspace, home, folder or built in."""
    problem: str = ""
    record: SkillRecord | None = None
    hides: tuple[Path, ...] = ()
    """The paths of other skills with the same name."""

    @property
    def name(self) -> str:
        return self.skill.name

    @property
    def summary(self) -> str:
        """What the skill does, for the owner. The description of a built-in one is worded for the model."""
        description = self.skill.file.description
        return _SUMMARIES.get(self.name, description) if self.place == BUILT_IN else description

    def invocation_problem(self, by_owner: bool = True, is_job: bool = False) -> Notice | None:
        """Return why `/name` cannot run this skill, if so."""
        file, problem = self.skill.file, self.problem
        if not problem and not (file.for_owner or is_job):
            problem = Notice("Its author has left it to the agent to choose.")
        if not problem and not (file.for_model or by_owner):
            problem = Notice("Only you may start it, and this job is not in your words alone.")
        return Notice("The skill {name} cannot be used. {why}", name=self.name, why=problem) if problem else None


class SkillCatalog:
    def __init__(
        self, agent: str, workspace: Workspace, approved: Approved | None, config: ConfigSource, profiles: SkillProfiles
    ) -> None:
        """`approved`, if given, makes a skill of the workspace count only as the owner has approved it."""
        self._agent, self._workspace, self._approved = agent, workspace, approved
        self._config, self._current, self._profiles = config, config.current, profiles
        self._records = SkillRecords(config.home.skill_records)
        self._statuses: list[SkillStatus] | None = None
        self._lent = FolderSet()
        self._program = cache(lambda name: toolchains.find(name, config.environment.get("PATH", os.defpath)))

    def all(self, fresh: bool = False) -> list[SkillStatus]:
        """Return the skills in order of precedence, the workspace's own first."""
        if fresh or self._statuses is None:
            self._program.cache_clear()
            self._statuses = self._scan()
        return self._statuses

    def all_including_hidden(self) -> list[SkillStatus]:
        records, skills = self._records.all(), self._on_disk()
        return [SkillStatus(x, place, record=records.get(self._records.key(x.folder))) for place, x in skills]

    def installed(self) -> list[SkillStatus]:
        """Return the skills that yabby has installed, also those that another of the same name hides."""
        return [each for each in self.all_including_hidden() if each.record and each.record.source]

    def installed_as(self, name: str) -> SkillStatus | None:
        return next((each for each in self.installed() if normalize_name(each.name) == normalize_name(name)), None)

    def usable(self, fresh: bool = False) -> list[SkillStatus]:
        return [each for each in self.all(fresh) if not each.problem]

    def named(self, name: str, fresh: bool = False) -> SkillStatus | None:
        """Find a skill by its own name, or else by its folder's."""
        every, wanted = self.all(fresh), normalize_name(name)
        own = [each for each in every if normalize_name(each.name) == wanted]
        return next(iter(own or [x for x in every if normalize_name(x.skill.path.parent.name) == wanted]), None)

    def shown_path(self, status: SkillStatus) -> str:
        return f"{status.skill.folder}/{status.skill.path.name}".removeprefix(f"{self._workspace.root}/")

    def _roots(self) -> Iterator[tuple[str, Path]]:
        yield from (("workspace", each) for each in spellings(self._workspace.root, "skills"))
        yield "home", self._config.home.skills
        for folder in self._current.settings.skills.folders:
            yield "folder", self._config.home.root / os.path.expanduser(folder)
        yield BUILT_IN, _BUNDLED

    def _on_disk(self) -> list[tuple[str, Skill]]:
        by_place = [(place, _bundled() if place == BUILT_IN else skills_under(root)) for place, root in self._roots()]
        return [(place, skill) for place, skills in by_place for skill in skills]

    def _scan(self) -> list[SkillStatus]:
        found: dict[str, SkillStatus] = {}
        skills = self._on_disk()
        try:
            self._note_what_is_lent([skill for _, skill in skills])
            records, damage = self._records.all() if skills else {}, ""
        except YabbyError as error:
            records, damage = {}, Notice.of(error)
        self._lent = FolderSet([*self._always_lent(), *self._workspace.roots, *self._records.lent(records)])
        for place, skill in skills:
            if first := found.get(key := normalize_name(skill.name)):
                found[key] = replace(first, hides=(*first.hides, skill.path))
                continue
            each = SkillStatus(skill, place, record=records.get(self._records.key(skill.folder)))
            problem = skill.file.problem or self.switched_off(skill) or (damage if place != "workspace" else "")
            found[key] = replace(each, problem=problem or self._unapproved(each) or self._missing_requirements(each))
        return list(found.values())

    def _missing_requirements(self, status: SkillStatus) -> str:
        """Return what the skill lacks. Only a built-in skill's setup command is trusted, and so passed on."""
        lack, ways = self.lacking(status.skill), status.skill.file.needs.installers
        if lack and ways and status.place == BUILT_IN:
            return Notice.sentences(Notice("It is not set up yet."), _how_to_set_up(ways[0]))
        return lack

    def _note_what_is_lent(self, skills: Sequence[Skill]) -> None:
        """Record newly lent folders, whose skills need approval from then on. Those there already are pinned."""
        if not (lent := [each for each in self._workspace.roots if each != self._workspace.root]):
            return
        places = [*(Path(os.path.realpath(root)) for _, root in self._roots()), *(each.folder for each in skills)]
        lent = list(filter(FolderSet(places).overlaps, lent))
        known = self._records.lent(self._records.all()) if lent else []
        if not (new := [each for each in lent if each not in known]):
            return
        exposed = FolderSet([*known, *self._always_lent()])
        with self._records.changing() as records:
            for folder in filter(FolderSet(new).overlaps, (each.folder for each in skills)):
                key = self._records.key(folder)
                old = records.get(key) or SkillRecord(hash="")
                with suppress(OSError, ValueError):
                    if not (old.source or self._is_exposed(folder, exposed)):
                        records[key] = old.model_copy(update={"hash": hash_of(digests(folder))})
            records.update({f"{each}{LENT}": SkillRecord(hash="") for each in new})

    def _always_lent(self) -> list[Path]:
        return [self._config.home.real_path(each) for each in self._current.lent]

    def _is_exposed(self, folder: Path, lent: FolderSet) -> bool:
        """Whether any agent can write in the folder."""
        return lent.overlaps(folder) or self._current.used_workspaces.overlaps(folder)

    def switched_off(self, skill: Skill) -> str:
        if entry_of(self._current, skill).enabled is False:
            return Notice("It is turned off in the settings.")
        patterns = self._current.agents[self._agent].skills if self._agent in self._current.agents else []
        is_allowed = matches_any(skill.name.lower(), patterns)
        return "" if is_allowed else Notice("It is not in agents.{agent}.skills.", agent=self._agent)

    def is_own(self, skill: Skill) -> bool:
        """Whether the skill is among the workspace's self files, whose changes have cards of their own."""
        return is_inside(skill.folder, self._workspace.root) and self._workspace.is_self(skill.folder / "SKILL.md")

    def is_approved(self, status: SkillStatus) -> bool:
        """Whether the skill's text is the owner's own, or is as they approved it."""
        return not self._unapproved(status)

    def _unapproved(self, status: SkillStatus) -> str:
        skill, is_own = status.skill, self.is_own(status.skill)
        if self._approved and status.place == "workspace":
            is_as_approved = not is_own or self._approved.digest(skill.folder / skill.path.name) == skill.digest
            if not (is_as_approved and self._has_approved_links(skill, self._approved)):
                return Notice("It has a change that waits for your answer.")
        if is_own:
            return ""
        is_exposed = self._is_exposed(skill.folder, self._lent)
        if not (is_exposed or (status.record and status.record.source)):
            return ""
        command = f"yabby skills approve {normalize_name(status.name)}"
        advice = Notice("To look it over, have the agent's skills tool approve it, or run: {command}", command=command)
        if status.record:
            try:
                is_same = hash_of(digests(skill.folder)) == status.record.hash
            except (OSError, ValueError) as error:
                return Notice("It cannot be checked: {why}", why=error)
            return "" if is_same else Notice.sentences(Notice("It has changed since you approved it."), advice)
        return Notice.sentences(Notice("It is in a folder that an agent can change, or could."), advice)

    def _has_approved_links(self, skill: Skill, approved: Approved) -> bool:
        if skill.path.parent == skill.folder:
            return True
        root, nodes = self._workspace.root, approved.nodes()
        links = [Path(os.path.realpath(x.parent), x.name) for x in skill.path.parents if x.is_symlink()]
        return all(
            (node := nodes.get(str(each.relative_to(root)))) and node.content == os.readlink(each)
            for each in links
            if each.is_relative_to(root)
        )

    def lacking(self, skill: Skill, show: Callable[[str], str] = str, with_commands: bool = True) -> str:
        """Say what the skill lacks. `show` formats each name, which the skill's author has chosen."""
        needs, lacks = skill.file.needs, []
        if needs.systems and sys.platform not in needs.systems:
            systems = ", ".join(map(show, needs.systems)).replace("darwin", "macOS").replace("win32", "Windows")
            return Notice("It is only for {systems}.", systems=systems)
        if missing := [show(each) for each in needs.programs if not self._program(each)]:
            lacks.append(Notice("the program {names}", names=Notice.joined(" and ", missing)))
        if needs.any_program and not any(map(self._program, needs.any_program)):
            lacks.append(Notice("one of the programs {names}", names=Notice.joined(", ", map(show, needs.any_program))))
        for name in map(show, self.unset_variables(skill)):
            lacks.append(Notice("{name} (`yabby secrets set {name}`)", name=name) if with_commands else Notice.of(name))
        lacks += [Notice("the setting {name}", name=show(each)) for each in needs.settings if not self._setting(each)]
        return Notice("It needs {why}.", why=Notice.joined("; ", lacks)) if lacks and not needs.always else ""

    def unset_variables(self, skill: Skill) -> list[str]:
        return [each for each in skill.file.needs.variables if not self._profiles.value_of(skill, each)]

    def _setting(self, path: str) -> bool:
        def step(value: Any, key: str) -> Any:
            table = vars(value) if isinstance(value, BaseModel) else value
            return table.get(key) if isinstance(table, dict) else None

        return bool(reduce(step, path.lower().split("."), self._current.settings))

    def profile(self, skill: Skill) -> SkillProfile:
        """Return the skill's profile. Raises `OSError` or `ValueError` if its files cannot be read."""
        return self._profiles.of_folder(skill)


def _how_to_set_up(command: str) -> Notice:
    if command.startswith("yabby install "):
        return extras.how_to_install(command.rpartition(" ")[2])
    return Notice("The owner runs: {command}", command=command)


@cache
def _bundled() -> tuple[Skill, ...]:
    """Return the built-in skills, which like the code change only with a restart."""
    return tuple(skills_under(_BUNDLED))
