"""`Skills`: builds any agent's skill catalog and `/name` menu, and warns of skill folders that do not exist."""

from collections.abc import Iterable
from dataclasses import dataclass

from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.config.warnings import ConfigCheck
from yabby.core.notices import Notice
from yabby.core.skill_file import normalize_name
from yabby.core.text import one_line
from yabby.features.skills.catalog import SkillCatalog
from yabby.features.skills.profiles import SkillProfiles
from yabby.shared.workspaces import Workspaces
from yabby.workspace.approved import Approved


@dataclass
class Skills(ConfigCheck):
    _config: ConfigSource
    _workspaces: Workspaces
    _profiles: SkillProfiles

    def catalog(self, agent: str, approved: Approved | None = None) -> SkillCatalog:
        """Return an agent's skills. With `approved`, one in the workspace counts only as the owner has approved it."""
        return SkillCatalog(agent, self._workspaces.open(agent), approved, self._config, self._profiles)

    def menu(self, agent: str) -> dict[str, str]:
        """Return the skills that `/name` runs, with their descriptions."""
        config = self._config.current
        skills = self.catalog(agent).all() if agent in config.agents else []
        found = {normalize_name(x.name): x.summary for x in skills if not x.invocation_problem()}
        return {name: one_line(config.secrets.mask(description), 100) for name, description in sorted(found.items())}

    def config_problems(self, config: Config) -> Iterable[str]:
        folders = map(self._config.home.real_path, config.settings.skills.folders)
        return [
            Notice("skills.folders names {name}, and there is no such folder.", name=each)
            for each in folders
            if not each.is_dir()
        ]
