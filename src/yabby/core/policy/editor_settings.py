"""Finds the folder settings of VS Code and Zed that can name a program."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from yabby.core.text_file import file_text

_MAX_BYTES = 200_000
_NAMES_A_PROGRAM = re.compile(
    r"(?:path|command|cmd|executable|interpreter|args|arguments|env|shell|runtime|tsdk|binary|home|tools)$"
    r"|^(?:terminal|tasks?|mcp|context_servers|external|security)$",
    re.I,
)
_HOLDS_PATTERNS = re.compile(r"(?:exclude|associations|patterns|^folders)$", re.I)


def risky_entries(data: bytes) -> set[str]:
    """Return the settings that can name a program. A file that cannot be read as JSON is one such entry."""
    import json5  # only for such a file

    with suppress(ValueError, RecursionError):
        if len(data) <= _MAX_BYTES:
            return set(_risky(json5.loads(file_text(data).strip() or "{}"), ""))
    return {repr(data)}


def _risky(value: object, prefix: str) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _risky(each, prefix)
    for key, each in value.items() if isinstance(value, dict) else ():
        if _HOLDS_PATTERNS.search(key):
            continue
        if not isinstance(each, bool | int | float) and any(map(_NAMES_A_PROGRAM.search, key.split("."))):
            yield f"{prefix}{key} {json.dumps(each)}"
        else:
            yield from _risky(each, f"{prefix}{key}.")
