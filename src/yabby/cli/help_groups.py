"""Sorts the commands in `yabby --help` by what they are for."""

from typing import Any

from typer.core import TyperGroup

PANELS = {
    "Begin": ("open", "setup", "agent", "import", "doctor"),
    "Keep it running": ("gateway", "service", "status", "stop", "resume", "config", "backup", "restore"),
    "What it knows and does": ("memory", "cron", "sessions", "context", "usage", "log"),
    "Stay in charge": ("approvals", "rules", "grants", "secrets", "changes", "undo"),
    "Give it more": ("channels", "pairing", "skills", "tools", "mcp", "install", "browser", "google"),
}


class GroupedHelp(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        panels = {name: panel for panel, names in PANELS.items() for name in names if name in self.commands}
        self.commands = {name: self.commands[name] for name in (*panels, *self.commands)}
        for name, panel in panels.items():
            vars(self.commands[name])["rich_help_panel"] = panel
        super().format_help(ctx, formatter)
