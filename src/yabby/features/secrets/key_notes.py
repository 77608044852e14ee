"""`KeyNotes`: tells the model what it can do with a key that has been taken out of a message."""

from dataclasses import dataclass

from yabby.config.source import ConfigSource
from yabby.core.events import NoteAdded
from yabby.core.messages import UserInput
from yabby.core.secrets import MASK
from yabby.core.values import Label
from yabby.sessions.hooks import SessionHooks
from yabby.store.journal import Journal

_NOTE = (
    "A key in the next message is hidden from you, and stored as {names}. Do not ask for it again. To use it for a "
    "model, chat app, mailbox, calendar or MCP server, give the settings tool ${{{first}}}. To use it for a site or a "
    "skill, or to put it in a project's .env, use the secrets tool."
)


@dataclass
class KeyNotes(SessionHooks):
    _config: ConfigSource
    _journal: Journal

    def notes_on(self, message: UserInput) -> list[NoteAdded]:
        names = [each for each in dict.fromkeys(MASK.findall(message.text)) if each in self._config.current.saved]
        if not names or self._journal.public or message.unattended:
            return []
        return [NoteAdded(text=_NOTE.format(names=", ".join(names), first=names[0]), label=Label.OWNER)]
