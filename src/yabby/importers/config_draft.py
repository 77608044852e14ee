"""`ConfigDraft`: config.toml and .env as they will be. Only what is missing is added, and both are checked first."""

import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import chain, count
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from yabby.config import loader
from yabby.config.env_file import MAX_BYTES, read_env, read_text, write_text
from yabby.config.toml_file import ConfigReader
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.text import fix_surrogates
from yabby.importers.report import NotImportedError, comma_list
from yabby.importers.target import ImportTarget

Fields = Mapping[str, Any]


@dataclass(frozen=True, repr=False)
class Secret:
    """A value for .env, in whose place config.toml gets `${name}`."""

    name: str
    value: str | None
    """The secret, or None if it could not be found."""
    prefix: str = ""
    is_reference: bool = False
    """Whether the name is the owner's own, so that the environment may override it, as it did before."""


def variable_name(*parts: str) -> str:
    return re.sub(r"^(?=\d)", "_", re.sub(r"[^A-Z0-9]+", "_", "_".join(parts).upper()).strip("_"))


def table_name(name: str) -> str:
    return re.sub(r"_{2,}", "_", re.sub(r"[^\w-]+", "-", name.lower())).strip("-")[:64] or "unnamed"


class ConfigDraft:
    def __init__(self, target: ImportTarget) -> None:
        self._target, self._report, self.home = target, target.report, target.home
        self.before = loader.load(self.home, target.environment)
        self._text = read_text(self.home.config)
        self._document = tomlkit.parse(self._text)
        self._old: Any = self._document.unwrap()
        self._saved, self._new = read_env(self.home.env, []), dict[str, str]()
        self._marks: list[tuple[str, ...]] = []
        self._added: set[tuple[str, ...]] = set()

    def value_of(self, name: str) -> str | None:
        return self._new.get(name) or self._saved.get(name) or self._target.environment.get(name)

    def variable(self, name: str, value: str) -> None:
        """Add a variable that is looked up by exactly this name."""
        name, value = name.upper(), fix_surrogates(value).strip()
        with self._report.catching(Notice("The variable {name}", name=name)):
            known = self._new.get(name) or self._saved.get(name)
            if known and known != value:
                raise NotImportedError(
                    Notice("It has another value, which stays"),
                    Notice("To change it: yabby secrets set {name}", name=name),
                )
            if not known and not self._target.was_imported("variable", name):
                if not re.fullmatch(r"[A-Z_][\w.-]*", name, re.A) or "\0" in value:
                    raise NotImportedError(Notice("It cannot be written in .env"))
                if name.endswith(("_API_KEY", "_BASE_URL")):
                    loader.load(self.home, {name: value}, "")
                self._new[name] = value
            self._marks.append(("variable", name))

    def table(self, keys: tuple[str, ...], fields: Fields) -> bool:
        """Add a table, and return whether it is new. Raises `YabbyError`.

        It is added whole or not at all: a key or a guest must not join a table that names another server or bot.
        """
        fields = {key: each for key, each in fields.items() if each not in (None, "", [], {})}
        if (old := _find(self._old, keys)) is not None:
            differing = [key for key, each in fields.items() if not self._is_same(_find(old, (key,)), each)]
            self._report_kept(keys, differing)
        elif keys in self._added:
            raise NotImportedError(
                Notice("Another has the same name in yabby, {keys}", keys=keys[-1]),
                Notice("Rename one, and import again."),
            )
        elif not self._target.was_imported("setting", *keys):
            self._put(keys, fields)
        self._marks.append(("setting", *keys))
        return keys in self._added

    def settings(self, keys: tuple[str, ...], fields: Fields) -> bool:
        """Add each key that is missing, and return whether any was."""
        is_new, differing = False, []
        if keys and _find(self._old, keys) is None:
            is_new = self.table(keys, {})
            if not is_new:
                return False
        for key, value in fields.items():
            if value is None:
                continue
            with self._report.catching(Notice("The setting {names}", names=".".join((*keys, key)))):
                if (old := _find(self._old, (*keys, key))) is not None:
                    differing += [] if self._is_same(old, value) else [f"{key} = {tomlkit.item(value).as_string()}"]
                elif not self._target.was_imported("setting", *keys, key):
                    self._put(keys, {key: value})
                    is_new = True
                self._marks.append(("setting", *keys, key))
        self._report_kept(keys, differing)
        self._marks.append(("setting", *keys))
        return is_new

    def has(self, keys: tuple[str, ...]) -> bool:
        return keys in self._added or _find(self._old, keys) is not None

    def _report_kept(self, keys: tuple[str, ...], differing: list[str]) -> None:
        if differing:
            what = (
                Notice("{listed} under [{names}]", listed=comma_list(differing), names=".".join(keys))
                if keys
                else comma_list(differing)
            )
            self._report.skip(
                what, Notice("Your settings say otherwise, and stay as they are"), Notice("Edit config.toml to taste.")
            )

    def _is_same(self, old: Any, new: Any) -> bool:
        if isinstance(new, Secret):
            found = re.sub(r"\$\{(\w+)\}", lambda x: self.value_of(x[1].upper()) or "", str(old))
            return new.value is None or found == new.prefix + new.value.strip()
        if isinstance(new, dict):
            return isinstance(old, dict) and all(self._is_same(old.get(key), each) for key, each in new.items())
        if isinstance(new, list):
            old = old if isinstance(old, list) else [old]
            return len(old) == len(new) and all(map(self._is_same, old, new))
        return str(old) == str(self._written(new, {}))

    def _put(self, keys: tuple[str, ...], fields: Fields) -> None:
        secrets: dict[str, str] = {}
        written = self._written(dict(fields), secrets)
        alone = tomlkit.dumps(reduce(lambda inner, key: {key: inner}, reversed(keys), written))
        try:
            if keys[:1] == ("providers",):
                loader.load(self.home, {**self._target.environment, **self._new, **secrets}, alone)
            ConfigReader(self.home.config, lambda name: secrets.get(name) or self.value_of(name), []).settings(alone)
        except UsageError as error:
            raise NotImportedError(
                Notice.of(error).map(lambda text: text.removeprefix(f"{self.home.config}: "))
            ) from None
        table: Any = self._document
        for at, key in enumerate(keys):
            if (spelling := key if key in table else _spelling(_find(self._old, keys[:at]), key)) not in table:
                is_inline = isinstance(table, InlineTable)
                table[spelling] = tomlkit.inline_table() if is_inline else tomlkit.table(at < len(keys) - 1)
            table = table[spelling]
        for key, value in written.items():
            table[key] = _inline(value) if isinstance(value, dict) else value
        self._new |= secrets
        self._added.add(keys)

    def _written(self, value: Any, secrets: dict[str, str]) -> Any:
        match value:
            case Secret():
                return f"{value.prefix}${{{self._name_for(value, secrets)}}}"
            case str():
                return re.sub(r"\$\{\w+\}", r"$\g<0>", fix_surrogates(value))
            case list():
                return [self._written(each, secrets) for each in value]
            case dict():
                return {fix_surrogates(key): self._written(each, secrets) for key, each in value.items()}
        return value

    def _name_for(self, secret: Secret, secrets: dict[str, str]) -> str:
        """Return a secret's name in .env: its own, unless that stands for something else already."""
        value = fix_surrogates(secret.value or "").strip()
        if "\0" in value:
            raise NotImportedError(Notice("The value of {name} cannot be written in .env", name=secret.name))
        if not value and secret.is_reference:
            return secret.name
        saved = ChainMap(secrets, self._new, self._saved)
        outside = {} if secret.is_reference else self._target.environment
        names = chain([secret.name], (f"OPENCLAW{n if n > 1 else ''}_{secret.name}" for n in count(1)))
        name = next(x for x in names if not value or {saved.get(x), outside.get(x)} <= {None, "", value})
        if value and not saved.get(name):
            secrets[name] = value
        return name

    def finish(self) -> loader.Config:
        """Return the settings that will be in force. Raises `UsageError`."""
        text = tomlkit.dumps(self._document) if self._added else self._text
        if max(len(text.encode()), len(self._env_text().encode())) > MAX_BYTES:
            raise UsageError(
                Notice("config.toml or .env would be larger than the limit of {limit} bytes.", limit=f"{MAX_BYTES:,}")
            )
        if self._new:
            self._report.add("secrets", Notice("{listed}, in .env", listed=comma_list(self._new)))
        return loader.load(self.home, {**self._new, **self._target.environment}, text)

    def _env_text(self) -> str:
        text = read_text(self.home.env)
        quoted = {name: value.replace("\\", "\\\\").replace("'", "\\'") for name, value in self._new.items()}
        return text + ("\n" if text[-1:] not in "\n" else "") + "".join(f"{name}='{x}'\n" for name, x in quoted.items())

    def save(self) -> None:
        if read_text(self.home.config) != self._text:
            raise UsageError(Notice("{path} was changed meanwhile. Import again.", path=self.home.config))
        if self._new and not self._target.dry_run:
            write_text(self.home.env, self._env_text(), 0o600)
        if self._added and not self._target.dry_run:
            write_text(self.home.config, tomlkit.dumps(self._document))
        for each in self._marks:
            self._target.mark(*each)
        self._target.save_marks()


def _spelling(table: Any, key: str) -> str:
    def folded(name: str) -> str:
        return re.sub(r"[- ]", "_", name.strip().lower())

    names = table if isinstance(table, dict) else {}
    return key if key in names else next((each for each in names if folded(each) == folded(key)), key)


def _find(table: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        table = table.get(_spelling(table, key)) if isinstance(table, dict) else None
    return table


def _inline(fields: Fields) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(fields)
    return table
