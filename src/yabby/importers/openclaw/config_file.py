"""Reads openclaw.json and files like it: JSON5, with `$include`."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from yabby.core.errors import UsageError
from yabby.core.text_file import EncodingError, file_text
from yabby.importers.report import ImportReport, NotImportedError

MAX_MEGABYTES = 50
MAX_JSON5_MEGABYTES = 2
MAX_INCLUDE_DEPTH, MAX_INCLUDES = 10, 1_000
MAX_NESTING = 50


def read_text(path: Path) -> str:
    """Raises `UsageError`."""
    try:
        if path.stat().st_size > MAX_MEGABYTES * 1_000_000:
            raise UsageError(f"{path} is larger than the limit of {MAX_MEGABYTES} MB.")
        if not path.is_file():
            raise UsageError(f"{path} is not a regular file.")
        return file_text(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    except EncodingError as error:
        raise UsageError(f"{path} cannot be read. {error}. Save it as UTF-8.") from None


def read_document(path: Path) -> Any:
    """Raises `UsageError`."""
    text = read_text(path)
    try:
        try:
            return json.loads(text)  # the json5 library is some thousand times slower
        except ValueError:
            if len(text) > MAX_JSON5_MEGABYTES * 1_000_000:
                raise
            import json5

            return json5.loads(text)
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid JSON5: {str(error).replace('<string>:', 'line ')}.") from None


class Includes:
    """Resolves `$include`. A file that cannot be included is reported, and the rest is used."""

    def __init__(self, root: Path, locate: Callable[[str, Path], Path], report: ImportReport) -> None:
        self._root, self._locate, self._report = root, locate, report
        self.files: list[Path] = []

    def read(self, path: Path) -> Any:
        return self._resolved(read_document(path), (path,), 0)

    def _resolved(self, value: Any, chain: tuple[Path, ...], depth: int) -> Any:
        if depth > MAX_NESTING:
            raise UsageError(f"{chain[-1]} is nested more than {MAX_NESTING} levels deep.")
        if isinstance(value, list):
            return [self._resolved(each, chain, depth + 1) for each in value]
        if not isinstance(value, dict):
            return value
        own = {key: self._resolved(each, chain, depth + 1) for key, each in value.items() if key != "$include"}
        names, merged = value.get("$include", []), None
        for name in names if isinstance(names, list) else [names]:
            with self._report.catching(f"The $include of {name}, with any limits that it sets"):
                merged = _merged(merged, self._included(str(name), chain, depth))
        return _merged(merged, own) if own or merged is None else merged

    def _included(self, name: str, chain: tuple[Path, ...], depth: int) -> Any:
        path = Path(os.path.realpath(self._locate(name, chain[-1].parent)))
        if not path.is_relative_to(self._root):
            raise NotImportedError("It leads out of OpenClaw's home", "Put the file in there, and import again.")
        if path in chain:
            raise NotImportedError("It includes itself")
        if len(chain) > MAX_INCLUDE_DEPTH or len(self.files) >= MAX_INCLUDES:
            raise NotImportedError(f"There may be {MAX_INCLUDES:,} includes, {MAX_INCLUDE_DEPTH} levels deep")
        self.files.append(path)
        return self._resolved(read_document(path), (*chain, path), depth)


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, list) and isinstance(new, list):
        return [*old, *new]
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), each) for key, each in new.items()}
    return new
