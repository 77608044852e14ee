"""The keys and passwords that yabby has asked the owner for. Only the names of the answers are kept here."""

from dataclasses import dataclass
from datetime import timedelta

from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.store.database import Database

EXPIRES_AFTER = timedelta(days=7)
MAX_OTHER_MESSAGES = 5
"""After so many messages about something else, the owner has moved on."""

_OPEN_IN = "agent = ? AND session = ? AND variable IS NULL"


@dataclass(frozen=True)
class SecretQuestion:
    agent: str
    session: str
    purpose: str
    """The setting or the variable that the answer is for."""
    what: Notice
    """The same in the owner's words."""
    other_messages: int = 0


class SecretQuestions:
    """A session has one open question at most."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._rows, self._clock = database.rows, clock

    def ask(self, question: SecretQuestion) -> None:
        self.withdraw(question.agent, question.session)
        self._rows("DELETE FROM secret_questions WHERE at <= ?", self._oldest)
        values = (question.agent, question.session, question.purpose, question.what.to_column())
        query = "INSERT OR REPLACE INTO secret_questions VALUES (?, ?, ?, ?, ?, 0, NULL)"
        self._rows(query, *values, self._clock.now().timestamp())

    def all_open(self) -> list[SecretQuestion]:
        rows = self._rows(
            "SELECT agent, session, purpose, what, other_messages FROM secret_questions "
            "WHERE variable IS NULL AND at > ? AND other_messages < ? ORDER BY at",
            *(self._oldest, MAX_OTHER_MESSAGES),
        )
        return [
            SecretQuestion(agent, key, purpose, Notice.from_column(what), n) for agent, key, purpose, what, n in rows
        ]

    def open_in(self, agent: str, session: str) -> SecretQuestion | None:
        return next((each for each in self.all_open() if (each.agent, each.session) == (agent, session)), None)

    def count_other_message(self, agent: str, session: str) -> None:
        self._rows(f"UPDATE secret_questions SET other_messages = other_messages + 1 WHERE {_OPEN_IN}", agent, session)

    def answer(self, agent: str, session: str, variable: str) -> None:
        self._rows(f"UPDATE secret_questions SET variable = ? WHERE {_OPEN_IN}", variable, agent, session)

    def withdraw(self, agent: str, session: str) -> None:
        self._rows(f"DELETE FROM secret_questions WHERE {_OPEN_IN}", agent, session)

    def answer_to(self, question: SecretQuestion) -> str | None:
        """Return the variable that holds the answer. The password of one mailbox is no answer about another."""
        query = "SELECT variable FROM secret_questions WHERE agent = ? AND session = ? AND purpose = ? AND what = ?"
        rows = self._rows(query, question.agent, question.session, question.purpose, question.what.to_column())
        return rows[0][0] if rows else None

    def forget_answers(self, agent: str, session: str) -> None:
        self._rows("DELETE FROM secret_questions WHERE agent = ? AND session = ? AND variable NOT NULL", agent, session)

    def forget_answer(self, variable: str) -> None:
        """Have the question asked afresh the next time, since its answer has been used or has not worked."""
        self._rows("DELETE FROM secret_questions WHERE variable = ?", variable)

    @property
    def _oldest(self) -> float:
        return (self._clock.now() - EXPIRES_AFTER).timestamp()
