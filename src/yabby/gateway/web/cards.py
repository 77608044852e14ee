"""Approval cards, and the owner's answers to them."""

import json
from contextlib import suppress
from dataclasses import dataclass

from yabby.app import App, wiring
from yabby.app.errands import Settle
from yabby.core.cards import Card
from yabby.core.changes import diff
from yabby.core.errors import UsageError
from yabby.core.events import CHILD, Answer
from yabby.gateway.web import names
from yabby.gateway.web.errands import begin
from yabby.gateway.web.view import View, post
from yabby.runtime import editing
from yabby.store.chronicle import Name


def of_session(app: App, name: Name) -> list[Card]:
    """Its own, and its sub-agents'."""

    def parent(card: Card) -> str | None:
        message = names.first_message(app, (card.agent, card.session)) if card.session.startswith(CHILD) else None
        return message.task.parent if message and message.task else None

    return [x for x in app.approvals() if x.agent == name[0] and name[1] in (x.session, parent(x))]


def details(app: App, card: Card) -> str:
    """The stored card has a diff only for a self file. Here any write or edit has one, and text keeps its lines."""
    given, target = dict(card.arguments), card.details.partition("\n")[0]
    if card.tool == "file_change" or "\n@@ " in card.details:
        return card.details
    shown = [card.details]
    if card.tool == "edit":
        shown = [target, diff(target, given.pop("old_text", "").encode(), given.pop("new_text", "").encode())]
    elif card.tool == "write":
        with suppress(UsageError):
            old = editing.read(wiring.build_keeper(app, card.agent, card.session).workspace.locate(given["path"]))
            shown = [target, diff(target, old.data, given.pop("content").encode())]
    if len(shown) == 1 or "\n@@ " not in shown[1]:
        return card.details
    others = [f"{name}: {json.dumps(each, ensure_ascii=False)}" for name, each in given.items() if each != target]
    return app.config.secrets.mask("\n".join([target, *others, shown[1]]))


@dataclass
class _Answer:
    id: str
    answer: Answer


async def _answer(view: View) -> str:
    given = await view.body(_Answer)
    if not (asker := view.app.asker(given.id)):
        raise UsageError("That was answered already, or has expired.")
    session = view.app.session(asker[1], asker[0])
    return "\n".join(await begin(view.gateway, session, Settle(given.id, given.answer)))


ROUTES = [post("/approvals", _answer)]
