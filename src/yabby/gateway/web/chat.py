"""Serves the web app's chat pages: the list of sessions, a session's messages, and the details of a tool call."""

import json
from contextlib import suppress
from dataclasses import dataclass
from secrets import token_hex

from starlette.responses import Response

from yabby.config.home import MAIN
from yabby.core.errors import YabbyError
from yabby.core.events import Event, ModelReplied
from yabby.core.notices import Notice
from yabby.core.values import Call
from yabby.features.approvals.page import cards_of_session
from yabby.features.messaging.held_messages import HeldMessages
from yabby.features.providers.embedded_notice import USED_THE_EMBEDDED_MODEL
from yabby.features.skills.service import Skills
from yabby.gateway.web import sending, settings, transcript
from yabby.sessions.chat_commands import ChatCommands
from yabby.sessions.registry import Sessions
from yabby.store.event_reader import END, SessionName
from yabby.ui.web import session_titles
from yabby.ui.web.feed import StreamingReply
from yabby.ui.web.files import picture
from yabby.ui.web.http import Refusal
from yabby.ui.web.markdown import RenderedMarkdown, linked
from yabby.ui.web.urls import url
from yabby.ui.web.view import View, get

SESSIONS_A_PAGE = 100


@dataclass
class ChatPage:
    """The data that the templates need to draw one session."""

    view: View
    name: SessionName

    def __post_init__(self) -> None:
        self.files = self.view.files(self.name[0])

    def formatted(self, text: str, is_whole: bool = True) -> RenderedMarkdown:
        return RenderedMarkdown(text, self.files, self.view.language, is_whole)

    linked = staticmethod(linked)

    def state(self) -> str:
        """Render what stands below the last block: what the session is doing, and what it asks."""
        task = reply.task if (reply := self.streaming_reply()) else None
        cards, is_waiting = cards_of_session(self.view, self.name), bool(self.view.store.timers.ids(self.name))
        # List every chat's open request for a key: after logging in, a link to the key form lands on this page.
        questions = self.view.store.secret_questions.all_open()
        return self.view.html("state", chat=self, cards=cards, task=task, is_waiting=is_waiting, questions=questions)

    def streaming_reply(self) -> StreamingReply | None:
        session = self.view.services[Sessions].loaded(*self.name)
        return session.services[StreamingReply] if session else None

    def mark_shown(self) -> None:
        with suppress(YabbyError):  # on a full disk the page must still work
            self.view.services[HeldMessages].mark_shown(*self.name)


async def _home(view: View) -> Response:
    is_trying_out = view.store.was_done(USED_THE_EMBEDDED_MODEL) and not settings.lacks_its_key(view, MAIN)
    return await settings.welcome(view) if settings.needs_a_key(view) and not is_trying_out else await _chat(view)


async def _chat(view: View) -> Response:
    """Show a chat. With `at` it opens at that event, and is live only if that event is among the newest."""
    name, at, commands = view.session, view.number("at"), view.services[ChatCommands]
    if not view.event_reader.before(name, END, 1):
        view.open_session(name, keep=False)  # refuses a name that no session could have
    ahead = view.event_reader.after(name, at, transcript.PAGE // 2) if at else []
    before = ahead[-1].seq if len(ahead) == transcript.PAGE // 2 else END
    shown, first = transcript.page(view.event_reader, name, before)
    if before == END:
        ChatPage(view, name).mark_shown()
    task = message.task if (message := view.titles.first_message(name)) else None
    return view.page(
        "chat",
        chat=ChatPage(view, name),
        title=view.titles.title(name),
        blocks=list(shown.changed),
        first=first,
        at=at,
        cursor=f"{shown.resume_after}.{shown.seq}" if before == END else "",
        parent=(name[0], task.parent) if task and task.parent else None,
        limits={"files": sending.MAX_FILES, "megabytes": sending.MAX_MEGABYTES},
        is_public=view.event_reader.is_public(name),
        commands={key: each.summary for key, each in commands.items()},
        skills={key: each for key, each in view.services[Skills].menu(name[0]).items() if key not in commands},
    )


async def _new(view: View) -> Response:
    return view.redirect(url("/chat", (view.agent, f"{session_titles.WEB}{token_hex(4)}")))


async def _earlier(view: View) -> Response:
    shown, first = transcript.page(view.event_reader, view.session, view.number("before", END))
    return view.page("blocks", chat=ChatPage(view, view.session), blocks=list(shown.changed), first=first)


def _event_at(view: View) -> Event:
    if not (entry := view.event_reader.at(view.session, view.number("seq"))):
        raise Refusal(404, Notice("That is no longer in the journal."))
    return entry.event


async def _step(view: View) -> Response:
    name, seq, reply = view.session, view.number("seq"), _event_at(view)
    calls: list[Call] = reply.calls if isinstance(reply, ModelReplied) else []
    if not (call := next((each for each in calls if each.id == view.query.get("call")), None)):
        raise Refusal(404, Notice("That is no longer in the journal."))
    step = transcript.CallRow(call, seq)
    for entry in view.event_reader.about_call(name, call.id, seq, transcript.ABOUT_A_CALL):
        step.apply(entry)
    given = step.tool[1]
    arguments = {x: y if isinstance(y, str) else json.dumps(y, ensure_ascii=False) for x, y in (given or {}).items()}
    child, blocks = None, []
    if step.deferred and step.deferred.reason == "child":
        child = ChatPage(view, (name[0], step.deferred.child))
        blocks = [x for x in transcript.page(view.event_reader, child.name)[0].changed if x.kind != "message"]
    return view.page(
        "step",
        chat=ChatPage(view, name),
        step=step,
        by_a_model=bool(getattr(reply, "model", "")),
        arguments={"": call.arguments} if given is None else arguments,
        child=child,
        blocks=blocks,
    )


async def _picture(view: View) -> Response:
    """Serve a picture that the model was shown."""
    return picture(getattr(_event_at(view), "images", ()), view.number("n"))


async def _sessions(view: View) -> Response:
    offset = view.number("offset")
    found = view.sessions(SESSIONS_A_PAGE + 1, offset, children=True)
    more = offset + SESSIONS_A_PAGE if len(found) > SESSIONS_A_PAGE else None
    return view.page("sessions", found=found[:SESSIONS_A_PAGE], more=more)


async def _sidebar(view: View) -> Response:
    current = view.session if "session" in view.query else None
    return view.page("sidebar", section=view.query.get("section"), current=current)


ROUTES = [
    get("/", _home),
    get("/chat", _chat),
    get("/chat/new", _new),
    get("/chat/earlier", _earlier),
    get("/chat/step", _step),
    get("/chat/picture", _picture),
    get("/sessions", _sessions),
    get("/sidebar", _sidebar),
]
