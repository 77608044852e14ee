"""Looks up what a setting's value is in a `Config`, with its default where it is not set."""

from collections.abc import Iterator
from typing import Any

from yabby.config.loader import Config
from yabby.config.setting_keys import KeyPath, SettingKey
from yabby.models import catalog


def value_at(config: Config, path: KeyPath) -> Any:
    """Return the value or the table, or None if there is none."""
    found: Any = config.settings.model_copy(update={"agents": config.agents})
    for step in path:
        found = found.get(step) if isinstance(found, dict) else getattr(found, step, None)
    return found


def value_in_force(config: Config, key: SettingKey) -> Any:
    if (value := value_at(config, key.path)) is not None:
        return value
    if key.path == ("timezone",):
        return str(config.timezone)
    if key.pattern == ("agents", "*", "model"):
        return catalog.default(config.providers)
    if key.pattern[:2] == ("providers", "*") and key.path[1] in config.providers:
        return getattr(config.providers[key.path[1]], key.path[2]) or None
    return key.default


def keys_under(key: SettingKey, *configs: Config) -> Iterator[SettingKey]:
    """Yield the key itself or, for a table, every key below it that any of the settings have."""
    if not key.is_table:
        yield key
        return
    names = [name for each in configs for name in value_at(each, key.path) or ()] if key.has_free_names else []
    for child in key.children(names):
        yield from keys_under(child, *configs)
