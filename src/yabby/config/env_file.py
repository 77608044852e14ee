"""Reads .env, and the other small text files that the owner edits."""

import io
import os
import re
from pathlib import Path

from dotenv.parser import parse_stream

from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.text_file import EncodingError, decode, file_text
from yabby.workspace.disk import replace_file

MAX_BYTES = 1_000_000


def read_text(path: Path) -> str:
    """Return the file's text, or "" if there is no such file."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(
                Notice("{path} is larger than the limit of {limit} bytes.", path=path, limit=f"{MAX_BYTES:,}")
            )
        return file_text(path.read_bytes())
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise UsageError(Notice("{path} cannot be read: {why}.", path=path, why=error.strerror)) from None
    except EncodingError as error:
        raise UsageError(Notice("{path} cannot be read. {why}. Save it as UTF-8.", path=path, why=error)) from None


def write_text(path: Path, text: str, mode: int | None = None) -> None:
    """Write the text with the encoding and the line ends that the file has. A link is written through."""
    real = Path(os.path.realpath(path))
    try:
        file = decode(real.read_bytes() if real.exists() else b"")
        replace_file(real, file.encode(file.with_its_line_ends(text)), mode)
    except EncodingError as error:
        raise UsageError(Notice("{path} was not changed. {why}. Save it as UTF-8.", path=path, why=error)) from None


def read_env(path: Path, warnings: list[str]) -> dict[str, str]:
    """Return the variables, with names in upper case. No warning quotes a line, since it may hold a secret."""
    values: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(read_text(path))):
        source = binding.original.string
        where = Notice(
            "{path}, line {line}",
            path=path,
            line=binding.original.line + source[: len(source) - len(source.lstrip())].count(chr(10)),
        )
        if not binding.error and binding.key is None:
            continue
        if binding.key is None or binding.value is None or not re.fullmatch(r"[A-Za-z_][\w.-]*", binding.key, re.A):
            warnings.append(Notice("{where} is ignored: it is not of the form NAME=value.", where=where))
            continue
        name, value = binding.key.upper(), binding.value.strip()
        if name in values and values[name] != value:
            warnings.append(
                Notice("{where} sets {name} again, to another value. The later one is used.", where=where, name=name)
            )
        values[name] = value
    return values


def save_env(path: Path, name: str, value: str | None) -> None:
    """Set `name`, or with None remove it. Every other line stays as it is."""
    bindings = parse_stream(io.StringIO(read_text(path)))
    text = "".join(each.original.string for each in bindings if (each.key or "").upper() != name)
    if value is not None:
        quoted = value.replace("\\", "\\\\").replace("'", "\\'")
        gap = "\n" if text and not text.endswith("\n") else ""
        text += f"{gap}{name}='{quoted}'\n"
    write_text(path, text, 0o600)
