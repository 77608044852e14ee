"""The `yabby` command. Each command imports what it needs when it runs, which keeps `--help` quick."""

from yabby.cli.main import main

__all__ = ["main"]
