"""`SourceHome`: read-only access to an OpenClaw home's settings, variables, files and databases."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from yabby.config.env_file import read_env
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.text_file import EncodingError, file_text
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.report import ImportReport, NotImportedError
from yabby.store.import_writer import ForeignDatabase

CONFIG_NAMES = ("openclaw.json", "clawdbot.json", "moltbot.json")
STATE = "state/openclaw.sqlite"
VARIABLE = re.compile(r"\$(\$?)\{([A-Z_][A-Z0-9_]*)\}")
OLD_HOME = r"\.(?:openclaw|clawdbot|moltbot)"
MAX_MEGABYTES = 50
MAX_JSON5_MEGABYTES = 2
MAX_INCLUDE_DEPTH, MAX_INCLUDES = 10, 1_000
MAX_NESTING = 50

_UNDER_A_HOME = re.compile(rf"(?:~|\$\{{?HOME\}}?|/|[A-Za-z]:)(?:.*?/)??{OLD_HOME}(-[\w-]+)?(?:/+(.*))?")
_DAMAGED = Notice("Stop OpenClaw, run `openclaw doctor`, and import again.")


class SourceHome:
    def __init__(
        self, folder: str, environment: Mapping[str, str], report: ImportReport, scratch: Path, exits: ExitStack
    ) -> None:
        """`scratch` takes the copies of its databases, and `exits` closes them."""
        self._environment, self.report, self._scratch, self._exits = environment, report, scratch, exits
        self._databases: dict[Path, ForeignDatabase | None] = {}
        root = Path(os.path.abspath(self._from_home(folder)))
        self.root = Path(os.path.realpath(root.parent if root.name in CONFIG_NAMES else root))
        file = next((self.root / each for each in CONFIG_NAMES if os.path.lexists(self.root / each)), None)
        if not (file or (self.root / "workspace").is_dir() or (self.root / STATE).exists()):
            cause = (
                Notice("{path} has no openclaw.json and no workspace.", path=self.root)
                if self.root.is_dir()
                else Notice("{path} is not a folder.", path=self.root)
            )
            raise UsageError(Notice.sentences(cause, Notice("Name OpenClaw's home, which is usually ~/.openclaw.")))
        includes = _Includes(self.root, self.path, report)
        document = includes.read(file) if file else {}
        if not isinstance(document, dict):
            raise UsageError(Notice("{file} must hold an object, in {{ }}.", file=file))
        self.used: set[Path] = set(includes.files)
        """Files and folders that the settings name, and that were read."""
        self.expanded: set[str] = set()
        self.variables: dict[str, str] = {}
        self.config = JsonNode(document, (), self.expand)
        self._read_variables()

    def _read_variables(self) -> None:
        env = self.config["env"]
        for name, node in [*env["vars"].items(), *env.items()]:
            if value := node.text():
                self.variables.setdefault(name.upper(), value)
        with self.report.catching(".env"):
            warnings: list[str] = []
            if (path := self.root / ".env").is_file():
                self.variables |= {name: value for name, value in read_env(path, warnings).items() if value}
            self.report.notes += warnings

    def variable(self, name: str) -> str | None:
        return self._environment.get(name, "").strip() or self.variables.get(name)

    def expand(self, text: str) -> str:
        def value(found: re.Match[str]) -> str:
            if found[1]:
                return found[0][1:]
            self.expanded.add(found[2])
            return self.variable(found[2]) or found[0]

        return VARIABLE.sub(value, text)

    def unset_in(self, text: str) -> list[str]:
        return [name for escaped, name in VARIABLE.findall(text) if not escaped and not self.variable(name)]

    def _from_home(self, text: str) -> str:
        home = self._environment.get("HOME")
        return home + text[1:] if home and f"{text}/".startswith("~/") else os.path.expanduser(text)

    def path(self, text: str, beside: Path | None = None) -> Path:
        """Resolve a path in the settings. What lay under ~/.openclaw, on any computer, now lies in this folder."""
        plain = Path(os.path.normpath((beside or self.root) / self._from_home(text.replace("\0", ""))))
        found = _UNDER_A_HOME.fullmatch(text.replace("\\", "/"))
        is_another_profile = found and found[1] and plain.exists()
        if not found or is_another_profile or (plain.is_relative_to(self.root) and text.startswith(("/", "~"))):
            return plain
        return Path(os.path.normpath(self.root / (found[2] or "")))

    def document(self, path: Path) -> JsonNode:
        """Read a JSON5 file. A missing one is empty, and so is a damaged one, which is reported."""
        if os.path.lexists(path):
            with self.report.catching(self.name(path)):
                return JsonNode(read_document(path))
        return JsonNode()

    def name(self, path: Path) -> str:
        return str(path).removeprefix(f"{self.root}/")

    def rows(self, path: Path, table: str, column: str = "", value: str = "") -> Iterator[dict[str, Any]]:
        """Yield as many rows as can be read, and report any damage."""
        if path not in self._databases:
            self._databases[path] = None
            with self.report.catching(self.name(path), _DAMAGED):
                if path.is_file():
                    copy = self._scratch / f"{len(self._databases)}.sqlite"
                    self._databases[path] = self._exits.enter_context(closing(ForeignDatabase(path, copy)))
        if database := self._databases[path]:
            with self.report.catching(Notice("Part of {table} in {name}", table=table, name=self.name(path)), _DAMAGED):
                yield from database.rows(table, column, value)

    def state(self, table: str) -> Iterator[dict[str, Any]]:
        return self.rows(self.root / STATE, table)


def parse_object(text: Any) -> JsonNode:
    """Parse a column or a line that holds a JSON object. Anything else gives an empty node."""
    try:
        value = json.loads(text)
    except (ValueError, TypeError, RecursionError):
        return JsonNode()
    return JsonNode(value if isinstance(value, dict) else None)


def read_text(path: Path) -> str:
    """Raises `UsageError`."""
    try:
        if path.stat().st_size > MAX_MEGABYTES * 1_000_000:
            raise UsageError(Notice("{path} is larger than the limit of {limit} MB.", path=path, limit=MAX_MEGABYTES))
        if not path.is_file():
            raise UsageError(Notice("{path} is not a regular file.", path=path))
        return file_text(path.read_bytes())
    except OSError as error:
        raise UsageError(Notice("{path} cannot be read: {why}.", path=path, why=error.strerror)) from None
    except EncodingError as error:
        raise UsageError(Notice("{path} cannot be read. {why}. Save it as UTF-8.", path=path, why=error)) from None


def read_document(path: Path) -> Any:
    """Read JSON5. Raises `UsageError`."""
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
        raise UsageError(Notice("{path} is nested too deeply.", path=path)) from None
    except ValueError as error:
        raise UsageError(
            Notice("{path} is not valid JSON5: {why}.", path=path, why=str(error).replace("<string>:", "line "))
        ) from None


class _Includes:
    """Resolves `$include`. A file that cannot be included is reported, and the rest is used."""

    def __init__(self, root: Path, locate: Callable[[str, Path], Path], report: ImportReport) -> None:
        self._root, self._locate, self._report = root, locate, report
        self.files: list[Path] = []

    def read(self, path: Path) -> Any:
        return self._resolved(read_document(path), (path,), 0)

    def _resolved(self, value: Any, chain: tuple[Path, ...], depth: int) -> Any:
        if depth > MAX_NESTING:
            raise UsageError(
                Notice("{chain} is nested more than {limit} levels deep.", chain=chain[-1], limit=MAX_NESTING)
            )
        if isinstance(value, list):
            return [self._resolved(each, chain, depth + 1) for each in value]
        if not isinstance(value, dict):
            return value
        own = {key: self._resolved(each, chain, depth + 1) for key, each in value.items() if key != "$include"}
        names, merged = value.get("$include", []), None
        for name in names if isinstance(names, list) else [names]:
            with self._report.catching(Notice("The $include of {name}, with any limits that it sets", name=name)):
                merged = _merged(merged, self._included(str(name), chain, depth))
        return _merged(merged, own) if own or merged is None else merged

    def _included(self, name: str, chain: tuple[Path, ...], depth: int) -> Any:
        path = Path(os.path.realpath(self._locate(name, chain[-1].parent)))
        if not path.is_relative_to(self._root):
            raise NotImportedError(
                Notice("It leads out of OpenClaw's home"), Notice("Put the file in there, and import again.")
            )
        if path in chain:
            raise NotImportedError(Notice("It includes itself"))
        if len(chain) > MAX_INCLUDE_DEPTH or len(self.files) >= MAX_INCLUDES:
            raise NotImportedError(
                Notice(
                    "There may be {limit} includes, {other} levels deep",
                    limit=f"{MAX_INCLUDES:,}",
                    other=MAX_INCLUDE_DEPTH,
                )
            )
        self.files.append(path)
        return self._resolved(read_document(path), (*chain, path), depth)


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, list) and isinstance(new, list):
        return [*old, *new]
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), each) for key, each in new.items()}
    return new
