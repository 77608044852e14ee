"""Reads and writes the header comment that declares a script as a tool: its description, arguments and hosts.

# description: Speak a text, listen to the result, and try again until they match.
# arguments:
#   text: string, what to say
#   tries: integer = 5
#   speed: slow|fast?
# hosts: api.example.org
# timeout: 300
"""

import json
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.text_file import EncodingError, file_text

MAX_BYTES = 1_000_000
MAX_ARGUMENTS = 50
INTERPRETERS = {".py": "python3", ".sh": "bash", ".bash": "bash", ".js": "node", ".mjs": "node", ".rb": "ruby"}
TYPES: dict[str, Any] = {
    **dict.fromkeys(("string", "str", "text", "path"), str),
    **dict.fromkeys(("integer", "int"), int),
    **dict.fromkeys(("number", "float"), float),
    **dict.fromkeys(("boolean", "bool"), bool),
    **dict.fromkeys(("list", "array"), list[Any]),
    **dict.fromkeys(("object", "dict"), dict[str, Any]),
}
ARGUMENT_SYNTAX = Notice(
    "TYPE[? | = DEFAULT][, what it is], where TYPE is string, integer, number, boolean, list, object or a|b|c"
)

_COMMENT = re.compile(r"\s*(?:#|//) ?(.*)")
_FIELD = re.compile(r"\s*(description|arguments|args|hosts|timeout)\s*[:：]\s*(.*)", re.I)
_ARGUMENT = re.compile(r"\s*(?:- )?([A-Za-z]\w{0,63})\s*[:：]\s*(.*)", re.A)
_KIND = re.compile(
    r"""([\w.-]+(?: *\| *[\w.-]+)*) *(\?)?"""
    r"""(?: *= *("(?:[^"\\]|\\.)*"|'[^']*'|\[.*?\]|\{.*?\}|[^,，]*))? *(?:[,，] *(.*))?"""
)


@dataclass(frozen=True)
class Argument:
    name: str
    choices: tuple[str, ...]
    """The allowed values, or a single key of `TYPES`."""
    is_required: bool
    default: Any
    description: str


@dataclass(frozen=True)
class ScriptFile:
    description: str = ""
    arguments: tuple[Argument, ...] = ()
    hosts: tuple[str, ...] = ()
    timeout: float | None = None
    interpreter: str = ""
    """The start of the command that runs it."""
    problem: str = ""


def file_extension(file_name: str) -> str:
    return f".{file_name.rpartition('.')[2].lower()}" if "." in file_name else ""


def is_script(file_name: str, start: bytes) -> bool:
    return file_extension(file_name) in INTERPRETERS or start.startswith(b"#!")


def read(data: bytes, file_name: str) -> ScriptFile:
    try:
        if len(data) > MAX_BYTES:
            raise ValueError(Notice("It is larger than the limit of {limit} bytes.", limit=f"{MAX_BYTES:,}"))
        return _read(file_text(data).lstrip().split("\n"), file_name)
    except EncodingError as error:
        return ScriptFile(problem=Notice("{why}. Save it as UTF-8.", why=error))
    except ValueError as error:
        return ScriptFile(problem=Notice.of(error))


def _read(lines: list[str], file_name: str) -> ScriptFile:
    by_extension = INTERPRETERS.get(file_extension(file_name), "")
    interpreter = lines.pop(0)[2:].strip() if lines[0].startswith("#!") else by_extension
    fields: dict[str, list[str]] = {}
    key, indent = "", 0
    for line in filter(str.strip, lines):
        if not (comment := _COMMENT.fullmatch(line)):
            break
        depth = len(comment[1]) - len(comment[1].lstrip())
        if (found := _FIELD.fullmatch(comment[1])) and (not key or depth <= indent):
            key, indent = found[1].lower().replace("args", "arguments"), depth
            fields[key] = [found[2]]
        elif key and (depth > indent or (key == "arguments" and _ARGUMENT.fullmatch(comment[1]))):
            fields[key].append(comment[1])
        else:
            key = ""
    description, hosts, timeout = (" ".join(fields.get(x, [])).strip() for x in ("description", "hosts", "timeout"))
    if not description:
        raise ValueError(Notice("It does not begin with a comment such as “# description: What it does.”"))
    if not interpreter:
        raise ValueError(Notice("It needs a first line such as #!/bin/bash, or an ending such as .py."))
    if timeout and not re.fullmatch(r"[1-9][0-9]{0,4} ?s?", timeout):
        raise ValueError(Notice("Its timeout must be a number of seconds, such as 300."))
    arguments = [_argument(x) for x in fields.get("arguments", []) if x.strip().lower() not in ("", "none")]
    if len({each.name.lower() for each in arguments}) < len(arguments) or len(arguments) > MAX_ARGUMENTS:
        raise ValueError(Notice("It may have {limit} arguments, each with a name of its own.", limit=MAX_ARGUMENTS))
    seconds = float(timeout.rstrip("s")) if timeout else None
    sites = tuple(re.findall(r"""[^\s,，"'\[\]]+""", hosts))
    return ScriptFile(one_line(description, 1024), tuple(arguments), sites, seconds, interpreter)


def _argument(line: str) -> Argument:
    named = _ARGUMENT.fullmatch(line.rstrip())
    kind = _KIND.fullmatch(named[2]) if named else None
    if not (named and kind and ("|" in kind[1] or kind[1].lower() in TYPES)):
        raise ValueError(
            Notice(
                "The argument “{line}” must read NAME: {syntax}.",
                line=one_line(line, 80),
                syntax=ARGUMENT_SYNTAX,
            )
        )
    choices = tuple(map(str.strip, kind[1].split("|"))) if "|" in kind[1] else (kind[1].lower(),)
    default: Any = kind[3] and kind[3].strip().strip("'")
    if default and (default.startswith('"') or TYPES.get(kind[1].lower(), str) is not str):
        with suppress(ValueError):
            default = json.loads(default)
    return Argument(named[1], choices, not kind[2] and kind[3] is None, default, one_line(kind[4] or "", 300))


def with_header(code: str, mark: str, description: str, arguments: dict[str, str], more: dict[str, str]) -> str:
    """Put the header comment at the top of a script, after any line that names the interpreter."""
    first, _, rest = code.lstrip().partition("\n") if code.lstrip().startswith("#!") else ("", "", code)
    lines = [f"description: {description}", *(["arguments:"] if arguments else [])]
    lines += [f"  {name}: {kind}" for name, kind in arguments.items()]
    lines += [f"{name}: {value}" for name, value in more.items() if value]
    header = [f"{mark} {' '.join(each.splitlines())}" for each in lines]
    return "\n".join([*([first] if first else []), *header, mark, rest.strip("\n"), ""])


def tool_name(file_name: str) -> str:
    return re.sub(r"[\s.-]+", "_", posixpath.splitext(file_name)[0].casefold())
