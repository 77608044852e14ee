"""Lets a front end note the language of the owner's message before the message is journalled."""

from yabby.config.owner_language import OwnerLanguage
from yabby.config.source import ConfigSource
from yabby.sessions.session import Session


def hear_the_owner(session: Session, message: str) -> None:
    """Call this before the turn, so that a refusal or a card that comes before the message is in its language too."""
    if not session.journal.public:
        session.services[OwnerLanguage].hear(message, str(session.services[ConfigSource].current.timezone))
