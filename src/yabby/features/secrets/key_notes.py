"""`KeyNotes`: tells the model what it can do with a pasted key, and drops an answer that the owner has refused."""

from dataclasses import dataclass
from itertools import takewhile

from yabby.config.source import ConfigSource
from yabby.core.events import Answer, ApprovalAnswered, MessageReceived, NoteAdded
from yabby.core.messages import UserInput
from yabby.core.secrets import MASK
from yabby.core.values import Label
from yabby.runtime.loop import Loop
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.results import TurnResult
from yabby.store.journal import Journal
from yabby.store.store import Store

_NOTE = (
    "A key in the next message is hidden from you, and stored as {names}. Do not ask for it again. To use it for a "
    "model, chat app, mailbox, calendar or MCP server, give the settings tool ${{{first}}}. To use it for a site or a "
    "skill, or to put it in a project's .env, use the secrets tool."
)


@dataclass
class KeyNotes(SessionHooks):
    _config: ConfigSource
    _journal: Journal
    _store: Store

    def notes_on(self, message: UserInput) -> list[NoteAdded]:
        names = [each for each in dict.fromkeys(MASK.findall(message.text)) if each in self._config.current.saved]
        if not names or self._journal.public or message.unattended:
            return []
        return [NoteAdded(text=_NOTE.format(names=", ".join(names), first=names[0]), label=Label.OWNER)]

    async def after_request(self, loop: Loop, result: TurnResult) -> None:
        """Forget the owner's answers after a no to a card, so that yabby asks again.

        A corrected password that came with no open question would reach the model.
        """
        since_the_message = takewhile(lambda x: not isinstance(x, MessageReceived), reversed(self._journal.events))
        if any(isinstance(each, ApprovalAnswered) and each.answer is Answer.NO for each in since_the_message):
            self._store.secret_questions.forget_answers(self._journal.agent, self._journal.key)
