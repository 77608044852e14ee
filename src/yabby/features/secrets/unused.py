"""`UnusedSecrets`: finds and deletes the keys that were stored only for an account which is being removed."""

from collections.abc import Iterable
from dataclasses import dataclass

from yabby.channels.specs import CHANNEL_SPECS
from yabby.config.env_file import save_env
from yabby.config.home import Home
from yabby.config.loader import Config
from yabby.shared.pasted_keys import PREFIX
from yabby.store.store import Store

_CHAT_APPS = (field.variable for spec in CHANNEL_SPECS.values() for field in spec.fields if field.variable)
_NAMED_BY_YABBY = (PREFIX, "CALENDAR_", "MCP_", *_CHAT_APPS)
"""A variable with a name of the owner's choosing stays, since a skill may use it by that name."""


@dataclass
class UnusedSecrets:
    _home: Home
    _store: Store

    def between(self, before: Config, after: Config) -> list[str]:
        unused = {each.upper() for each in before.variables} - {each.upper() for each in after.variables}
        unbound = (unused & before.saved.keys()) - self._store.bindings.all().keys()
        return sorted(each for each in unbound if each.startswith(_NAMED_BY_YABBY))

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            save_env(self._home.env, name, None)
