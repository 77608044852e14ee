"""Prepares approval cards for the web app, and handles the route by which the owner answers one."""

import json
from contextlib import suppress
from dataclasses import dataclass

from yabby.core.cards import Card
from yabby.core.changes import diff
from yabby.core.errors import UsageError
from yabby.core.events import Answer
from yabby.core.notices import Notice
from yabby.features.approvals.answer import AnswerApproval
from yabby.features.files import editing
from yabby.shared.open_approvals import OpenApprovals
from yabby.shared.workspaces import Workspaces
from yabby.store.event_reader import SessionName
from yabby.ui.web.page_requests import start_request
from yabby.ui.web.view import View, post


def cards_of_session(view: View, name: SessionName) -> list[tuple[Card, str]]:
    """Return the session's own cards and its sub-agents', each with its details."""
    cards = [
        x for x in view.approvals() if name in ((x.agent, x.session), view.titles.parent_or_self((x.agent, x.session)))
    ]
    return [(card, card_details(view, card)) for card in cards]


def card_details(view: View, card: Card) -> str:
    """Return a card's details with a diff for any write or edit. The stored card has one only for a self file."""
    given, target = dict(card.arguments), card.details.partition("\n")[0]
    if card.tool == "file_change" or card.call_count > 1 or "\n@@ " in card.details:
        return card.details
    shown = [card.details]
    if card.tool == "edit":
        shown = [target, diff(target, given.pop("old_text", "").encode(), given.pop("new_text", "").encode())]
    elif card.tool == "write":
        with suppress(UsageError):
            old = editing.read(view.services[Workspaces].open(card.agent).locate(given["path"]))
            shown = [target, diff(target, old.data, given.pop("content").encode())]
    if len(shown) == 1 or "\n@@ " not in shown[1]:
        return card.details
    others = [f"{name}: {json.dumps(each, ensure_ascii=False)}" for name, each in given.items() if each != target]
    return view.config.secrets.mask("\n".join([target, *others, shown[1]]))


@dataclass
class _Answer:
    id: str
    answer: Answer


async def _answer(view: View, approvals: OpenApprovals) -> str:
    given = await view.body(_Answer)
    if not (asker := approvals.asker(given.id)):
        raise UsageError(Notice("That was answered already, or has expired."))
    return Notice.lines(await start_request(view.open_session(asker), AnswerApproval(given.id, given.answer)))


ROUTES = [post("/approvals", _answer)]
