"""`UnusedSecrets`: finds and deletes the keys that were stored only for an account which is being removed."""

from collections.abc import Iterable
from dataclasses import dataclass

from yabby.channels.specs import CHANNEL_SPECS
from yabby.config.env_file import save_env
from yabby.config.home import Home
from yabby.config.loader import Config
from yabby.features.skills.service import Skills
from yabby.shared.pasted_keys import PREFIX
from yabby.store.store import Store

_CHAT_APPS = (field.variable for spec in CHANNEL_SPECS.values() for field in spec.fields if field.variable)
_NAMED_BY_YABBY = (PREFIX, "CALENDAR_", "MCP_", *_CHAT_APPS)
"""A variable with a name of the owner's choosing stays, since they may use it elsewhere."""


@dataclass
class UnusedSecrets:
    _home: Home
    _store: Store
    _skills: Skills

    def between(self, before: Config, after: Config) -> list[str]:
        unused = {each.upper() for each in before.variables} - {each.upper() for each in after.variables}
        unbound = (unused & before.saved.keys()) - self._store.bindings.all().keys()
        names = {each for each in unbound if each.startswith(_NAMED_BY_YABBY)}
        return sorted(names - self._needed_by_skills(before.agents)) if names else []

    def _needed_by_skills(self, agents: Iterable[str]) -> set[str]:
        skills = (each.skill for agent in agents for each in self._skills.catalog(agent).all())
        return {name.upper() for each in skills for name in each.file.needs.all_variables}

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            save_env(self._home.env, name, None)
