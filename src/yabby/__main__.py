"""Runs the `yabby` command for `python -m yabby`."""

from yabby.cli import main

main()
