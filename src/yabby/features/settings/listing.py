"""Lists settings for the model, with their values and meanings, and without any key's value."""

import json
from pathlib import Path

from yabby.config.loader import Config
from yabby.config.setting_keys import SettingKey
from yabby.config.toml_edits import written_value
from yabby.features.settings.secret_values import HIDDEN, variables_of
from yabby.features.settings.values import keys_under, value_at, value_in_force


def listing(config: Config, file: Path, key: SettingKey) -> str:
    """The whole file gives what is set and names the tables. A key or a table gives every value, with its meaning."""
    written = written_value(file, ())
    if not key.path:
        keys = [
            x for x in keys_under(key, config) if len(x.path) == 1 or value_at(config, x.path) not in (None, x.default)
        ]
        tables = [f"{each}: {each.meaning}" for each in key.children() if each.is_table]
        heading = "Get one of these tables to see all its keys, their defaults and their meanings:"
        return "\n".join([*(_line(config, each, written) for each in keys), heading, *tables])
    keys = list(keys_under(key, config))
    explained = {each.pattern: each for each in reversed(keys)}.values()
    lines = [_line(config, x, written) + (f"  # {x.meaning}" if x.meaning and x in explained else "") for x in keys]
    possible = [each for each in key.descendants() if each.meaning and not each.is_table]
    unused = [each for each in possible if each.pattern not in {x.pattern for x in keys}]
    return (
        "\n".join([*lines, *(f"{_with_placeholders(each, key)}: {each.meaning}" for each in unused)]) or "It is empty."
    )


def _line(config: Config, key: SettingKey, file: dict[str, object]) -> str:
    written: object = file
    for step in key.path:
        written = written.get(step) if isinstance(written, dict) else None
    if (value := value_in_force(config, key)) is None:
        return f"{key} is not set"
    shown = written if variables_of([written]) else HIDDEN if key.is_secret else value
    return config.secrets.mask(f"{key} = {json.dumps(shown, ensure_ascii=False)}")


def _with_placeholders(key: SettingKey, above: SettingKey) -> str:
    return ".".join([*above.path, *(each.replace("*", "NAME") for each in key.pattern[len(above.path) :])])
