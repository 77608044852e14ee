"""Reads and changes config.toml. A key that is not understood is a warning; a value that is not, an error."""

import difflib
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError

from yabby.config.env_file import read_text, write_text
from yabby.config.schema import SECRET_KEYS, Settings, SettingsTable, is_secret_name
from yabby.core.errors import UsageError

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_NAME = re.compile(r"\w[\w-]{0,63}")


@dataclass
class ConfigReader:
    """One reading of config.toml, which also collects its warnings, secrets and variables."""

    path: Path
    variable: Callable[[str], str | None]
    warnings: list[str]
    secrets: dict[str, str] = field(default_factory=dict)
    plain_variables: set[str] = field(default_factory=set)
    """Variables that settings other than secrets use."""

    def settings(self, text: str) -> Settings:
        try:
            return Settings.model_validate(self._value(tomllib.loads(text), Settings, ()))
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f"{self.path} is not valid TOML: {error}.{_toml_hint(text, str(error))}") from None
        except RecursionError:
            raise UsageError(f"{self.path} is nested too deeply.") from None
        except ValidationError as error:
            found = ((".".join(map(str, each["loc"])), each["msg"]) for each in error.errors())
            problems = (f"{key}: {message.removeprefix('Value error, ')}" for key, message in found)
            raise UsageError(f"{self.path}: {'; '.join(problems)}.") from None

    def _value(self, value: Any, wanted: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, str) or (type(value) is int and path[-1] in SECRET_KEYS):
            return self._expand(str(value), path)
        if isinstance(value, bool) and wanted is not bool:
            return str(value).lower()  # otherwise true would pass for the number 1
        if isinstance(value, list):
            return [self._value(each, None, path) for each in value]
        if isinstance(value, dict) and wanted == dict[str, str]:  # these keys are ids, which are kept as they are
            texts = {key.strip(): self._value(each, str, (*path, key)) for key, each in value.items()}
            return {key: each for key, each in texts.items() if each is not None}
        if not isinstance(value, dict) or not (fields := _fields(wanted, value)):
            return value
        table: dict[str, Any] = {}
        for spelling, inner in value.items():
            key = _fold(spelling, wanted)
            where = ".".join((*path, spelling))
            if key in table:
                raise UsageError(f"{self.path}: {where} is set twice, in two spellings. Remove one.")
            if key not in fields:
                self.warnings.append(f"{self.path}: unknown key {where} is ignored.{_suggestion(key, fields, path)}")
            elif not (_NAME.fullmatch(key) or path == ("skills", "entries")):
                raise UsageError(f"{self.path}: the name in {where} may hold only letters, digits, - and _.")
            else:
                table[key] = self._value(inner, fields[key], (*path, key))
        return table

    def _expand(self, text: str, path: tuple[str, ...]) -> str | None:
        where, is_secret = ".".join(path), path[-1] in SECRET_KEYS
        if path[-2:-1] in (("env",), ("headers",)):
            is_secret = is_secret_name(path[-1])
        names = [name for escaped, name in _VARIABLE.findall(text) if not escaped]
        if unset := [name for name in names if not self.variable(name)]:
            problem = f"{self.path}: {where} needs {unset[0]}, which is set neither in the environment nor in .env."
            if not is_secret:
                raise UsageError(problem)
            self.warnings.append(problem)  # only what uses this secret need fail
            return None
        text = _VARIABLE.sub(lambda found: found[0][1:] if found[1] else self.variable(found[2]) or "", text)
        if is_secret:
            variables = {name.upper(): self.variable(name) or "" for name in names}
            self.secrets |= variables or {where: re.sub(r"^(?:Bearer|Basic) ", "", text.strip())}
        else:
            self.plain_variables |= {name.upper() for name in names}
        return text


def _is_table(wanted: Any) -> bool:
    return isinstance(wanted, type) and issubclass(wanted, SettingsTable)


def _fold(key: str, wanted: Any) -> str:
    key = key.strip() if wanted == dict[str, str] else key.strip().lower()
    return re.sub(r"[- ]", "_", key) if _is_table(wanted) else key


def _fields(wanted: Any, given: Any) -> dict[str, Any]:
    """Return the keys that a table of type `wanted` takes, with their types. A dict takes the `given` keys."""
    if get_origin(wanted) is dict:
        return {_fold(key, wanted): get_args(wanted)[1] for key in given}
    return {name: each.annotation for name, each in wanted.model_fields.items()} if _is_table(wanted) else {}


def _all_keys(wanted: Any = Settings, path: str = "") -> Iterator[str]:
    for key, inner in _fields(wanted, ["name"]).items():
        key = "NAME" if get_origin(wanted) is dict else key
        yield path + key
        yield from _all_keys(inner, f"{path}{key}.")


def _suggestion(key: str, siblings: dict[str, Any], path: tuple[str, ...]) -> str:
    elsewhere = [each for each in _all_keys() if each.rpartition(".")[2] == key]
    if elsewhere and not difflib.get_close_matches(key, siblings, 1, 0.8):
        table = elsewhere[0].rpartition(".")[0].replace("agents.NAME", "agents.main")
        return f" It belongs under [{table}]." if table else " It belongs at the top, before any [table]."
    if near := difflib.get_close_matches(key, siblings, 1):
        return f" Did you mean {'.'.join((*path, near[0]))}?"
    return f" The keys here are {', '.join(siblings)}."


def _toml_hint(text: str, error: str) -> str:
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    if re.search(r"[“”‘’＝，【】\u00a0\u3000]", line):
        return " That line has curly quotes, full-width punctuation or an unusual space: type the plain kind."
    if line.startswith("```"):
        return " Remove the ``` lines: they are only the frame of an example."
    if "\\" in line:
        return " Write a path that has backslashes in 'single quotes'."
    return ' Text goes in "double quotes".' if "Invalid value" in error else ""


def save_setting(path: Path, key: str, value: str, check: Callable[[str], object], add: bool = False) -> None:
    """Set one key or `add` to its list, if `check` accepts the result. Comments and ${NAME} stay as they are."""
    import tomlkit

    document = table = _document(path)
    wanted: Any = Settings
    steps = key.split(".")
    for at, step in enumerate(steps):
        name, fields = _fold(step, wanted), _fields(wanted, [step])
        if name not in fields or not isinstance(table, MutableMapping):
            hint = _suggestion(name, fields, tuple(steps[:at])) if fields else ""
            raise UsageError(f"There is no setting {key}.{hint}")
        spelling = next((each for each in table if _fold(each, wanted) == name), name)
        wanted = fields[name]
        if at == len(steps) - 1:
            old = table.get(spelling, [])
            table[spelling] = [*(old if isinstance(old, list) else [old]), value] if add else _typed(value)
        else:
            if spelling not in table:
                table[spelling] = tomlkit.table(is_super_table=at < len(steps) - 2)
            table = table[spelling]
    check(text := tomlkit.dumps(document))
    write_text(path, text)


def save_table(
    path: Path, keys: tuple[str, ...], fields: Mapping[str, object], check: Callable[[str], object] | None
) -> str:
    """Set several keys of one table, and return the new text. Without `check` it is not saved."""
    import tomlkit

    document = table = _document(path)
    for at, key in enumerate(keys):
        if (spelling := next((each for each in table if each.lower() == key), key)) not in table:
            table[spelling] = tomlkit.table(is_super_table=at < len(keys) - 1)
        table = table[spelling]
    for key, value in fields.items():
        table[next((each for each in table if _fold(each, SettingsTable) == key), key)] = value
    text = tomlkit.dumps(document)
    if check:
        check(text)
        write_text(path, text)
    return text


def remove_table(path: Path, section: str, name: str) -> None:
    document = _document(path)
    for table in [each for key, each in document.items() if key.lower() == section]:
        for key in [each for each in table if each.lower() == name]:
            del table[key]
    write_text(path, document.as_string())


def _document(path: Path) -> Any:
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    try:
        return tomlkit.parse(read_text(path))
    except TOMLKitError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Mend it by hand first.") from None


def _typed(value: str) -> object:
    """Return the value as a number or a list if it reads as one, or else as the text that it is."""
    try:
        typed = tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return value
    return typed if isinstance(typed, list | str) or str(typed) == value.strip() else value
