"""Typer builds every command's parser before it runs one, which takes longer than a turn through the gateway."""

from copy import copy

import typer
from typer.main import get_command_name


def narrowed(whole: typer.Typer, name: str) -> typer.Typer | None:
    """`whole` with only the command or group of that name, if it has one."""
    part = copy(whole)
    part.registered_commands = [
        each for each in whole.registered_commands if name == (each.name or get_command_name(_name(each.callback)))
    ]
    part.registered_groups = [each for each in whole.registered_groups if each.name == name]
    for group in whole.registered_groups:
        if not group.name and group.typer_instance and (inner := narrowed(group.typer_instance, name)):
            part.add_typer(inner)
    return part if part.registered_commands or part.registered_groups else None


def _name(function: object) -> str:
    return str(getattr(function, "__name__", ""))
