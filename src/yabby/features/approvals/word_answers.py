"""Turns a bare "yes" or "no" into the command that answers an open card."""

from collections.abc import Sequence
from dataclasses import dataclass

from yabby.core.cards import EXPIRES_AFTER, Card
from yabby.core.events import Answer, ApprovalRequested, ModelReplied, NoticeGiven, WorkHeld
from yabby.core.language.short_answers import asks_for_an_answer, card_answer_in
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.session import Session
from yabby.store.journal import Journal

_EVENTS_LOOKED_BACK = 200


def command_for(text: str, cards: Sequence[Card], journal: Journal) -> str | None:
    """Return the command that a message stands for, or None if it is for the model. `journal` is the chat's own."""
    if not (cards and (given := card_answer_in(text))):
        return None
    answer = Answer(given.word or "once")
    if answer is Answer.CONTINUE:  # it is too often said of something else to approve a call
        return "/continue" if any(Answer.CONTINUE in each.answers for each in cards) else None
    if given.number and given.word:
        named = [each for each in cards if each.number == given.number]
        return command_of(answer, named) if named else None
    # A yes that is meant for the model's own question must not approve something else.
    if _has_asked_since(journal, cards):
        return None
    if given.number:
        named = [each for each in cards if each.number == given.number]
        return command_of(answer, named) if named and len(cards) > 1 else None
    return command_of(answer, cards)


def command_of(answer: Answer, cards: Sequence[Card]) -> str | None:
    """Return the command that gives this answer. With several cards it names none, and so has them listed."""
    if len(cards) == 1 and Answer.CONTINUE in cards[0].answers:
        return "/stop" if answer is Answer.NO else "/continue"
    if answer is Answer.CONTINUE:
        return None
    card = cards[0].id if len(cards) == 1 else ""
    return (f"/deny {card}" if answer is Answer.NO else f"/approve {answer} {card}").strip()


def _has_asked_since(journal: Journal, cards: Sequence[Card]) -> bool:
    """Whether the model's latest words came after all the cards, and ask for an answer."""
    ids, newest = (
        {each.id for each in cards},
        max((x.expires - EXPIRES_AFTER for x in cards if x.expires), default=None),
    )
    for entry in reversed(journal.entries(after=max(0, journal.seq - _EVENTS_LOOKED_BACK))):
        match event := entry.event:
            case ApprovalRequested(call_id=card) | NoticeGiven(approval=str(card)) | WorkHeld(id=card) if card in ids:
                return False
            case ModelReplied() if event.visible_text:
                return (not newest or entry.at >= newest) and asks_for_an_answer(event.visible_text)
    return False


@dataclass
class WordAnswers(SessionHooks):
    _session: Session

    def command_for(self, text: str) -> str | None:
        if not card_answer_in(text) or self._session.journal.public:
            return None
        self._session.journal.refresh()
        return command_for(text, self._session.approvals(), self._session.journal)
