"""The owner's answer about a tool call, a held file change or a sub-agent's call, and /approve and /deny."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from yabby.core.cards import Card, numbered
from yabby.core.errors import UsageError
from yabby.core.events import Answer, ApprovalAnswered, ChatJoined, Status
from yabby.core.messages import UNATTENDED
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.features.undo.held_changes import HeldChanges
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.requests import SessionRequest
from yabby.sessions.session import Session
from yabby.sessions.turn import Turn
from yabby.shared.halt import HaltSwitch
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.store import Store


@dataclass(frozen=True)
class AnswerApproval(SessionRequest[None]):
    wire_name = "settle"

    approval: str
    answer: Answer

    async def run(
        self, turn: Turn, hooks: Iterable[SessionHooks], held: HeldChanges, halt: HaltSwitch, store: Store
    ) -> None:
        approval, answer = self.approval, self.answer
        if (on_hold := turn.journal.state.held) and on_hold.id == approval:
            turn.agent.hold.answer(goes_on=answer not in (Answer.NO, Answer.STOP))
            return
        if answer in (Answer.CONTINUE, Answer.STOP):
            raise UsageError(Notice("Nothing is on hold."))
        asked = next((each for each in turn.journal.state.approvals if each.call_id == approval), None)
        hold = held.find(approval)
        delegated = [] if hold else [(x, card) for x in hooks for card in x.pending_approvals() if card.id == approval]
        if not (asked or hold or delegated):
            template = "No approval with the id {id} is open. It was answered already, or has expired."
            raise UsageError(Notice(template, id=repr(approval)))
        is_grantable = (asked and asked.grantable) or any(card.grant for _, card in delegated)
        if answer in (Answer.TASK, Answer.ALWAYS) and not is_grantable:
            raise UsageError(Notice("This can be approved only once, as it stands."))
        if hold:
            turn.tell(await held.answer(turn.agent.tracker, hold, approved=answer is not Answer.NO))
            return
        halt.require_off()
        if delegated:
            hook, card = delegated[0]
            hook.answer_approval(card, answer)
            turn.result.status, turn.collector.has_children = Status.WAITING, True
            return
        for permit in asked.permits if asked and answer is Answer.ALWAYS else ():
            store.grants.add(turn.journal.agent, permit, Notice("the owner answered “always” on a card"))
        # A group's turn is approved in the owner's chat, and still answers the group.
        has_chat = turn.journal.state.turn.chat not in (None, UNATTENDED)
        keeps_its_chat = turn.agent.public or (turn.is_joined and has_chat)
        joined = [ChatJoined(chat=turn.source.chat)] if turn.source.chat and not keeps_its_chat else []
        turn.loop.append(ApprovalAnswered(call_id=approval, answer=answer), *joined, inbox_rows=turn.source.rows)
        await turn.resume()


_YESES = (Answer.ONCE, Answer.TASK, Answer.ALWAYS)


def answer_in(argument: str) -> tuple[str, Answer]:
    """Return the approval's id, which may be empty, and the kind of yes."""
    words = argument.lower().replace("this task", "task").split()
    answer = next((Answer(each) for each in words if each in _YESES), Answer.ONCE)
    return " ".join(each for each in words if each not in _YESES), answer


async def _approve(turn: Turn, argument: str, session: Session) -> None:
    """Allow what waits for you. Add "task" or "always" to allow the like too, and its number if several wait."""
    await _answer(turn, session, *answer_in(argument))


async def _deny(turn: Turn, argument: str, session: Session) -> None:
    """Refuse what waits for you."""
    await _answer(turn, session, argument.lower(), Answer.NO)


async def _approvals(turn: Turn, argument: str, approvals: OpenApprovals, session: Session) -> None:
    """List what waits for your answer."""
    everywhere = approvals.all()
    here = everywhere if turn.source.chat else session.approvals()  # a chat app can answer any session's card
    lines = [_list_of(here)] if here else []
    if {each.id for each in everywhere} - {each.id for each in here}:
        lines.append(Notice("Something waits in another session. To see it: yabby approvals"))
    turn.tell(Notice.lines(lines) if lines else Notice("Nothing waits for an approval."))


def _list_of(cards: Sequence[Card]) -> Notice:
    lines = [numbered(each.number, Notice("{what} ({id})", what=_gist(each), id=each.id)) for each in cards]
    heading = Notice("This waits for you. Answer with its number, such as “{number} yes”:", number=cards[0].number)
    # An offer's card may have gone to another chat, or days ago, and a yes to its gist would keep text unseen.
    return Notice.lines([heading, *lines, *(line for each in cards if each.is_offer for line in ("", each.notice))])


async def _answer(turn: Turn, session: Session, approval: str, answer: Answer) -> None:
    offers = turn.agent.services[OpenApprovals].offers(turn.journal.agent)
    own = [each for each in session.approvals() if not each.is_offer]
    if not (waiting := [*own, *(each for each in offers if each.is_called(approval))]):
        raise UsageError(_list_of(offers) if offers else Notice("Nothing waits for an approval."))
    named = [each for each in waiting if not approval or each.is_called(approval)]
    if len(named) > 1:
        raise UsageError(_list_of(named))
    await turn.agent.services.call(AnswerApproval(named[0].id if named else approval, answer).run, turn)


def _gist(card: Card) -> str:
    if card.call_count == 1:
        return one_line(card.details, 60)
    first = one_line(Notice.of(card.details).split_lines()[0], 60)
    return Notice("{n} calls: {first} …", n=card.call_count, first=first)


APPROVE_COMMAND, DENY_COMMAND = ChatCommand("approve", _approve), ChatCommand("deny", _deny)
APPROVALS_COMMAND = ChatCommand("approvals", _approvals, scans_files=False, survives_stop=True)
