"""`yabby config`."""

import os
from typing import Any

from yabby.app import App, Home, config
from yabby.app.config_file import save_setting
from yabby.app.settings import SECRET_KEYS, heartbeat_of
from yabby.cli.output import out, print_json, warn
from yabby.core.secrets import Secrets
from yabby.models import catalog


def show(app: App, as_json: bool) -> None:
    now = app.config
    shown = now.settings.model_dump(mode="json", exclude_none=True)
    shown["timezone"] = str(now.timezone)
    shown["agents"] = {
        name: {
            **agent.model_dump(mode="json", exclude_none=True),
            "model": app.resolve_model(agent.model or catalog.default(now.providers)),
            "workspace": str(now.workspaces[name]),
        }
        for name, agent in now.agents.items()
    }
    shown = _hidden(shown, now.secrets)
    if as_json:
        print_json(shown)
    else:
        import tomlkit

        out(tomlkit.dumps({key: value for key, value in shown.items() if value != {}}).strip())


def _hidden(value: Any, secrets: Secrets) -> Any:
    match value:
        case dict():
            return {key: "[hidden]" if key in SECRET_KEYS else _hidden(each, secrets) for key, each in value.items()}
        case list():
            return [_hidden(each, secrets) for each in value]
    return secrets.mask(value) if isinstance(value, str) else value


def save(key: str, value: str) -> None:
    """Needs no `App`, so that it can mend a setting that keeps one from starting."""
    home = Home.of(os.environ)
    home.create()

    def check(text: str) -> None:
        for name, agent in config.load(home, os.environ, text).agents.items():
            if key.lower().replace("-", "_") in (f"agents.{name}.heartbeat", f"agents.{name}.active_hours"):
                heartbeat_of(agent)

    save_setting(home.config, key, value, check)
    warn(f"Set {key} in {home.config}.")
