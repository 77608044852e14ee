"""The chat commands /approve and /deny."""

from yabby.core.errors import UsageError
from yabby.core.events import Answer
from yabby.core.notices import Notice
from yabby.features.approvals.answer import AnswerApproval
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.session import Session
from yabby.sessions.turn import Turn

_YESES = (Answer.ONCE, Answer.TASK, Answer.ALWAYS)


def answer_in(argument: str) -> tuple[str, Answer]:
    """Return the approval's id, which may be empty, and the kind of yes."""
    words = argument.lower().replace("this task", "task").split()
    answer = next((Answer(each) for each in words if each in _YESES), Answer.ONCE)
    return " ".join(each for each in words if each not in _YESES), answer


async def _approve(turn: Turn, argument: str, session: Session) -> None:
    """Allow what waits for you. Add "task" or "always" to allow the like too, and its id if several wait."""
    await _answer(turn, session, *answer_in(argument))


async def _deny(turn: Turn, argument: str, session: Session) -> None:
    """Refuse what waits for you."""
    await _answer(turn, session, argument.lower(), Answer.NO)


async def _answer(turn: Turn, session: Session, approval: str, answer: Answer) -> None:
    if not (waiting := [each.id for each in session.approvals()]):
        raise UsageError(Notice("Nothing waits for an approval."))
    if not approval and len(waiting) > 1:
        raise UsageError(Notice("Several things wait. Add one of these ids: {ids}.", ids=", ".join(waiting)))
    await turn.agent.services.call(AnswerApproval(approval or waiting[0], answer).run, turn)


APPROVE_COMMAND, DENY_COMMAND = ChatCommand("approve", _approve), ChatCommand("deny", _deny)
