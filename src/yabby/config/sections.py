"""`SettingsSection`: how a feature takes part when the `settings` tool changes that feature's settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from yabby.config.loader import Config
from yabby.config.setting_keys import KeyPath
from yabby.core.notices import Notice
from yabby.core.values import Call


class SettingEdits(dict[KeyPath, object]):
    """The values to write, each under the path of one key. None takes a key or a table out."""

    def names_in(self, *table: str) -> list[str]:
        """Return the keys of a table in or under which something is set."""
        below = [path for path, value in self.items() if path[: len(table)] == table and value is not None]
        return list(dict.fromkeys(path[len(table)] for path in below if len(path) > len(table)))


@dataclass(frozen=True)
class SecretWanted:
    """An edit's value that yabby has to ask the owner for."""

    what: Notice | None = None
    """What to ask for, in the owner's words, such as "the app password of sam@example.org"."""
    steps: Sequence[str] = ()
    """How the owner gets it."""


@dataclass(frozen=True)
class SettingsDraft:
    """Valid settings that are not saved yet."""

    before: Config
    after: Config
    edits: SettingEdits
    new_secrets: Mapping[str, str] = field(repr=False)
    """The variables to add to .env."""
    is_approved: bool


class SettingsSection:
    """Subclass this in a turn service, and override what you need. Each method sees every change of the settings."""

    def rewrite(self, path: KeyPath, value: object) -> tuple[KeyPath, object]:
        """Put a key and a value that come in another program's form into the schema's."""
        return path, value

    def complete(self, edits: SettingEdits) -> None:
        """Add what the edits need in order to work, such as a `SecretWanted`. Raises `UsageError`."""

    async def check(self, draft: SettingsDraft) -> Sequence[Notice]:
        """Raise `YabbyError` for a draft that cannot work. Return any clauses that the card must warn with.

        The owner has not agreed yet, so this must run no program and reach no address that the draft brings.
        """
        return ()

    async def try_out(self, draft: SettingsDraft) -> Sequence[Notice]:
        """Try what is new, now that the owner has agreed. Return what to tell them, or raise `YabbyError`."""
        return ()

    def after_saving(self, draft: SettingsDraft) -> str:
        """Do what follows from the change. Return any advice for the model, which must quote nothing from outside."""
        return ""

    def next_call(self, draft: SettingsDraft) -> Call | None:
        """Return a call to make once the change is saved, such as one that puts a further question to the owner."""
        return None

    def guide(self, path: KeyPath) -> str:
        """Return what the model should know when it looks at a key."""
        return ""
