"""One agent's skills: which there are, which can be used, and why not."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from yabby.app import profiles, wiring
from yabby.app.folder_set import FolderSet
from yabby.core.errors import YabbyError
from yabby.core.kit import Profile
from yabby.core.skill_file import same_name
from yabby.sandbox import programs
from yabby.workspace import Approved, Workspace
from yabby.workspace.folder import spellings
from yabby.workspace.skill_records import LENT, Record, Records
from yabby.workspace.skills import Skill, digests, hash_of, skills_under

if TYPE_CHECKING:
    from yabby.app.app import App

BUILT_IN = "built in"
_BUNDLED = Path(__file__).parents[1] / "skills"


@dataclass(frozen=True)
class Shelved:
    skill: Skill
    place: str
    """workspace, home, folder or built in."""
    problem: str = ""
    record: Record | None = None
    hides: tuple[Path, ...] = ()
    """Others of its name."""

    @property
    def name(self) -> str:
        return self.skill.name


class SkillShelf:
    def __init__(self, app: "App", agent: str, workspace: Workspace, approved: Approved | None = None) -> None:
        """With `approved`, a skill of the workspace counts only as the owner has approved it."""
        self._app, self._now, self._agent = app, app.config, agent
        self._workspace, self._approved = workspace, approved
        self._records = Records(app.home.skill_records)
        self._shelved: list[Shelved] | None = None
        self._lent = FolderSet()
        self._found: dict[str, str | None] = {}

    def all(self, fresh: bool = False) -> list[Shelved]:
        """In the order in which they count: the workspace's own first."""
        if fresh or self._shelved is None:
            self._found.clear()
            self._shelved = self._scan()
        return self._shelved

    def with_the_hidden(self) -> list[Shelved]:
        records, skills = self._records.all(), self._on_disk()
        return [Shelved(x, place, record=records.get(self._records.key(x.folder))) for place, x in skills]

    def usable(self, fresh: bool = False) -> list[Shelved]:
        return [each for each in self.all(fresh) if not each.problem]

    def named(self, name: str, fresh: bool = False) -> Shelved | None:
        """By its own name, or its folder's."""
        every, wanted = self.all(fresh), same_name(name)
        own = [each for each in every if same_name(each.name) == wanted]
        return next(iter(own or [x for x in every if same_name(x.skill.path.parent.name) == wanted]), None)

    def shown_path(self, each: Shelved) -> str:
        return f"{each.skill.folder}/{each.skill.path.name}".removeprefix(f"{self._workspace.root}/")

    def _roots(self) -> Iterator[tuple[str, Path]]:
        yield from (("workspace", each) for each in spellings(self._workspace.root, "skills"))
        yield "home", self._app.home.skills
        yield from (("folder", self._app.home.root / os.path.expanduser(x)) for x in self._now.settings.skills.folders)
        yield BUILT_IN, _BUNDLED

    def _on_disk(self) -> list[tuple[str, Skill]]:
        return [
            (x, skill) for x, root in self._roots() for skill in (_bundled() if x == BUILT_IN else skills_under(root))
        ]

    def _scan(self) -> list[Shelved]:
        found: dict[str, Shelved] = {}
        skills = self._on_disk()
        try:
            self._note_what_is_lent([skill for _, skill in skills])
            records, damage = self._records.all() if skills else {}, ""
        except YabbyError as error:
            records, damage = {}, str(error)
        self._lent = FolderSet([*self._always_lent(), *self._workspace.roots, *self._records.lent(records)])
        for place, skill in skills:
            if first := found.get(key := same_name(skill.name)):
                found[key] = replace(first, hides=(*first.hides, skill.path))
                continue
            each = Shelved(skill, place, record=records.get(self._records.key(skill.folder)))
            problem = skill.file.problem or self.switched_off(skill) or (damage if place != "workspace" else "")
            found[key] = replace(each, problem=problem or self._unapproved(each) or self._lack(each))
        return list(found.values())

    def _lack(self, each: Shelved) -> str:
        """Only yabby's own word is passed on as the way to mend it."""
        lack, ways = self.lacking(each.skill), each.skill.file.needs.installers
        return f"It is not set up yet. The owner runs: {ways[0]}" if lack and ways and each.place == BUILT_IN else lack

    def _note_what_is_lent(self, skills: Sequence[Skill]) -> None:
        """A folder that is lent for one turn stays in doubt after it. The skills that were there before are pinned."""
        if not (lent := [each for each in self._workspace.roots if each != self._workspace.root]):
            return
        places = [*(Path(os.path.realpath(root)) for _, root in self._roots()), *(each.folder for each in skills)]
        lent = list(filter(FolderSet(places).overlaps, lent))
        known = self._records.lent(self._records.all()) if lent else []
        if not (new := [each for each in lent if each not in known]):
            return
        doubted = FolderSet([*known, *self._always_lent()])
        with self._records.changing() as records:
            for folder in filter(FolderSet(new).overlaps, (each.folder for each in skills)):
                key = self._records.key(folder)
                old = records.get(key) or Record(hash="")
                with suppress(OSError, ValueError):
                    if not (old.source or self._is_exposed(folder, doubted)):
                        records[key] = old.model_copy(update={"hash": hash_of(digests(folder))})
            records.update({f"{each}{LENT}": Record(hash="") for each in new})

    def _always_lent(self) -> list[Path]:
        return [wiring.real_folder(self._app, each) for each in self._now.lent]

    def _is_exposed(self, folder: Path, lent: FolderSet) -> bool:
        """Whether any agent can write there."""
        return lent.overlaps(folder) or self._now.used_workspaces.overlaps(folder)

    def switched_off(self, skill: Skill) -> str:
        if profiles.entry_of(self._now, skill).enabled is False:
            return "It is turned off in the settings."
        patterns = self._now.agents[self._agent].skills if self._agent in self._now.agents else []
        return "" if wiring.matches(skill.name.lower(), patterns) else f"It is not in agents.{self._agent}.skills."

    def _is_own(self, skill: Skill) -> bool:
        return _is_in(skill.folder, self._workspace.root) and self._workspace.is_self(skill.folder / "SKILL.md")

    def _unapproved(self, each: Shelved) -> str:
        skill, advice = each.skill, f"Look it over with: yabby skills approve {same_name(each.name)}"
        is_own = self._is_own(skill)
        if self._approved and each.place == "workspace":
            is_as_approved = not is_own or self._approved.digest(skill.folder / skill.path.name) == skill.digest
            if not (is_as_approved and self._has_approved_links(skill, self._approved)):
                return "It has a change that waits for your answer."
        if is_own:
            return ""
        is_exposed = self._is_exposed(skill.folder, self._lent)
        if each.record and (each.record.source or is_exposed):
            try:
                is_same = hash_of(digests(skill.folder)) == each.record.hash
            except (OSError, ValueError) as error:
                return f"It cannot be checked: {error}"
            return "" if is_same else f"It has changed since you approved it. {advice}"
        return f"It is in a folder that an agent can change, or could. {advice}" if is_exposed else ""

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

    def lacking(self, skill: Skill) -> str:
        needs, lacks = skill.file.needs, []
        if needs.systems and sys.platform not in needs.systems:
            return f"It is only for {', '.join(needs.systems).replace('darwin', 'macOS').replace('win32', 'Windows')}."
        if missing := [each for each in needs.programs if not self._program(each)]:
            lacks.append(f"the program {' and '.join(missing)}")
        if needs.any_program and not any(map(self._program, needs.any_program)):
            lacks.append(f"one of the programs {', '.join(needs.any_program)}")
        unset = [each for each in needs.variables if not profiles.value_of(self._app, skill, each)]
        lacks += [f"{each} (`yabby secrets set {each}`)" for each in unset]
        lacks += [f"the setting {each}" for each in needs.settings if not self._setting(each)]
        return f"It needs {'; '.join(lacks)}." if lacks and not needs.always else ""

    def _program(self, name: str) -> str | None:
        if name not in self._found:
            self._found[name] = programs.find(name, self._app.environment.get("PATH", os.defpath))
        return self._found[name]

    def _setting(self, path: str) -> bool:
        def step(value: Any, key: str) -> Any:
            table = vars(value) if isinstance(value, BaseModel) else value
            return table.get(key) if isinstance(table, dict) else None

        return bool(reduce(step, path.lower().split("."), self._now.settings))

    def profile(self, skill: Skill) -> Profile:
        """Raises `OSError` or `ValueError` if its files cannot be read."""
        return profiles.of_folder(self._app, skill)


@cache
def _bundled() -> tuple[Skill, ...]:
    """Like the code, they change only with a restart."""
    return tuple(skills_under(_BUNDLED))


def _is_in(path: Path, folder: Path) -> bool:
    """Many times quicker than `is_relative_to`, and it is asked of each skill at each turn."""
    return f"{path}/".startswith(f"{folder}".rstrip("/") + "/")
