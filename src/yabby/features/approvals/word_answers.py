"""Turns a bare "yes" or "no" into the command that answers an open card."""

from collections.abc import Sequence
from dataclasses import dataclass

from yabby.core.cards import EXPIRES_AFTER, Card
from yabby.core.events import Answer, ApprovalRequested, MessageReceived, ModelReplied, NoticeGiven, WorkHeld
from yabby.core.language.short_answers import asks_for_an_answer, card_answer_in
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.session import Session
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.journal import Journal

_EVENTS_LOOKED_BACK = 200


@dataclass(frozen=True)
class _Since:
    """What has been said in a chat since its newest card."""

    owner_has_spoken: bool
    asks: bool
    """Whether the model's last words ask for an answer. A yes to them must not approve something else."""


def command_for(text: str, cards: Sequence[Card], session: Session) -> str | None:
    """Return the command that a message stands for, or None if it is for the model. `session` is the chat's own."""
    if not (given := card_answer_in(text)):
        return None
    if not (cards := [x for x in cards if not x.is_offer or (given.word and given.number == x.number)]):
        return None
    answer = Answer(given.word or "once")
    if answer is Answer.CONTINUE:  # it is too often said of something else to approve a call
        return "/continue" if any(Answer.CONTINUE in each.answers for each in cards) else None
    named = [each for each in cards if given.number in (None, each.number)]
    if given.number and given.word:
        return command_of(answer, named) if named else None
    since = _since_the_newest(cards, session.journal)
    if since.asks or not named or (given.number and len(cards) == 1):
        return None
    if not since.owner_has_spoken:
        return command_of(answer, named)
    # The talk has moved on, so an "ok" may mean something else, and a "no" may be meant for the work under way.
    if answer is Answer.NO:
        return None if session.is_working else command_of(answer, named)
    return "/approvals"


def command_of(answer: Answer, cards: Sequence[Card]) -> str | None:
    """Return the command that gives this answer. With several cards it names none, and so has them listed."""
    if len(cards) == 1 and Answer.CONTINUE in cards[0].answers:
        return "/stop" if answer is Answer.NO else "/continue"
    if answer is Answer.CONTINUE:
        return None
    card = cards[0].id if len(cards) == 1 else ""
    return (f"/deny {card}" if answer is Answer.NO else f"/approve {answer} {card}").strip()


def _since_the_newest(cards: Sequence[Card], journal: Journal) -> _Since:
    ids, times = {each.id for each in cards}, [each.expires - EXPIRES_AFTER for each in cards if each.expires]
    said: list[MessageReceived | ModelReplied] = []
    for entry in reversed(journal.entries(after=max(0, journal.seq - _EVENTS_LOOKED_BACK))):
        match event := entry.event:
            case _ if times and entry.at < max(times):  # the card is another session's
                break
            case ApprovalRequested(call_id=card) | NoticeGiven(approval=str(card)) if card in ids:
                break
            case WorkHeld() if event.id in ids:
                return _Since(owner_has_spoken=False, asks=False)  # the work waits, so nothing is more pressing
            case MessageReceived(by_owner=True):
                said.append(event)
            case ModelReplied() if event.visible_text:
                said.append(event)
    last_words = next((each.visible_text for each in said if isinstance(each, ModelReplied)), "")
    return _Since(any(isinstance(each, MessageReceived) for each in said), asks_for_an_answer(last_words))


@dataclass
class WordAnswers(SessionHooks):
    _session: Session
    _approvals: OpenApprovals

    def command_for(self, text: str) -> str | None:
        if not card_answer_in(text) or self._session.journal.public:
            return None
        self._session.journal.refresh()
        own = [each for each in self._session.approvals() if not each.is_offer]
        return command_for(text, [*own, *self._approvals.offers(self._session.journal.agent)], self._session)
