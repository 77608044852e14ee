"""`OwnSkills`: tells the agent's own skills, which learning may change or archive, from all the others."""

import os
from dataclasses import dataclass
from pathlib import Path

from yabby.config.source import ConfigSource
from yabby.core.skill_file import normalize_name
from yabby.features.skills.catalog import SkillStatus
from yabby.features.skills.service import Skills
from yabby.runtime.changes.tracker import ChangeTracker
from yabby.workspace import spellings

_MARKS_OF_A_DOWNLOAD = (".clawhub", ".clawdhub", ".git")


@dataclass
class OwnSkills:
    _skills: Skills
    _config: ConfigSource

    def every(self, tracker: ChangeTracker) -> list[SkillStatus]:
        """Return all the agent's skills, installed and built-in ones too."""
        return self._skills.catalog(tracker.agent, tracker.approved).all_including_hidden()

    def approved(self, tracker: ChangeTracker) -> list[SkillStatus]:
        """Return the skills whose text is trusted. A card would not name any other among its untrusted sources."""
        catalog = self._skills.catalog(tracker.agent, tracker.approved)
        return list(filter(catalog.is_approved, catalog.all()))

    def by_path(self, tracker: ChangeTracker) -> dict[str, SkillStatus]:
        """Return the own skills that are as the owner has approved them, by the path of their SKILL.md."""
        return {tracker.workspace.show(x.skill.path): x for x in self.every(tracker) if _is_own(x, tracker)}

    def path_for_new(self, tracker: ChangeTracker, name: str) -> str | None:
        """Return where a new skill would go, or None if it would take another's place, or keys meant for another."""
        names = [*self._config.current.settings.skills.entries]
        names += (text for each in self.every(tracker) for text in (each.name, each.skill.path.parent.name))
        root = tracker.workspace.root
        folder: Path = next(iter(spellings(root, "skills")), root / "skills")
        is_plain_folder = not folder.is_symlink() and (folder.is_dir() or not folder.exists())
        if name in map(normalize_name, names) or not is_plain_folder or os.path.lexists(folder / name):
            return None
        return f"{folder.name}/{name}/SKILL.md"


def _is_own(status: SkillStatus, tracker: ChangeTracker) -> bool:
    skill = status.skill
    is_installed = bool(status.record and status.record.source)
    is_installed |= any(os.path.lexists(skill.folder / each) for each in _MARKS_OF_A_DOWNLOAD)
    # No link leads to it, and it has a folder of its own below `skills`.
    is_plain = skill.path.parent == skill.folder and tracker.workspace.root in skill.folder.parent.parents
    is_approved = not skill.file.problem and tracker.approved.digest(skill.path) == skill.digest
    return status.place == "workspace" and is_plain and is_approved and not is_installed
