"""Changes config.toml, and leaves its comments, its spellings and its ${NAME}s as the owner wrote them."""

import re
import tomllib
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from yabby.config.env_file import read_text, write_text
from yabby.config.setting_keys import KeyPath, SettingKey, fold
from yabby.core.errors import UsageError
from yabby.core.notices import Notice

_COMMENTED_HEADING = re.compile(r"^((?:#.*\n)+)(\[.*\n)", re.M)


def save_setting(path: Path, key: str, value: str, check: Callable[[str], object], add: bool = False) -> None:
    """Set one key or `add` to its list, if `check` accepts the result."""
    steps = SettingKey.named(key).path
    new = [*written_list(path, steps), value] if add else typed(value)
    check(text := edited(path, {steps: new}))
    write_text(path, text)


def save_table(path: Path, keys: KeyPath, fields: Mapping[str, object], check: Callable[[str], object]) -> None:
    """Set several keys of one table. Nothing is saved if `check` raises for the new text."""
    check(text := with_table(path, keys, fields))
    write_text(path, text)


def with_table(path: Path, keys: KeyPath, fields: Mapping[str, object]) -> str:
    """Return the file's text with several keys of one table set. Nothing is saved."""
    return edited(path, {(*SettingKey.at(keys).path, key): value for key, value in fields.items()})


def remove_table(path: Path, section: str, name: str) -> None:
    write_text(path, edited(path, {(section, name): None}))


def edited(path: Path, values: Mapping[KeyPath, object]) -> str:
    """Return the file's text with these values set. None takes a key or a table out. Nothing is saved."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    def with_heading(steps: KeyPath) -> object:
        holds_only_tables = SettingKey.at(steps).has_free_names and SettingKey.at((*steps, "name")).is_table
        return tomlkit.table(is_super_table=holds_only_tables or steps == ("skills",))

    old = read_text(path)
    _apply(values, wanted := _parsed(path), lambda steps: {})
    # A heading cannot stand inside an inline table, and among dotted keys it would take over the keys that follow.
    for new_table in (with_heading, lambda steps: tomlkit.inline_table()):
        with suppress(TOMLKitError, ValueError):
            _apply(values, document := tomlkit.parse(old), new_table)
            text = _with_comments_in_place(old, tomlkit.dumps(document))
            if _values_in(tomllib.loads(text)) == _values_in(wanted):
                return text
    template = "{path} is laid out so that {key} cannot be changed safely. Change it by hand."
    raise UsageError(Notice(template, path=path, key=".".join(next(iter(values), ()))))


def written_value(path: Path, steps: KeyPath) -> Any:
    """Return a value or a table as the file has it, with no ${NAME} filled in. None if it is not there."""
    return _value_in(_parsed(path), steps)


def written_list(path: Path, steps: KeyPath) -> list[object]:
    found = written_value(path, steps)
    return found if isinstance(found, list) else [] if found is None else [found]


def typed(value: str) -> object:
    """Return the value as a number or a list if it reads as one, or else as the text that it is."""
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return value
    return parsed if isinstance(parsed, list | str) or str(parsed) == value.strip() else value


def _parsed(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        template = "{path} is not valid TOML: {why}. Mend it by hand first."
        raise UsageError(Notice(template, path=path, why=error)) from None


def _apply(values: Mapping[KeyPath, object], document: Any, new_table: Callable[[KeyPath], object]) -> None:
    for steps, value in values.items():
        if value is None and _value_in(document, steps) is None:
            continue
        table = document
        for at in range(1, len(steps)):
            if (spelling := _spelling_in(table, steps[:at])) not in table:
                table[spelling] = new_table(steps[:at])
            if not isinstance(table := table[spelling], MutableMapping):
                raise UsageError(Notice("There is no setting {key}.", key=".".join(steps)))
        spelling = _spelling_in(table, steps)
        if value is None:
            del table[spelling]
        elif isinstance(value, list) and isinstance(table.get(spelling), list):
            _change_entries(table[spelling], value)
        else:
            table[spelling] = value


def _change_entries(entries: list[object], wanted: list[object]) -> None:
    """Change a list entry by entry, so that those which stay keep their lines and comments."""
    for at, each in enumerate(wanted):
        while at < len(entries) and entries[at] != each:
            del entries[at]
        if at == len(entries):
            entries.append(each)
    while len(entries) > len(wanted):
        del entries[len(entries) - 1]


def _with_comments_in_place(old: str, new: str) -> str:
    """Keep a comment above its heading. For tomlkit it is the end of the table before, and goes where that goes."""
    for comment, heading in _COMMENTED_HEADING.findall(old):
        if f"\n{heading}" in f"\n{new}" and comment + heading not in new and not old.startswith(comment):
            lines = f"\n{new}".replace(f"\n{comment}", "\n", old.count(comment) == 1)
            new = lines.replace(f"\n{heading}", f"\n{comment}{heading}", 1)[1:]
    return new


def _values_in(table: Mapping[str, object], above: KeyPath = ()) -> list[tuple[KeyPath, object]]:
    found: list[tuple[KeyPath, object]] = []
    for key, value in sorted(table.items()):
        found += _values_in(value, (*above, key)) if isinstance(value, dict) else [((*above, key), value)]
    return found


def _value_in(document: Any, steps: KeyPath) -> Any:
    found = document
    for at in range(1, len(steps) + 1):
        found = found.get(_spelling_in(found, steps[:at])) if isinstance(found, Mapping) else None
    return found


def _spelling_in(table: Iterable[str], steps: KeyPath) -> str:
    """Return the table's own spelling of the last step."""
    kind = SettingKey.at(steps[:-1]).kind
    return next((each for each in table if fold(each, kind) == steps[-1]), steps[-1])
