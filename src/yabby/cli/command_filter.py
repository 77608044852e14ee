"""Speeds up the start of `yabby` by giving Typer only the command that was typed."""

from copy import copy

import typer


def narrowed(whole: typer.Typer, name: str) -> typer.Typer | None:
    """Return a copy of `whole` with only the command or group of that name, or None if it has none."""
    part = copy(whole)
    part.registered_commands = [
        each for each in whole.registered_commands if each.callback and name == (each.name or each.callback.__name__)
    ]
    part.registered_groups = [each for each in whole.registered_groups if each.name == name]
    for group in whole.registered_groups:
        if not group.name and group.typer_instance and (inner := narrowed(group.typer_instance, name)):
            part.add_typer(inner)
    return part if part.registered_commands or part.registered_groups else None
