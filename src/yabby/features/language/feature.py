"""Registers the language feature, which hears the owner's messages in every front end."""

from dataclasses import dataclass

from yabby.config.owner_language import OwnerLanguage
from yabby.config.source import ConfigSource
from yabby.core.events import Event, MessageReceived
from yabby.features.feature import Feature
from yabby.sessions.hooks import SessionHooks
from yabby.store.journal import Journal


def owner_language(config: ConfigSource) -> OwnerLanguage:
    return OwnerLanguage(config.home, config.environment, lambda: config.current.settings.language)


@dataclass
class LanguageListener(SessionHooks):
    """Hears each message as it is journalled, a voice note's transcript too, unless it was said to a group."""

    _language: OwnerLanguage
    _journal: Journal
    _config: ConfigSource

    def event(self, event: Event) -> None:
        if isinstance(event, MessageReceived) and event.by_owner and not (self._journal.public or event.unattended):
            self._language.hear(event.text, str(self._config.current.timezone))


FEATURE = Feature(services=[owner_language], session_services=[LanguageListener])
