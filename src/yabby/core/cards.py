"""Approval cards: what the owner sees when asked. Code builds them from stored facts, and the model has no say."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from yabby.core.changes import Hold
from yabby.core.events import Answer, ApprovalRequested
from yabby.core.notices import Notice

EXPIRES_AFTER = timedelta(hours=24)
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

    @property
    def notice(self) -> Notice:
        """The card as text. Each line of the details is marked, so that none can pass for the card's own words."""
        details = "".join(f"\n  │ {line}" for line in self.details.splitlines())
        template = "Approval {id}: {question}{details}\nI ask because {why}."
        card = Notice(template, id=self.id, question=self.question, details=details, why=self.reason)
        grant = Notice("For this task, or always, you would allow: {grant}.", grant=self.grant)
        return Notice.lines([card, grant]) if self.grant else card


def call_card(request: ApprovalRequested, agent: str = "", session: str = "") -> Card:
    action, arguments = request.action, json.loads(request.arguments)
    if action.rewrite:
        lines = [action.target, action.rewrite.diff or "(no line changes)"]
    elif action.target.endswith(f" {json.dumps(arguments, ensure_ascii=False)}"):
        lines = [action.target]
    else:
        others = {name: value for name, value in arguments.items() if value != action.target}
        lines = [action.target, *(f"{name}: {json.dumps(each, ensure_ascii=False)}" for name, each in others.items())]
    return Card(
        id=request.call_id,
        agent=agent,
        session=session,
        tool=request.tool,
        arguments=arguments,
        question=Notice("may I {verb} this?", verb=action.verb),
        details="\n".join(lines),
        reason=request.reason,
        answers=tuple(Answer) if request.grantable else (Answer.ONCE, Answer.NO),
        grant=", ".join(map(str, action.permits)) if request.grantable else "",
        expires=request.expires,
    )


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
        expires=None if hold.on_disk else hold.at + EXPIRES_AFTER,
    )
