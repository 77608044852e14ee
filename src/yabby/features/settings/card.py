"""`SettingsCard`: words a draft for the owner: each value as it is and as it would be, and what that loosens."""

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from yabby.config.loader import Config
from yabby.config.sections import SettingsDraft
from yabby.config.setting_keys import KeyPath, SettingKey
from yabby.config.toml_edits import written_value
from yabby.core.notices import Notice
from yabby.features.settings.descriptions import description_of
from yabby.features.settings.secret_values import variables_of
from yabby.features.settings.values import keys_under, value_at, value_in_force
from yabby.shared.pasted_keys import PREFIX

_NAMED_TABLES = {"channels": 3, "mcp": 2, "calendars": 2, "agents": 2}
"""The tables that stand for one thing, which can be added or removed, with the length of their paths."""


@dataclass(frozen=True)
class SettingsCard:
    draft: SettingsDraft
    file: Path
    """config.toml, which still has the old values."""
    deleted_secrets: Sequence[str] = ()

    @cached_property
    def changed(self) -> list[SettingKey]:
        """The keys whose values differ. An edit need not name them: loading respells ids, and defaults can change."""
        before, after = self.draft.before, self.draft.after
        keys = keys_under(SettingKey(), before, after)
        return list({x.path: x for x in keys if value_in_force(before, x) != value_in_force(after, x)}.values())

    @cached_property
    def _added(self) -> list[KeyPath]:
        return self._tables_only_in(self.draft.after, self.draft.before)

    @cached_property
    def _removed(self) -> list[KeyPath]:
        return self._tables_only_in(self.draft.before, self.draft.after)

    def lines(self) -> list[Notice]:
        lines = [Notice("Remove {what}", what=_name_of(each)) for each in self._removed]
        for key in self._changed_outside([*self._added, *self._removed]):
            old = self._in_words(self.draft.before, key, written_value(self.file, key.path))
            title = Notice("{title} ({key})", title=description_of(key).title, key=_printable(str(key)))
            lines.append(Notice("{title}: {old} → {new}", title=title, old=old, new=self._new_value(key)))
        for table in self._added:
            lines.append(Notice("Add {what}", what=_name_of(table)))
            for key in (each for each in self.changed if each.path[: len(table)] == table):
                title = description_of(key).title
                title = title if key.table else Notice("{title} ({key})", title=title, key=_printable(key.path[-1]))
                lines.append(Notice("  {title}: {new}", title=title, new=self._new_value(key)))
        if self.deleted_secrets:
            lines.append(Notice("Delete its stored keys: {names}", names=Notice.joined(", ", self.deleted_secrets)))
        return lines

    def caution(self, warnings: Sequence[Notice]) -> str:
        """Return why the owner is asked, or "" if nothing is loosened. `warnings` are the features' own."""
        risks = list(dict.fromkeys(self._risks()))
        loosens = [Notice("it loosens a protection: {risks}", risks=Notice.joined("; ", risks))] if risks else []
        return Notice.joined("; ", [*loosens, *warnings]) if loosens or warnings else ""

    def _risks(self) -> Iterator[Notice]:
        before, after = self.draft.before, self.draft.after
        for key in self._changed_outside(self._removed):
            if risk := description_of(key).risk_of(value_in_force(before, key), value_in_force(after, key)):
                yield risk
            in_use = variables_of([written_value(self.file, key.path)])
            for name in variables_of([self.draft.edits.get(key.path)]):
                is_meant_for_this = name.upper().startswith(PREFIX) and name not in before.variables
                if not (is_meant_for_this or name in in_use):
                    yield Notice(
                        "{key} would get {name}, which was stored for something else",
                        key=_printable(str(key)),
                        name=name,
                    )

    def _new_value(self, key: SettingKey) -> str:
        written = self.draft.edits.get(key.path)
        if set(variables_of([written])) & self.draft.new_secrets.keys():
            return Notice("a key that the agent has written itself")
        return self._in_words(self.draft.after, key, written)

    def _in_words(self, config: Config, key: SettingKey, written: object) -> str:
        """Return a value for the card. Where it is `written` with a variable, the variable's name is shown."""
        value, names = value_in_force(config, key), variables_of([written])
        if value in (None, "", []):
            return Notice("none") if key.is_list else Notice("not set")
        if names and (key.is_secret or written == f"${{{names[0]}}}"):
            return Notice("the stored key {names}", names=Notice.joined(", ", names))
        if key.is_secret:
            return Notice("a hidden key")
        if isinstance(value, bool):
            return Notice("yes") if value else Notice("no")
        shown = written if names else value
        entries = [
            f"{x:,.10g}" if isinstance(x, float) else str(x) for x in (shown if isinstance(shown, list) else [shown])
        ]
        text = shlex.join(entries) if key.path[-1] == "args" else ", ".join(entries)
        # With the new secrets masked too, a change could hide its own command by also giving it as a key.
        return _printable(self.draft.before.secrets.mask(text))

    def _changed_outside(self, tables: Sequence[KeyPath]) -> list[SettingKey]:
        return [key for key in self.changed if not any(key.path[: len(each)] == each for each in tables)]

    def _tables_only_in(self, config: Config, other: Config) -> list[KeyPath]:
        paths = [key.path for key in keys_under(SettingKey(), config)]
        tables = dict.fromkeys(each[: _NAMED_TABLES[each[0]]] for each in paths if each[0] in _NAMED_TABLES)
        return [each for each in tables if value_at(config, each) and not value_at(other, each)]


def _name_of(table: KeyPath) -> Notice:
    name = ".".join(table[1:])
    return {
        "channels": Notice("the chat app {name}", name=name),
        "mcp": Notice("the MCP server {name}", name=name),
        "calendars": Notice("the calendar {name}", name=name),
        "agents": Notice("the agent {name}", name=name),
    }[table[0]]


def _printable(text: str) -> str:
    """Spell out line ends and invisible characters, so that a value can hide nothing and fake no line."""
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)
