"""`SecretValues`: sees to it that edits name keys only by variables, and only where a key belongs."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from yabby.config.loader import Config
from yabby.config.sections import SecretWanted, SettingEdits
from yabby.config.setting_keys import SettingKey
from yabby.config.toml_file import variables_in
from yabby.core.errors import UsageError
from yabby.core.language.keys.forms import keys_in
from yabby.core.language.keys.labels import app_passwords_in
from yabby.core.language.keys.randomness import could_be_a_password, is_placeholder
from yabby.core.notices import Notice
from yabby.core.secrets import MASK, MIN_SECRET_LENGTH
from yabby.features.secrets.questions import SecretAsker, SecretNeeded
from yabby.features.settings.descriptions import description_of
from yabby.shared.pasted_keys import NOT_STORED, free_variable

HIDDEN = "[hidden]"
"""What the model is shown of a key that stands in config.toml itself."""

_MAY_HOLD_A_KEY = (
    "mcp.*.args",
    "mcp.*.url",
    "mcp.*.env.*",
    "mcp.*.headers.*",
    "calendars.*.url",
    "skills.entries.*.env.*",
)
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +|", re.I)


@dataclass
class SecretValues:
    config: Config
    environment: Mapping[str, str]
    asker: SecretAsker
    new: dict[str, str] = field(default_factory=dict)
    """The variables to add to .env, for keys that the model has written out."""

    def resolved(self, edits: SettingEdits) -> SettingEdits:
        """Return the edits as they are to be written. Raises `SecretNeeded` or `UsageError`."""
        result = SettingEdits()
        for path, value in edits.items():
            key = SettingKey.at(path)
            if isinstance(value, SecretWanted):
                result[path] = self._answer(key, value)
            elif key.is_secret and value is not None:
                result[path] = self._secret(key, _with_variables(str(value)))
            elif isinstance(value, list):
                result[path] = [self._plain(key, each) for each in value]
            elif value != {}:
                result[path] = self._plain(key, value)
        return result

    def require_still_hidden(self, after: Config, edits: SettingEdits) -> None:
        """A variable without a secret's name stops being masked once a plain setting uses it."""
        for name in variables_of(edits.values()):
            value = self._value_of(name) or ""
            if self.config.secrets.mask(value) != value and after.secrets.mask(value) == value:
                template = "{name} would no longer be hidden. Store it under a name that ends in _KEY or _TOKEN."
                raise UsageError(Notice(template, name=name))

    def _secret(self, key: SettingKey, text: str) -> str:
        scheme = found[0] if (found := _SCHEME.match(text)) else ""
        value = text.removeprefix(scheme).strip()
        if re.fullmatch(r"\$?[A-Z][A-Z0-9_]+", value) and self._value_of(value.lstrip("$")):
            value = f"${{{value.lstrip('$')}}}"
        if (names := variables_in(value)) and all(map(self._value_of, names)):
            return scheme + value
        if names or _is_no_key(value):
            return scheme + self._answer(key, SecretWanted())
        self.new[name := free_variable(str(key), {*self.config.saved, *self.environment, *self.new})] = value
        return f"{scheme}${{{name}}}"

    def _plain(self, key: SettingKey, value: object) -> object:
        if not isinstance(value, str):
            return value
        if not (names := variables_in(text := _with_variables(value))):
            return value
        host = re.split("[/?#]", text.partition("://")[2])[0].rpartition("@")[2] if key.path[-1] == "url" else ""
        if ".".join(key.pattern) not in _MAY_HOLD_A_KEY or variables_in(host):
            raise UsageError(Notice("{key} cannot take a stored key or another variable there.", key=key))
        if missing := [each for each in names if not self._value_of(each)]:
            stored = Notice.joined(", ", self.config.saved or [Notice("none")])
            raise UsageError(Notice("No key {name} is stored, only: {names}.", name=missing[0], names=stored))
        return text

    def _answer(self, key: SettingKey, wanted: SecretWanted) -> str:
        what = wanted.what or Notice("{title} ({key})", title=description_of(key).title, key=key)
        needed = SecretNeeded(str(key), what, wanted.steps)
        if (name := self.asker.answer_to(needed)) and self._value_of(name):
            return f"${{{name}}}"
        raise needed

    def _value_of(self, name: str) -> str | None:
        return self.environment.get(name, "").strip() or self.config.saved.get(name.upper())


def variables_of(values: Iterable[object]) -> list[str]:
    """Return the name of each ${NAME} in these values, lists and tables."""
    names = []
    for value in values:
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        names += variables_in(value) if isinstance(value, str) else variables_of(inner)
    return list(dict.fromkeys(names))


def _is_no_key(value: str) -> bool:
    """Whether a model has only put words where a key belongs. Stored as a key, they would be masked everywhere."""
    is_a_variables_name = re.fullmatch(r"\$?[A-Z]+(_[A-Z\d]+)+", value)
    if value.lower() in ("", "ask", NOT_STORED) or is_placeholder(value) or is_a_variables_name:
        return True
    would_be_masked = len(value) >= MIN_SECRET_LENGTH
    return would_be_masked and not (could_be_a_password(value) or app_passwords_in(value) or keys_in(value))


def _with_variables(text: str) -> str:
    """A model often copies a key's mask from the owner's message."""
    return MASK.sub(lambda found: f"${{{found[1]}}}", text)
