"""`yabby config`: shows the settings in force, or changes one."""

import os
from typing import Annotated, Any

import tomlkit

from yabby.config import loader
from yabby.config.home import Home
from yabby.config.schema import SECRET_KEYS
from yabby.config.setting_keys import SettingKey
from yabby.config.source import ConfigSource
from yabby.config.toml_edits import save_setting
from yabby.core.notices import Notice
from yabby.core.secrets import Secrets
from yabby.shared.model_registry import ModelRegistry
from yabby.ui.terminal.command import Json, argument, command
from yabby.ui.terminal.output import print_result, warn


@command("config show")
def show(source: ConfigSource, models: ModelRegistry, as_json: Json = False) -> None:
    """Show the settings in force, with secrets hidden."""
    config = source.current
    shown = config.settings.model_dump(mode="json", exclude_none=True) | {"timezone": str(config.timezone)}
    shown["agents"] = {
        name: agent.model_dump(mode="json", exclude_none=True)
        | {"model": models.model_of(name), "workspace": str(config.workspaces[name])}
        for name, agent in config.agents.items()
    }
    shown = _without_secrets(shown, config.secrets)
    print_result(as_json, shown, tomlkit.dumps({key: value for key, value in shown.items() if value != {}}).strip())


def _without_secrets(value: Any, secrets: Secrets) -> Any:
    match value:
        case dict():
            return {key: "[hidden]" if key in SECRET_KEYS else _without_secrets(x, secrets) for key, x in value.items()}
        case list():
            return [_without_secrets(each, secrets) for each in value]
    return secrets.mask(value) if isinstance(value, str) else value


@command("config set", opens_home=False)  # so that it can mend a setting that keeps the home from opening
def save(
    home: Home,
    key: Annotated[str, argument("KEY", "Such as agents.main.model.")],
    value: Annotated[str, argument("VALUE", "Text, a number or a TOML list.")],
) -> None:
    """Change one setting, and leave the rest of config.toml as it is."""

    def check(text: str) -> None:
        loader.load_changed(home, os.environ, text, [SettingKey.named(key).path])

    home.create()
    save_setting(home.config, key, value, check)
    warn(Notice("Set {key} in {path}.", key=key, path=home.config))
