"""Writes docs/reference/ from the commands' help and the lines under the settings' keys.

Run it after changing either: .venv/bin/python scripts/reference.py
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo
from typer.core import TyperArgument, TyperGroup
from typer.main import get_command

from yabby.cli.commands import FIRST_WORDS, build_cli
from yabby.config.schema import Settings, SettingsTable
from yabby.config.setting_keys import meanings_of

FOLDER = Path(__file__).parents[1] / "docs/reference"
SHARED_FROM = 3
"""An option that so many commands have is explained once."""

_MARK = "<!-- Written by scripts/reference.py. Change the code, and run that. -->"
_TYPES = {str: "text", int: "integer", float: "number", bool: "true or false", list: "list", dict: "table of text"}
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
_PLACEHOLDERS = {"agents": ["ID"], "channels": ["KIND", "ACCOUNT"]}
_PAGES = {
    "providers": "models",
    "approvals": "approvals",
    "gateway": "gateway",
    "memory": "memory",
    "channels": "chat-apps/README",
    "skills": "skills",
    "mcp": "mcp",
    "browser": "browser",
    "screen": "media",
    "images": "media",
    "speech": "media",
    "mail": "mail",
}


class UndescribedError(Exception):
    pass


def pages() -> dict[Path, str]:
    return {
        FOLDER / "commands.md": commands_page(get_command(build_cli(FIRST_WORDS))),
        FOLDER / "settings.md": settings_page(Settings),
    }


def commands_page(root: Any) -> str:
    commands = list(_commands(root, "yabby"))
    shared = _shared_options(commands)
    lines = [
        "# Command reference",
        _MARK,
        "Every command, argument and option. `-h` shows the same in a terminal. [Commands](../start/commands.md) has "
        "the exit statuses, the JSON\nand the chat's commands. These options mean the same wherever a command does not "
        "explain its own:",
        "\n".join(shared),
    ]
    for name, command in commands:
        summary = _described(name, command.help)
        if name.count(" ") < 2:
            lines.append(f"## {name}")
        if isinstance(command, TyperGroup) and command is not root:
            alone = " Alone, it is `list`." if command.invoke_without_command and "list" in command.commands else ""
            lines.append(summary + alone)
            continue
        parameters = sorted(_shown(command), key=lambda each: not _is_argument(each))
        own = [entry for each in parameters if (entry := _entry(name, each)) not in shared]
        lines += filter(None, [f"**`{' '.join([name, *map(_usage, parameters)])}`**\\\n{summary}", "\n".join(own)])
    return "\n\n".join(lines) + "\n"


def _commands(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    yield name, command
    inner = getattr(command, "commands", {})
    for word in sorted(inner) if name == "yabby" else inner:
        if not inner[word].hidden:
            yield from _commands(inner[word], f"{name} {word}")


def _shared_options(commands: list[tuple[str, Any]]) -> list[str]:
    """Return the entries of the options that many commands have. An option with several meanings gets its commonest."""
    options = [(name, x) for name, each in commands for x in _shown(each) if not _is_argument(x)]
    by_flag: dict[str, str] = {}
    for (flag, entry), count in Counter((x.opts[0], _entry(name, x)) for name, x in options).most_common():
        if count >= SHARED_FROM:
            by_flag.setdefault(flag, entry)
    return list(by_flag.values())


def _shown(command: Any) -> list[Any]:
    return [each for each in command.params if not each.hidden]


def _is_argument(parameter: Any) -> bool:
    return isinstance(parameter, TyperArgument)


def _value(parameter: Any) -> str:
    """Return what stands for a parameter's value: a name, or the choices."""
    kind = parameter.type_descriptor.annotation
    kind = get_args(kind)[0] if get_origin(kind) is list else kind
    is_a_choice = isinstance(kind, type) and issubclass(kind, Enum)
    return str(parameter.metavar or ("|".join(x.value for x in kind) if is_a_choice else parameter.name.upper()))


def _usage(parameter: Any) -> str:
    if _is_argument(parameter):
        text = _value(parameter)
        return text if parameter.required or text.startswith("[") else f"[{text}]"
    text = " | ".join([parameter.opts[0], *parameter.secondary_opts[:1]])
    text += "" if parameter.is_flag else f" {_value(parameter)}"
    return (text if parameter.required else f"[{text}]") + ("..." if parameter.multiple else "")


def _entry(command: str, parameter: Any) -> str:
    if _is_argument(parameter):
        name = _value(parameter).replace("[", "").replace("]", "")
    else:
        name = ", ".join([*parameter.opts, *parameter.secondary_opts])
        name += "" if parameter.is_flag else f" {_value(parameter)}"
    least, most, default = parameter.min, parameter.max, parameter.default
    facts = [_described(f"{command} {name}", parameter.help)]
    if least is not None:
        facts.append(f"At least {least:,}." if most is None else f"From {least:,} to {most:,}.")
    if default is not None and default is not False and default != "":
        facts.append(f"Default: `{default}`.")
    return f"- `{name}`: {' '.join(facts)}"


def settings_page(root: type[SettingsTable]) -> str:
    lines = [
        "# Settings reference",
        _MARK,
        "Every key of `config.toml`. [Settings](../start/settings.md) has an example, and says how the file is read. "
        "A list holds text, and\none text can stand for a list of one.",
        *_tables(root, [], "Before any table."),
    ]
    return "\n\n".join(lines) + "\n"


def _tables(table: type[SettingsTable], path: list[str], summary: str) -> Iterator[str]:
    meanings, rows, inner = meanings_of(table), [], list[str]()
    for key, field in table.model_fields.items():
        meaning = _described(".".join([*path, key]), meanings.get(key))
        kind, depth = field.annotation, 0
        while get_origin(kind) is dict:
            kind, depth = get_args(kind)[1], depth + 1
        if isinstance(kind, type) and issubclass(kind, SettingsTable):
            names = _PLACEHOLDERS.get(key, ["NAME"] * depth)
            more = f" [More](../guides/{_PAGES[key]}.md)." if not path and key in _PAGES else ""
            about = " ".join(filter(None, (meaning, kind.__doc__)))
            inner += _tables(kind, [*path, key, *names], about + more)
        else:
            cells = (f"`{key}`", _type(field.annotation, field.metadata), _default(field), meaning)
            rows.append(f"| {' | '.join(each.replace('|', '&#124;') for each in cells)} |")
    yield f"## `[{'.'.join(path)}]`" if path else "## At the top"
    yield summary
    yield "\n".join(["| Key | Type | Default | Meaning |", "|---|---|---|---|", *rows])
    yield from inner


def _type(kind: Any, limits: list[Any]) -> str:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _type(inner[0], [*limits, *(x for each in inner[1:] for x in getattr(each, "metadata", ()))])
    if origin in (Union, UnionType):
        return " or ".join(_type(each, limits) for each in inner if each is not NoneType)
    if origin is Literal:
        return ", ".join(f"`{each}`" for each in inner)
    bounds = [f"{sign} {getattr(x, name):,}" for x in limits for name, sign in _BOUNDS.items() if hasattr(x, name)]
    return f"{_TYPES[origin or kind]} {', '.join(bounds)}".strip()


def _default(field: FieldInfo) -> str:
    if (value := field.get_default(call_default_factory=True)) in (None, "", [], {}):
        return ""
    return f"`{value:_}`" if type(value) is int and value >= 100_000 else f"`{json.dumps(value)}`"


def _described(name: str, text: str | None) -> str:
    if not (text and text.strip()):
        raise UndescribedError(f"{name} has no description.")
    return " ".join(text.split())


def main() -> None:
    try:
        written = pages()
    except UndescribedError as error:
        sys.exit(f"{error} A command needs a docstring, an option its help=, and a setting a string under it.")
    FOLDER.mkdir(exist_ok=True)
    for path, text in written.items():
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
