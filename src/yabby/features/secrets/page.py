"""The web app's form for a key that yabby has asked for, so that the key need not pass through a chat app."""

from dataclasses import dataclass
from typing import Annotated, Any
from uuid import uuid4

from pydantic import Field
from starlette.responses import Response

from yabby.core.errors import UsageError
from yabby.core.messages import InboxMessage
from yabby.core.notices import Notice
from yabby.core.secrets import mask_of
from yabby.core.values import Label
from yabby.shared.host_process import HostProcess
from yabby.shared.pasted_keys import PastedKeys
from yabby.ui.web.urls import url
from yabby.ui.web.view import View, get, post


async def _form(view: View) -> Response:
    return view.page("secrets", questions=view.store.secret_questions.all_open())


@dataclass
class _Answer:
    agent: str
    session: str
    purpose: str
    value: Annotated[str, Field(max_length=16_000)]


async def _answer(view: View, keys: PastedKeys, process: HostProcess) -> dict[str, Any]:
    """Store the key, and let the conversation go on as if the owner had sent it there."""
    given = await view.body(_Answer)
    question = view.store.secret_questions.open_in(given.agent, given.session)
    if not question or question.purpose != given.purpose:
        raise UsageError(Notice("That was answered already, or has expired."))
    if not (value := given.value.strip()):
        raise UsageError(Notice("Paste the key first."))
    chat = view.open_session((given.agent, given.session)).state.turn.chat
    message = InboxMessage(text=mask_of(keys.answer(question, value)), label=Label.OWNER, chat=chat)
    view.store.inbox.add("web", str(uuid4()), "", given.agent, given.session, message)
    process.gateway.dispatch(given.agent, given.session)
    return {"go": url("/chat", agent=given.agent, session=given.session)}


ROUTES = [get("/secrets", _form), post("/secrets", _answer)]
