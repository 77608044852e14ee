"""`SettingKey`: a place in the settings' schema, such as agents.main.heartbeat, however it is spelled."""

import ast
import difflib
import inspect
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, get_args, get_origin

from yabby.config.schema import SECRET_KEYS, Settings, SettingsTable, is_secret_name
from yabby.core.errors import UsageError
from yabby.core.notices import Notice

KeyPath = tuple[str, ...]

ANY_NAME = "*"


@dataclass(frozen=True)
class SettingKey:
    path: KeyPath = ()
    pattern: KeyPath = ()
    """The path with `ANY_NAME` for each name that the owner chooses, such as an agent's."""
    kind: Any = Settings
    """The annotation of its value."""
    default: Any = None
    table: type[SettingsTable] | None = None
    """The table of the schema that declares it."""

    @classmethod
    def named(cls, key: str) -> "SettingKey":
        """Raises `UsageError`, with the nearest key, if there is no such setting."""
        return cls.at(key.split("."))

    @classmethod
    def at(cls, steps: Iterable[str]) -> "SettingKey":
        found, whole = cls(), list(steps)
        for step in whole:
            name, fields = fold(step, found.kind), fields_of(found.kind, [step])
            if name not in fields:
                hint = suggestion(name, fields, found.path) if fields else ""
                raise UsageError(Notice.sentences(Notice("There is no setting {key}.", key=".".join(whole)), hint))
            if found.has_free_names:
                found = cls((*found.path, name), (*found.pattern, ANY_NAME), fields[name])
            else:
                default = found.kind.model_fields[name].get_default(call_default_factory=True)
                found = cls((*found.path, name), (*found.pattern, name), fields[name], default, found.kind)
        return found

    def __str__(self) -> str:
        return ".".join(self.path)

    @property
    def has_free_names(self) -> bool:
        """Whether it is a table whose keys the owner chooses."""
        return get_origin(self.kind) is dict

    @property
    def is_table(self) -> bool:
        return self.has_free_names or _is_table(self.kind)

    @property
    def is_list(self) -> bool:
        return get_origin(self.kind) is list

    @property
    def is_secret(self) -> bool:
        if self.path[-2:-1] in (("env",), ("headers",)):
            return is_secret_name(self.path[-1])
        return bool(self.table and self.path[-1] in SECRET_KEYS)

    @property
    def meaning(self) -> str:
        """The schema's own description, in English."""
        return meanings_of(self.table).get(self.path[-1], "") if self.table else ""

    def children(self, names: Iterable[str] = ()) -> list["SettingKey"]:
        """Return the keys of this table. One with free names has the given `names`."""
        return [self.at((*self.path, each)) for each in fields_of(self.kind, names)]

    def descendants(self) -> Iterator["SettingKey"]:
        """Yield all that is below it, with NAME for each free name."""
        for each in self.children(["NAME"]):
            yield each
            yield from each.descendants()


def fold(key: str, table: Any) -> str:
    """Return a key of `table` as the schema spells it. Ids and the names of variables keep their letter case."""
    key = key.strip() if table == dict[str, str] else key.strip().lower()
    return re.sub(r"[- ]", "_", key) if _is_table(table) else key


def fields_of(table: Any, given: Iterable[str]) -> dict[str, Any]:
    """Return the keys that a table of this type takes, with their types. A dict takes the `given` keys."""
    if get_origin(table) is dict:
        return {fold(key, table): get_args(table)[1] for key in given}
    return {name: each.annotation for name, each in table.model_fields.items()} if _is_table(table) else {}


def suggestion(key: str, siblings: dict[str, Any], path: KeyPath) -> str:
    """Say what may have been meant by an unknown key."""
    elsewhere = [each.pattern for each in SettingKey().descendants() if each.pattern[-1] == key]
    if elsewhere and not difflib.get_close_matches(key, siblings, 1, 0.8):
        table = ".".join(elsewhere[0][:-1]).replace(ANY_NAME, "NAME").replace("agents.NAME", "agents.main")
        return (
            Notice("It belongs under [{table}].", table=table)
            if table
            else Notice("It belongs at the top, before any [table].")
        )
    if near := difflib.get_close_matches(key, siblings, 1):
        return Notice("Did you mean {name}?", name=".".join((*path, near[0])))
    return Notice("The keys here are {names}.", names=Notice.joined(", ", siblings))


@cache
def meanings_of(table: type[SettingsTable]) -> dict[str, str]:
    """Return the string under each field. Python does not keep those, so they are read from the source."""
    [definition] = ast.parse(inspect.getsource(table)).body
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                found[key] = text
    return found


def _is_table(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, SettingsTable)
