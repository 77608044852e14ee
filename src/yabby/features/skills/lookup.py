"""Looks up skills for the `yabby skills` commands, after a scan of the workspace, and gives their JSON fields."""

from dataclasses import asdict, dataclass
from typing import Any

from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.skills.catalog import SkillCatalog, SkillStatus
from yabby.features.skills.service import Skills
from yabby.shared.agents import Agents
from yabby.shared.workspaces import Workspaces
from yabby.ui.terminal.command_services import CommandServices


@dataclass
class SkillLookup(CommandServices):
    config: ConfigSource
    _agents: Agents
    _workspaces: Workspaces
    _skills: Skills

    def catalog(self, agent: str) -> SkillCatalog:
        """Return the agent's skills as its next turn would see them."""
        (tracker := self._workspaces.tracker(self._agents.named(agent))).catch_up(quietly=True)
        return self._skills.catalog(tracker.agent, tracker.approved)

    def fields(self, status: SkillStatus) -> dict[str, Any]:
        return {
            "name": status.name,
            "description": self.config.current.secrets.mask(status.skill.file.description),
            "path": str(status.skill.path),
            "ready": not status.problem,
            "reason": status.problem or None,
            "place": status.place,
            "source": (status.record and status.record.source) or None,
            "version": (status.record and status.record.version) or None,
            "needs": asdict(status.skill.file.needs),
            "hides": list(map(str, status.hides)),
        }


def find_skill(catalog: SkillCatalog, name: str) -> SkillStatus:
    if not (found := catalog.named(name.lstrip("/")) or catalog.named(name.rpartition("/")[2])):
        raise UsageError(Notice("There is no skill {name}. `yabby skills list --all` shows them.", name=repr(name)))
    return found
