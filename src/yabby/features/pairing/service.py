"""`PairingService`: answers a stranger's request to be let in, and gives a new account its first owner."""

from dataclasses import dataclass

from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.values import Address
from yabby.shared.notifier import Notifier
from yabby.store.pairings import Pairing
from yabby.store.store import Store

GREETING = Notice("yabby knows you as its owner.")


@dataclass
class PairingService:
    _config: ConfigSource
    _store: Store
    _notifier: Notifier

    def approve(self, code: str, as_owner: bool) -> str:
        """Let the person in, and return what to tell the owner."""
        request = self._find(code)
        words = Notice("You are let in. Say it again, please.")
        key = self._let_in(request.channel, request.person, as_owner, words, request.code)
        return Notice(
            "Added {person} ({name}) to {key} in {path}.",
            person=request.person,
            name=request.name,
            key=key,
            path=self._config.home.config,
        )

    def make_owner(self, name: str, person: str) -> None:
        self._let_in(name, person, as_owner=True, words=GREETING)

    def _let_in(self, name: str, person: str, as_owner: bool, words: Notice, code: str | None = None) -> str:
        """Add the person to the settings, and return the key of the setting that lists them."""
        if not (account := self._config.current.accounts.get(name)):
            path = self._config.home.config
            raise UsageError(Notice("channels.{name} is no longer in {path}.", name=name, path=path))
        key, agent = f"channels.{name}.{'owners' if as_owner else 'guests'}", account.table.agent
        self._config.save(key, person, add=True)
        self._config.refresh()  # or the greeting would be refused, as going to a chat that is no owner's
        with self._store.transaction():
            if code:
                self._store.pairings.remove(code)
            self._store.audit.record(agent, Notice("add {person} to {key}", person=person, key=key))
            self._notifier.send(words, agent.lower(), Address(channel=name, chat=person, private=as_owner))
        return key

    def deny(self, code: str) -> None:
        self._store.pairings.remove(self._find(code).code)

    def _find(self, code: str) -> Pairing:
        if not (found := next((x for x in self._store.pairings.all() if x.code == code.strip().upper()), None)):
            template = "No request has the code {code}. A code lasts an hour: have them write again."
            raise UsageError(Notice(template, code=repr(code)))
        return found
