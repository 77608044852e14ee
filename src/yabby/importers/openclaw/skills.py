"""Imports the skills that all agents share, and the settings of every skill. No profile is approved."""

import re
from contextlib import suppress
from typing import Any

from yabby.core.notices import Notice
from yabby.core.skill_file import normalize_name
from yabby.core.text_file import decode_any
from yabby.features.skills.folders import Skill, skills_under
from yabby.importers.config_draft import ConfigDraft, variable_name
from yabby.importers.copying import FolderCopier
from yabby.importers.openclaw.agent_list import AgentList
from yabby.importers.openclaw.credentials import SecretFinder
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.openclaw.source_home import SourceHome
from yabby.importers.report import comma_list
from yabby.importers.target import ImportTarget
from yabby.workspace import spellings

_SKILL_KEY = re.compile(r"""\bskillKey["']?\s*:\s*["']?([\w.-]+)""")


class SkillImporter:
    def __init__(self, source: SourceHome, agents: AgentList) -> None:
        self._source, self._report = source, source.report
        named = [source.path(each) for each in source.config["skills"]["load"]["extraDirs"].texts()]
        self._folders = [each for each in named if each.is_dir()]
        for each in [x for x in named if x not in self._folders]:
            self._report.skip(
                Notice("The skills in {name}", name=each),
                Notice("There is no such folder"),
                Notice("Add theirs to skills.folders."),
            )
        source.used.update(self._folders)
        self._own = [source.root / "skills", *(each for each in self._folders if each.is_relative_to(source.root))]
        roots = [x for each in agents.all for x in (*spellings(each.workspace, "skills"), *each.other_skill_folders)]
        self.found = [x for root in dict.fromkeys([*roots, *self._own, *self._folders]) for x in skills_under(root)]

    def import_settings(self, credentials: SecretFinder, draft: ConfigDraft) -> None:
        if outside := [str(each) for each in self._folders if each not in self._own]:
            draft.settings(("skills",), {"folders": outside})
        by_name = {normalize_name(each.path.parent.name): each for each in self.found}
        by_name |= {normalize_name(x): each for each in self.found for x in (each.name, *_keys(each))}
        absent = []
        for key, entry in self._source.config["skills"]["entries"].items():
            skill = by_name.get(normalize_name(key))
            name, is_off = normalize_name(skill.name if skill else key), entry["enabled"].flag() is False
            if not skill and not is_off:
                absent.append(key)
            with self._report.catching(Notice("The settings of the skill {key}", key=key)):
                fields = _fields(credentials, name, skill, entry)
                if fields["api_key"] or fields["env"] or (is_off and skill):
                    is_new = draft.table(("skills", "entries", name), {"enabled": False if is_off else None, **fields})
                    self._report.add("skill settings", name, is_new)
        if absent:
            why = Notice("They are not in this home, so they may have come with OpenClaw")
            self._report.skip(
                Notice("The skills {listed}", listed=comma_list(absent)),
                why,
                Notice("Get them with `yabby skills install`."),
            )

    def copy(self, target: ImportTarget) -> None:
        copier = FolderCopier(target, target.home.skills)
        for folder in [each for each in self._own if each.is_dir()]:
            copier.folder(folder, folder.name if (folder / "SKILL.md").exists() else "")
        copier.report_counts("skills", Notice("those for all agents"))
        for each in self.found:
            if each.file.problem:
                what = Notice("Using the skill {name}", name=self._source.name(each.path))
                self._report.skip(what, each.file.problem, Notice("Mend the copy."))
        if self.found:
            self._report.notes.append(
                Notice(
                    "No skill has been approved for a program, a host or a key. `yabby skills list` shows them, "
                    "and `yabby skills approve NAME` lets you look one over."
                )
            )


def _fields(credentials: SecretFinder, name: str, skill: Skill | None, entry: JsonNode) -> dict[str, Any]:
    """Return a skill's settings. Its key goes in `api_key`, so that the proxy adds it and no command sees it."""
    primary, variables = skill.file.needs.key if skill else "", dict(entry["env"].items())
    node = entry["apiKey"] or variables.pop(primary, JsonNode())
    api_key = credentials.secret(node, variable_name("skill", name, "key"))
    env = {}
    for key, each in variables.items():
        if value := credentials.setting(each, variable_name("skill", name, key), key, assume_secret=True):
            env[key] = value
    return {"api_key": api_key, "env": env}


def _keys(skill: Skill) -> list[str]:
    with suppress(OSError):
        if skill.digest:
            return _SKILL_KEY.findall(decode_any(skill.path.read_bytes()).text)[:1]
    return []
