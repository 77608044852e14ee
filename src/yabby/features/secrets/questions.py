"""`SecretAsker`: asks the owner for a key in a message of yabby's own. `PastedKeys` takes the answer."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from yabby.config.gateway_endpoint import Endpoint
from yabby.config.home import Home
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.tool import Output, ToolError
from yabby.core.values import Action, Effect, Label
from yabby.store.journal import Journal
from yabby.store.secret_questions import SecretQuestion
from yabby.store.store import Store

_ASKED = (
    "Nothing was changed yet. yabby has asked the owner for {purpose} in a message of its own, with the steps to get "
    "it. End your turn with one short line. When their answer comes as a hidden secret, make this same call again."
)


class SecretNeeded(Exception):
    """A call cannot go on until the owner has given a key."""

    def __init__(self, purpose: str, what: Notice, steps: Sequence[str] = ()) -> None:
        super().__init__(purpose)
        self.purpose, self.what, self.steps = purpose, what, steps

    @property
    def action(self) -> Action:
        """Asking needs no card: the answer goes nowhere until the owner has approved its use."""
        return Action(effect=Effect.UNDOABLE, verb="ask for", target=one_line(self.what, 200))


@dataclass
class SecretAsker:
    _journal: Journal
    _store: Store
    _home: Home

    def require_the_owner(self) -> None:
        if (message := self._journal.state.message) and message.unattended:
            raise ToolError("Not run: yabby's setup is changed only in a conversation with its owner.", Label.OWNER)

    def ask(self, needed: SecretNeeded) -> Output:
        question, questions = self._question_for(needed), self._store.secret_questions
        if (earlier := questions.open_in(question.agent, question.session)) and self._was_asked_in_this_turn():
            return Output(_ASKED.format(purpose=earlier.purpose), Label.OWNER)  # or an answer could fit either
        questions.ask(question)
        lines = [
            Notice("Please send this as your next message: {what}", what=question.what),
            *needed.steps,
            Notice("It is stored on this computer, and the model never sees it. To leave it, answer “cancel”."),
        ]
        if gateway := Endpoint.find(self._home):
            template = "You can also enter it in the web app. On yabby's computer, the form is at {link}"
            lines.append(Notice(template, link=f"{gateway.url}/secrets"))
        return Output(_ASKED.format(purpose=needed.purpose), Label.OWNER, notice=Notice.lines(lines))

    def answer_to(self, needed: SecretNeeded) -> str | None:
        """Return the variable that holds what the owner has answered, if they have."""
        return self._store.secret_questions.answer_to(self._question_for(needed))

    def withdraw(self, purposes: Container[str]) -> None:
        """End the open question if it is for one of these, which have got their keys in another way."""
        questions, session = self._store.secret_questions, (self._journal.agent, self._journal.key)
        if (question := questions.open_in(*session)) and question.purpose in purposes:
            questions.withdraw(*session)

    def _question_for(self, needed: SecretNeeded) -> SecretQuestion:
        what = Notice.of(one_line(needed.what, 200))
        return SecretQuestion(self._journal.agent, self._journal.key, needed.purpose, what)

    def _was_asked_in_this_turn(self) -> bool:
        return any(each.action.verb == "ask for" for each in self._journal.state.successful_calls())
