"""`ChatAppRemoval`: takes an account out of the settings, with what yabby has kept for it."""

import shutil
from dataclasses import dataclass

from yabby.config.env_file import read_text, write_text
from yabby.config.source import ConfigSource
from yabby.config.toml_edits import edited
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.secrets.unused import UnusedSecrets
from yabby.store.store import Store

_REMOVED = "removed the chat app {name}"


@dataclass
class ChatAppRemoval:
    _config: ConfigSource
    _store: Store
    _unused: UnusedSecrets

    def remove(self, given: str) -> str:
        """Remove an account, and return its full name. A kind alone will do if it has one account."""
        source, given = self._config, given.strip().lower()
        before = source.check(read_text(source.home.config))
        names = [name for name, account in before.accounts.items() if given in (name, account.kind)]
        if len(names) != 1:
            known = Notice.joined(", ", names or before.accounts or [Notice("none")])
            raise UsageError(Notice("Name one account. There are: {names}.", names=known))
        after = source.check(text := edited(source.home.config, {("channels", *names[0].split(".")): None}))
        write_text(source.home.config, text)
        self._unused.delete(self._unused.between(before, after))
        self.clean_up(names[0])
        return names[0]

    def clean_up(self, name: str) -> None:
        """Delete the data of an account that has left the settings, such as a linked device's keys."""
        self._store.mark_done(_REMOVED.format(name=name))
        self._store.audit.record("", Notice("remove the chat app {name}", name=name))
        shutil.rmtree(self._config.home.chat_apps / name, ignore_errors=True)

    def was_removed(self, name: str) -> bool:
        """Whether the owner has removed the account. One that is only missing is more often a typing slip."""
        return name not in self._config.current.accounts and self._store.was_done(_REMOVED.format(name=name))
