"""Reads config.toml. A key that is not understood is a warning; a value that is not, an error."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from yabby.config.schema import SECRET_KEYS, Settings, is_secret_name
from yabby.config.setting_keys import fields_of, fold, suggestion
from yabby.core.errors import UsageError
from yabby.core.notices import Notice

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_NAME = re.compile(r"\w[\w-]{0,63}")
_WRONG_TYPES = {
    "int": Notice("Input should be a valid integer"),
    "float": Notice("Input should be a valid number"),
    "bool": Notice("Input should be a valid boolean"),
    "string": Notice("Input should be a valid string"),
    "list": Notice("Input should be a valid list"),
}


def variables_in(text: str) -> list[str]:
    """Return the name of each ${NAME} in a setting's text."""
    return [name for escaped, name in _VARIABLE.findall(text) if not escaped]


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
            hint = _toml_hint(text, str(error))
            raise UsageError(
                Notice.sentences(Notice("{path} is not valid TOML: {why}.", path=self.path, why=error), hint)
            ) from None
        except RecursionError:
            raise UsageError(Notice("{path} is nested too deeply.", path=self.path)) from None
        except ValidationError as error:
            found = ((".".join(map(str, each["loc"])), _what_is_wrong(each)) for each in error.errors())
            problems = (Notice("{key}: {why}", key=key, why=why) for key, why in found)
            raise UsageError(Notice("{path}: {names}.", path=self.path, names=Notice.joined("; ", problems))) from None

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
        if not isinstance(value, dict) or not (fields := fields_of(wanted, value)):
            return value
        table: dict[str, Any] = {}
        for spelling, inner in value.items():
            key = fold(spelling, wanted)
            where = ".".join((*path, spelling))
            if key in table:
                raise UsageError(
                    Notice("{path}: {where} is set twice, in two spellings. Remove one.", path=self.path, where=where)
                )
            if key not in fields:
                problem = Notice("{path}: unknown key {where} is ignored.", path=self.path, where=where)
                self.warnings.append(Notice.sentences(problem, suggestion(key, fields, path)))
            elif not (_NAME.fullmatch(key) or path == ("skills", "entries")):
                raise UsageError(
                    Notice(
                        "{path}: the name in {where} may hold only letters, digits, - and _.",
                        path=self.path,
                        where=where,
                    )
                )
            else:
                table[key] = self._value(inner, fields[key], (*path, key))
        return table

    def _expand(self, text: str, path: tuple[str, ...]) -> str | None:
        where, is_secret = ".".join(path), path[-1] in SECRET_KEYS
        if path[-2:-1] in (("env",), ("headers",)):
            is_secret = is_secret_name(path[-1])
        names = variables_in(text)
        if path[0] == "calendars" and path[-1] == "url":  # a feed's address is all that protects it
            is_secret = bool(names)
        if unset := [name for name in names if not self.variable(name)]:
            problem = Notice(
                "{path}: {where} needs {unset}, which is set neither in the environment nor in .env.",
                path=self.path,
                where=where,
                unset=unset[0],
            )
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


def _what_is_wrong(error: Mapping[str, Any]) -> str:
    """Return a validator's own words, or pydantic's. The usual ones of those are notices here, to be translated."""
    facts = error.get("ctx", {})
    match error["type"]:
        case "value_error":
            return Notice.of(facts["error"])
        case "literal_error":
            return Notice("Input should be {choices}", choices=Notice.joined(" or ", facts["expected"].split(" or ")))
        case "greater_than" | "greater_than_equal" | "less_than" | "less_than_equal":
            [(kind, limit)] = facts.items()
            return {
                "gt": Notice("Input should be greater than {limit}", limit=limit),
                "ge": Notice("Input should be greater than or equal to {limit}", limit=limit),
                "lt": Notice("Input should be less than {limit}", limit=limit),
                "le": Notice("Input should be less than or equal to {limit}", limit=limit),
            }[kind]
    kind, _, problem = error["type"].partition("_")
    return _WRONG_TYPES[kind] if kind in _WRONG_TYPES and problem in ("type", "parsing") else str(error["msg"])


def _toml_hint(text: str, error: str) -> str:
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1] if number else ""
    if re.search(r"[“”‘’＝，【】\u00a0\u3000]", line):
        return Notice("That line has curly quotes, full-width punctuation or an unusual space: type the plain kind.")
    if line.startswith("```"):
        return Notice("Remove the ``` lines: they are only the frame of an example.")
    if "\\" in line:
        return Notice("Write a path that has backslashes in 'single quotes'.")
    return Notice('Text goes in "double quotes".') if "Invalid value" in error else ""
