"""Approval cards: what the owner sees when asked. Code builds them from stored facts, and the model has no say."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from zlib import crc32

from yabby.core.changes import Hold
from yabby.core.events import Answer, ApprovalRequested, WorkHeld
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.values import Action

EXPIRES_AFTER = timedelta(hours=24)
OFFER_EXPIRES_AFTER = timedelta(days=14)
DETAIL_MARK = "  │ "
"""What begins each line of a card's details."""
NOBODY_ANSWERED = Notice("Nobody answered its question in time.")


@dataclass(frozen=True)
class Card:
    id: str
    agent: str
    session: str
    tool: str
    arguments: dict[str, Any]
    question: str
    details: str
    """The target and the other arguments, or a diff."""
    reason: str
    answers: tuple[Answer, ...]
    grant: str
    """The grant that an answer of "task" or "always" would make."""
    expires: datetime | None
    number: int
    """What the owner calls it by when several are open."""
    call_count: int = 1
    is_offer: bool = False
    """Whether it came unasked, and may be days old. Only an answer that names it counts, never a bare yes."""

    def is_called(self, name: str) -> bool:
        return name.removeprefix("#") in (self.id, str(self.number))

    @property
    def is_for_held_work(self) -> bool:
        return Answer.CONTINUE in self.answers

    @property
    def notice(self) -> Notice:
        """The card as text. Each line of the details is marked, so that none can pass for the card's own words."""
        details = Notice.joined("", [Notice("\n  │ {line}", line=x) for x in Notice.of(self.details).split_lines()])
        card = Notice(
            "Approval {id}: {question}{details}\nI ask because {why}.",
            id=self.id,
            question=self.question,
            details=details,
            why=self.reason,
        )
        grant = Notice("For this task, or always, you would allow: {grant}.", grant=self.grant)
        how = Notice("Answer yes or no. If several wait, add this one's number: {number}.", number=self.number)
        if self.is_offer:
            how = Notice("Answer “{number} yes” or “{number} no”. Nothing changes until then.", number=self.number)
            # A reply finds its card by the id, and may be to the last of several messages.
            how = Notice("{what} ({id})", what=how, id=self.id)
        return Notice.lines([card, *([grant] if self.grant else []), how])


def call_card(request: ApprovalRequested, agent: str = "", session: str = "") -> Card:
    action, arguments = request.action, json.loads(request.arguments)
    question, details = Notice("may I {verb} this?", verb=action.verb), _details(action, arguments)
    if request.others:
        calls = [(action, details), *((x.action, _details(x.action, json.loads(x.arguments))) for x in request.others)]
        question = Notice("may I do these {n} things?", n=len(calls))
        details = Notice.lines(line for n, each in enumerate(calls, 1) for line in _list_entry(n, *each))
    return Card(
        id=request.call_id,
        agent=agent,
        session=session,
        tool=request.tool,
        arguments=arguments,
        question=question,
        details=details,
        reason=request.reason,
        answers=(Answer.ONCE, Answer.TASK, Answer.ALWAYS, Answer.NO) if request.grantable else (Answer.ONCE, Answer.NO),
        grant=Notice.joined(", ", map(str, request.permits)) if request.grantable else "",
        expires=request.expires,
        number=request.number or _number_from(request.call_id),
        call_count=1 + len(request.others),
    )


def numbered(number: int, what: str) -> Notice:
    return Notice.in_context("list", "{number}. {what}", number=number, what=what)


def _list_entry(number: int, action: Action, details: str) -> list[Notice]:
    """Return one call's lines on a card for several. They are indented, so that none can pass for another call."""
    lines = Notice.of(details).split_lines() or [Notice("")]
    target, *rest = [one_line(action.target, 200), *lines] if action.details else lines
    heading = numbered(number, Notice("{verb} {target}", verb=action.verb, target=target))
    return [heading, *(Notice("   {line}", line=each) for each in rest)]


def _details(action: Action, arguments: dict[str, Any]) -> str:
    if action.details:
        return action.details
    if action.rewrite:
        return Notice.lines([action.target, action.rewrite.diff or Notice("(no line changes)")])
    if action.target.endswith(f" {json.dumps(arguments, ensure_ascii=False)}"):
        return action.target
    others = {name: value for name, value in arguments.items() if value != action.target}
    return Notice.lines(
        [action.target, *(f"{name}: {json.dumps(x, ensure_ascii=False)}" for name, x in others.items())]
    )


def _number_from(card_id: str) -> int:
    """Return a number for a card that was stored without one. It has three digits, which no stored one is likely to."""
    return 100 + crc32(card_id.encode()) % 900


def held_work_card(held: WorkHeld, agent: str = "", session: str = "") -> Card:
    return Card(
        id=held.id,
        agent=agent,
        session=session,
        tool="hold",
        arguments={},
        question=Notice("the work is on hold. Shall it go on?"),
        details=one_line(held.message, 200),
        reason=Notice("you wrote this while it ran, and no model could tell whether you want it stopped"),
        answers=(Answer.CONTINUE, Answer.STOP),
        grant="",
        expires=None,
        number=held.number,
    )


def expiry_of(hold: Hold) -> datetime | None:
    return None if hold.on_disk else hold.at + (OFFER_EXPIRES_AFTER if hold.is_offer else EXPIRES_AFTER)


def hold_card(hold: Hold, details: str) -> Card:
    return Card(
        id=hold.id,
        agent=hold.agent,
        session=hold.session,
        tool="file_change",
        arguments={"paths": [each.path for each in hold.changes]},
        question=(
            Notice("did you make this change? It is on disk, and unused until you say yes. No puts it back.")
            if hold.on_disk
            else Notice("the agent made this change, and it was put back. Shall I make it after all?")
        ),
        details=details,
        reason=hold.reason,
        answers=(Answer.ONCE, Answer.NO),
        grant="",
        expires=expiry_of(hold),
        number=_number_from(hold.id),
        is_offer=hold.is_offer,
    )
