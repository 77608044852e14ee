"""Lists the features, each of which has a folder here, and imports their modules by name.

- `feature.py` has `FEATURE`, which lists its tools, services, requests and chat commands.
- `commands.py` has its `yabby` commands. `cli/commands.py` imports it only when one of them is typed.
- `page.py` has `ROUTES`, its part of the web app. Its templates are in the feature's `templates` folder.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType

FEATURE_NAMES = (
    "language",
    *("stop", "interruptions", "conversation", "approvals", "files", "shell", "web", "rules", "memory", "messaging"),
    *("history", "waiting", "subagents", "undo", "providers", "jobs", "skills", "scripts", "mcp", "extensions"),
    *("browser", "media", "mail", "calendar"),
    *("settings", "chat_apps", "install", "manual", "learning"),
    *("status", "usage", "activity", "xray", "secrets", "pairing", "backup", "push"),
)
"""Tools are listed in the prompt, commands are listed in /help, and hooks are called in this order."""


def feature_modules(module: str) -> list[ModuleType]:
    """Import the module of this name from each feature that has one."""
    folder = Path(__file__).parent
    return [
        import_module(f"{__name__}.{name}.{module}")
        for name in FEATURE_NAMES
        if (folder / name / f"{module}.py").exists()
    ]
