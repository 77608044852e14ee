"""Serves the web app's chat pages: a session's messages, and the details of a tool call."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from secrets import token_hex

from starlette.responses import Response

from yabby.core.errors import YabbyError
from yabby.core.events import (
    ApprovalAnswered,
    ConversationStarted,
    Event,
    MessageReceived,
    ModelFailed,
    ModelReplied,
    Retried,
    Status,
    TurnEnded,
    Woke,
)
from yabby.core.journal.state import state_of
from yabby.core.notices import Notice
from yabby.core.values import Call, Fault
from yabby.features.approvals.page import cards_of_session
from yabby.features.jobs.store import JobStore
from yabby.features.messaging.held_messages import HeldMessages
from yabby.features.skills.service import Skills
from yabby.gateway.web import sending, settings, transcript
from yabby.gateway.web.written_files import written_places
from yabby.sessions.chat_commands import ChatCommands
from yabby.sessions.input_validation import MAX_MESSAGE_CHARACTERS
from yabby.sessions.registry import Sessions
from yabby.store.event_reader import END, SessionName
from yabby.store.snapshots.store import Snapshots
from yabby.ui.web import session_titles
from yabby.ui.web.feed import StreamingReply
from yabby.ui.web.files import VOICE_NOTE, WorkspaceFile, picture
from yabby.ui.web.http import Refusal
from yabby.ui.web.markdown import RenderedMarkdown, linked
from yabby.ui.web.urls import url
from yabby.ui.web.view import View, get

WRITTEN_SHOWN = 8
"""The files of a turn that are shown at once. The rest are in a fold."""

_TURN_CHANGES = (MessageReceived, ApprovalAnswered, Woke, Retried, TurnEnded, ConversationStarted)
_CLEARS_FAILURES = (MessageReceived, ModelReplied, Woke, Retried)


@dataclass
class ChatPage:
    """The data that the templates need to draw one session."""

    view: View
    name: SessionName

    def __post_init__(self) -> None:
        self.files = self.view.files(self.name[0])

    def formatted(self, text: str, at: datetime | None = None, is_whole: bool = True) -> RenderedMarkdown:
        """Render a text. The files that it names are those of the time `at` which it was written."""
        return RenderedMarkdown(text, self.files.as_of(at) if at else self.files, self.view.language, is_whole)

    linked = staticmethod(linked)

    def written(self, seq: int, at: datetime, rest: bool = False) -> tuple[list[WorkspaceFile], int]:
        """Return the first files of the turn that ends at this event, or the `rest`, and how many more there are."""
        places = written_places(self.view.event_reader, self.view.services[Snapshots].versions, self.name, seq, at)
        files = self.files.as_of(at)
        places = list(filter(files.is_the_owners, places))
        wanted = places[WRITTEN_SHOWN:] if rest else places[:WRITTEN_SHOWN]
        return list(filter(None, map(files.at_place, wanted))), 0 if rest else len(places[WRITTEN_SHOWN:])

    def state(self) -> str:
        """Render what stands below the last block: what the session is doing, and what it asks."""
        view, session = self.view, self.view.services[Sessions].loaded(*self.name)
        is_waiting = bool(view.store.timers.ids(self.name))
        return view.html(
            "state",
            chat=self,
            cards=cards_of_session(view, self.name),
            task=reply.task if (reply := self.streaming_reply()) else None,
            is_waiting=is_waiting,
            # List every chat's open request for a key: after logging in, a link to the key form lands on this page.
            questions=view.store.secret_questions.all_open(),
            failures=session.state.turn.failures if session else [],
            failure=self._final_failure(),
            has_reminder=view.store.timers.has_a_time(self.name) or view.services[JobStore].has_coming(*self.name),
        )

    def _final_failure(self) -> ModelFailed | None:
        """Return the failure that has ended the last turn, if /retry can take that turn up again.

        Only the few events that decide this are read, since loading a long session takes a second.
        """
        reader = self.view.event_reader
        last = reader.before(self.name, END, 1, _TURN_CHANGES)
        if not (last and last[0].event == TurnEnded(status=Status.FAILED) and self.name[0] in self.view.config.agents):
            return None
        since = max((x.seq for x in reader.before(self.name, END, 1, _CLEARS_FAILURES)), default=0)
        message = reader.before(self.name, END, 1, [MessageReceived])
        failures = reader.within(self.name, since, last[0].seq, [ModelFailed])
        state = state_of(each.event for each in (*message, *failures, *last))
        if not state.can_retry:
            return None
        return next((x for x in state.turn.failures if x.fault is Fault.ACCOUNT), state.turn.failures[-1])

    def streaming_reply(self) -> StreamingReply | None:
        session = self.view.services[Sessions].loaded(*self.name)
        return session.services[StreamingReply] if session else None

    def mark_shown(self) -> None:
        with suppress(YabbyError):  # on a full disk the page must still work
            self.view.services[HeldMessages].mark_shown(*self.name)


async def _chat(view: View) -> Response:
    """Show a chat. With `at` it opens at that event, and is live only if that event is among the newest."""
    name, at, commands = view.session, view.number("at"), view.services[ChatCommands]
    if not view.event_reader.before(name, END, 1):
        view.open_session(name, keep=False)  # refuses a name that no session could have
    is_home = view.request.url.path == "/"
    if (
        (is_home or not view.event_reader.heading(name))
        and "try" not in view.query
        and settings.needs_welcome(view, name[0])
    ):
        return await settings.welcome(view)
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
        heading=view.event_reader.heading(name),
        will_download=settings.is_on_trial(view) and not settings.has_tried_it(view),
        blocks=list(shown.changed),
        first=first,
        at=at,
        cursor=f"{shown.resume_after}.{shown.seq}" if before == END else "",
        parent=(name[0], task.parent) if task and task.parent else None,
        limits={"files": sending.MAX_FILES, "megabytes": sending.MAX_MEGABYTES},
        most_characters=MAX_MESSAGE_CHARACTERS,
        voice_note=VOICE_NOTE,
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


async def _written(view: View) -> Response:
    if not (entry := view.event_reader.at(view.session, view.number("seq"))):
        raise Refusal(404, Notice("That is no longer in the journal."))
    return view.page("written", files=ChatPage(view, view.session).written(entry.seq, entry.at, rest=True)[0])


async def _sidebar(view: View) -> Response:
    """Render the parts of a page that change although the page's own content does not."""
    current = view.session if "session" in view.query else None
    title, heading = (view.titles.title(current), view.event_reader.heading(current)) if current else (None, None)
    return view.page("sidebar", section=view.query.get("section"), current=current, title=title, heading=heading)


ROUTES = [
    get("/", _chat),
    get("/chat", _chat),
    get("/chat/new", _new),
    get("/chat/earlier", _earlier),
    get("/chat/step", _step),
    get("/chat/picture", _picture),
    get("/chat/written", _written),
    get("/sidebar", _sidebar),
]
