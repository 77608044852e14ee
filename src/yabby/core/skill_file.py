"""Reads and writes SKILL.md. People often write a header that is not valid YAML, so each field is read by itself."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from textwrap import dedent
from typing import Any

from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.text_file import EncodingError, file_text

MAX_BYTES = 256_000
MAX_HEAD = 20_000
MAX_NAME, MAX_DESCRIPTION = 64, 1024
RUNS_A_SKILL = "The next message runs this skill. Follow it, with what comes after its name as the input."
_INVOCATION = re.compile(r"[/／](?:skill\s+)?([^\s/,，:：]{1,100})(?:[\s,，:：]+(.*))?", re.S | re.I)
NAME = r"[^\W_][\w-]{0,63}"
"""The pattern for the name of a folder or a file that yabby makes."""

# A generated file may begin with comments that say so.
_HEAD = re.compile(
    r"(?:\s*<!--(?:(?!-->).)*+-->|\s*#[^\n]*\n)*+\s*---+[ \t]*\n(.*?\n)??(?:---+|\.\.\.)[ \t]*(?:\n|\Z)", re.S
)
_KEY = re.compile(r"""["']?([A-Za-z][\w-]*)["']?[ \t]*[:：](?!//)(.*)""")
_STRINGS = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|//.*""")
_VENDORS = ("clawdis", "clawdbot", "moltbot", "nanobot", "openclaw", "yabby")
"""The programs whose keys are read under `metadata`. A later one's keys win."""
_SYSTEMS = {"macos": "darwin", "mac": "darwin", "osx": "darwin", "windows": "win32"}


@dataclass(frozen=True)
class Needs:
    systems: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    any_program: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    key: str = ""
    """The variable for the skill's API key, which is optional unless it is among `variables` too."""
    settings: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    always: bool = False
    """Whether only `systems` must be met."""
    installers: tuple[str, ...] = ()
    """The author's words on how to get its programs. They are shown, and never run."""

    @property
    def all_variables(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (*self.variables, self.key))))


@dataclass(frozen=True)
class SkillFile:
    name: str
    description: str = ""
    body: str = ""
    text: str = ""
    """The whole file."""
    needs: Needs = Needs()
    for_owner: bool = True
    for_model: bool = True
    tool: str = ""
    """The tool that the skill's command calls directly."""
    problem: str = ""


def read(data: bytes, folder_name: str) -> SkillFile:
    if len(data) > MAX_BYTES:
        return SkillFile(
            folder_name, problem=Notice("SKILL.md is larger than the limit of {limit} bytes.", limit=f"{MAX_BYTES:,}")
        )
    try:
        text = file_text(data)
    except EncodingError as error:
        return SkillFile(folder_name, problem=Notice("SKILL.md cannot be read. {why}. Save it as UTF-8.", why=error))
    if not (head := _HEAD.match(text)) or len(head[0]) > MAX_HEAD:
        problem: str = Notice("SKILL.md must begin with its name and description, between two lines of ---.")
        if head:
            problem = Notice(
                "SKILL.md must begin with its name and description, between two lines of ---, in {limit} "
                "characters at most.",
                limit=f"{MAX_HEAD:,}",
            )
        return SkillFile(folder_name, problem=problem)
    fields, problem, needs = dict(_fields(dedent(head[1] or ""))), "", Needs()
    try:
        needs = _needs(_metadata(fields.get("metadata", "")))
    except ValueError as error:
        problem = Notice(
            "Its metadata cannot be read, so what it needs is unknown: {why}", why=one_line(str(error), 150)
        )
    name, description = (_scalar(fields.get(each, "")) for each in ("name", "description"))
    is_dispatched = _scalar(fields.get("command-dispatch", "")).lower() == "tool"
    return SkillFile(
        name=one_line(name or folder_name, MAX_NAME),
        description=one_line(description, MAX_DESCRIPTION),
        body=text[head.end() :].strip(),
        text=text,
        needs=needs,
        for_owner=_flag(_scalar(fields.get("user-invocable", "true"))),
        for_model=not _flag(_scalar(fields.get("disable-model-invocation", ""))),
        tool=_scalar(fields.get("command-tool", "")) if is_dispatched else "",
        problem=problem or ("" if description else Notice("SKILL.md has no description.")),
    )


def format_skill_file(name: str, description: str, body: str, needs: Needs, before: str = "") -> str:
    """Return a SKILL.md. It keeps the other fields of the text `before`, and its metadata if there are no `needs`."""
    requires = {key: each for key, each in (("bins", needs.programs), ("env", needs.variables)) if each}
    metadata: dict[str, object] = {"openclaw": {"requires": requires}} if requires else {}
    if needs.hosts:
        metadata["yabby"] = {"hosts": needs.hosts}
    fields = {"description": " ".join(description.split()), "metadata": metadata}
    lines = [f"{key}: {json.dumps(each, ensure_ascii=False)}" for key, each in fields.items() if each]
    old = _fields(dedent(head[1] or "")) if (head := _HEAD.match(before)) else ()
    replaced = ("", "name", "description", *(["metadata"] if fields["metadata"] else []))
    lines += [f"{key}:{each.rstrip()}" for key, each in old if key not in replaced]
    return "\n".join(["---", f"name: {name}", *lines, "---", "", body.strip(), ""])


def normalize_name(name: str) -> str:
    """Return the form in which names are compared, since a chat app's commands cannot have hyphens or spaces."""
    return re.sub(r"[\s_/:-]+", "-", name.strip().casefold())


def _fields(head: str) -> Iterator[tuple[str, str]]:
    """Yield each key with its raw value. Inside braces, a line at the margin begins no field."""
    key, lines, depth = "", list[str](), 0
    for line in head.split("\n"):
        if depth <= 0 and (found := _KEY.fullmatch(line)):
            yield key, "\n".join(lines)
            key, lines, line = found[1].lower().replace("_", "-"), [], found[2]
        elif line.startswith("#"):
            continue
        lines.append(line)
        if key == "metadata":
            bare = _STRINGS.sub("", line)
            depth += bare.count("{") - bare.count("}")
    yield key, "\n".join(lines)


def _yaml(value: str) -> Any:
    import yaml

    try:
        return yaml.safe_load(f"key: {value.expandtabs(2)}")["key"]
    except (yaml.YAMLError, RecursionError, TypeError) as error:
        raise ValueError(getattr(error, "problem", None) or Notice("it is nested too deeply")) from None


def _scalar(value: str) -> str:
    text = value.strip()
    if text[:1] in ("'", '"'):
        with suppress(ValueError):
            if isinstance(quoted := _yaml(text), str):
                return quoted.strip()
        return text[1:-1] if text[0] == text[-1] else text
    text = re.sub(r"\A[|>][-+0-9]*[ \t]*(?:#.*)?(?:\n|\Z)", "", text)
    return "" if text in ("~", "null") else " ".join(re.sub(r"\A(\S+)[ \t]+# .*\Z", r"\1", text).split())


def _flag(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "on", "1")


def _metadata(value: str) -> dict[str, Any]:
    """Parse the metadata, ignoring mistakes in the parts that belong to other programs."""
    try:
        return _mapping(value)
    except ValueError:
        parts = {key: each for key, each in _fields(dedent(value.strip("\n"))) if key in _VENDORS}
        if (not parts or value.lstrip().startswith("{")) and any(each in value.lower() for each in _VENDORS):
            raise
        return parts


def _mapping(value: Any) -> dict[str, Any]:
    """Parse a table. The specification allows only strings in `metadata`, so it may come as a string of JSON."""
    if isinstance(value, str) and value.strip():
        value = _braced(value.strip()) if value.lstrip().startswith("{") else _yaml(value)
        value = _braced(value) if isinstance(value, str) and value.startswith("{") else value
    return {str(key).lower(): each for key, each in value.items()} if isinstance(value, dict) else {}


def _braced(text: str) -> Any:
    with suppress(ValueError, RecursionError):  # far quicker, and enough for most
        return json.loads(re.sub(r",(?=\s*[}\]])", "", text))
    import json5

    with suppress(ValueError, RecursionError):
        return json5.loads(text)
    return _yaml(text)


def _names(value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, list) else re.split(r"[\s,]+", value) if isinstance(value, str) else []
    named = (each.get("name") if isinstance(each, dict) else each for each in items[:100])
    return tuple(dict.fromkeys(one_line(each, 200) for each in named if isinstance(each, str) and each.strip()))


def _needs(metadata: dict[str, Any]) -> Needs:
    own = {key: each for vendor in _VENDORS for key, each in _mapping(metadata.get(vendor)).items()}
    requires, installers = _mapping(own.get("requires")), own.get("install")
    labels = [x.get("label") for x in installers if isinstance(x, dict)] if isinstance(installers, list) else []
    return Needs(
        systems=tuple(_SYSTEMS.get(each.lower(), each.lower()) for each in _names(own.get("os"))),
        programs=_names(requires.get("bins")),
        any_program=_names(requires.get("anybins")),
        variables=_names(requires.get("env")),
        key=next(iter(_names(own.get("primaryenv"))), ""),
        settings=_names(requires.get("config")),
        hosts=_names(own.get("hosts")),
        always=_flag(own.get("always")),
        installers=_names(labels),
    )


def parse_invocation(text: str) -> tuple[str, str] | None:
    """Return the skill's name and the rest of the text, if the text may run a skill."""
    return (found[1], found[2] or "") if (found := _INVOCATION.fullmatch(text.strip())) else None
