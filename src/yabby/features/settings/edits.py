"""Turns the key and the value of one call into `SettingEdits`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import json5

from yabby.config.sections import SecretWanted, SettingEdits
from yabby.config.setting_keys import KeyPath, SettingKey
from yabby.config.toml_edits import typed, written_list, written_value
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.settings.secret_values import HIDDEN

_NEEDS_A_VALUE = "{key} needs a value. To go back to its default, remove it."
_LONGEST_TABLE = 100_000


def setting(path: KeyPath, value: object) -> SettingEdits:
    """Return the edits that set a key. A table's value sets the keys that it has, and leaves the others alone."""
    key = SettingKey.at(path)
    if value is None and not (key.is_table or key.is_secret):
        raise UsageError(Notice(_NEEDS_A_VALUE, key=key))
    if value in (None, {}) and (key.has_free_names or key.pattern in ((), ("agents", "*"), ("mcp", "*"))):
        raise _needs_a_table(key)
    if value is None:
        value = {} if key.is_table else SecretWanted()
    return SettingEdits(_leaves(key, value))


def adding(config: Path, path: KeyPath, value: object) -> SettingEdits:
    """Return the edits that add entries to a list. Anything else is set."""
    if not (key := SettingKey.at(path)).is_list:
        return setting(path, value)
    entries = _entries(config, key)
    new = [each for each in _as_list(key, value) if str(each) not in map(str, entries)]
    return SettingEdits({key.path: [*entries, *new]})


def removing(config: Path, path: KeyPath, value: object) -> SettingEdits:
    """Return the edits that take entries out of a list, or a key or a table out of the settings."""
    if not (key := SettingKey.at(path)).path:
        raise UsageError(Notice("Name the setting to remove."))
    if key.has_free_names and isinstance(value, str) and value:
        key, value = SettingKey.at((*key.path, value)), None
    if not (key.is_list and value):
        if written_value(config, key.path) is None:
            there = Notice.joined(", ", written_value(config, key.path[:-1]) or [Notice("nothing")])
            raise UsageError(Notice("{key} is not set. Beside it there is: {names}.", key=key, names=there))
        return SettingEdits({key.path: None})
    entries, unwanted = _entries(config, key), {_comparable(each): each for each in _as_list(key, value)}
    if missing := [given for each, given in unwanted.items() if each not in map(_comparable, entries)]:
        raise UsageError(Notice("{key} has no {entry}, only {names}.", key=key, entry=missing[0], names=entries))
    return SettingEdits({key.path: [each for each in entries if _comparable(each) not in unwanted]})


def without_blanks(config: Path, edits: SettingEdits) -> SettingEdits:
    """Leave out what a model writes for a key that it has no value for, so that a missing password is asked for."""
    kept = SettingEdits()
    for path, value in edits.items():
        if not (value == HIDDEN or (value is None and written_value(config, path) is None)):
            kept[path] = value
        elif path[1:]:
            kept.setdefault(path[:-1], {})  # the table is still meant
    return kept


def parsed_table(value: object) -> object:
    """Return a table that a model has written as a string. Any other value is returned as it is."""
    if isinstance(value, str) and value.lstrip().startswith("{") and len(value) <= _LONGEST_TABLE:
        with suppress(ValueError, RecursionError):
            return json5.loads(value)
    return value


def _leaves(key: SettingKey, value: object) -> Iterator[tuple[KeyPath, object]]:
    """Yield each key with its value. An empty table is yielded too, so that a feature can complete it."""
    if value is None or isinstance(value, SecretWanted):
        yield key.path, value
    elif key.is_table:
        if not isinstance(table := parsed_table(value), dict):
            raise _needs_a_table(key)
        for name, inner in table.items():
            steps = [name] if key.kind == dict[str, str] else name.split(".")
            yield from _leaves(SettingKey.at((*key.path, *steps)), inner)
        yield from [] if table else [(key.path, {})]
    elif key.is_list:
        yield key.path, _as_list(key, value)
    else:
        yield key.path, _as_scalar(key, value)


def _needs_a_table(key: SettingKey) -> UsageError:
    """Say which key takes an object, and what goes in it."""
    steps = [*key.path]
    while key.has_free_names and (inner := key.children(["name"])[0]).is_table:
        key, steps = inner, [*steps, "NAME"]
    names = Notice.joined(", ", (each.path[-1] for each in key.children(["NAME"])))
    return UsageError(
        Notice("Set {key} to an object, which can have the keys {names}.", key=".".join(steps), names=names)
    )


def _as_scalar(key: SettingKey, value: object) -> object:
    if isinstance(value, dict) or (isinstance(value, list) and (key.is_secret or not key.table)):
        raise UsageError(Notice("{key} takes a single value.", key=key))
    if isinstance(value, list):  # the schema decides, since a key such as active_hours takes either
        return _as_list(key, value)
    if not isinstance(value, str) or key.is_secret or not key.table:
        return value
    is_a_switch = key.kind in (bool, bool | None) and value.strip().lower() in ("true", "false")
    return value.strip().lower() == "true" if is_a_switch else typed(value)


def _as_list(key: SettingKey, value: object) -> list[object]:
    given = typed(value) if isinstance(value, str) else value
    entries = given if isinstance(given, list) else [] if given == "" else [given]
    if not all(isinstance(each, str | int | float) for each in entries):
        raise UsageError(Notice("{key} takes a list of texts.", key=key))
    return entries


def _comparable(entry: object) -> str:
    """The model knows a folder by its full path, and the settings may have it with ~."""
    return os.path.expanduser(str(entry)).rstrip("/").casefold()


def _entries(config: Path, key: SettingKey) -> list[object]:
    return list(key.default) if written_value(config, key.path) is None else written_list(config, key.path)
