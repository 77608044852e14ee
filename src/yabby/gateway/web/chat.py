"""The chat pages: a session's blocks, a page at a time, and what folds out of them."""

import json
from contextlib import suppress
from dataclasses import dataclass
from secrets import token_hex

from starlette.responses import Response

from yabby.app import commands, post
from yabby.app.home import MAIN
from yabby.app.turn import USED_THE_EMBEDDED_MODEL
from yabby.core.errors import YabbyError
from yabby.core.events import Event, ModelReplied
from yabby.core.values import Call
from yabby.gateway.http.exchange import Refusal
from yabby.gateway.web import cards, names, sending, settings, transcript
from yabby.gateway.web.files import Files, picture
from yabby.gateway.web.markup import Formatted, linked
from yabby.gateway.web.view import View, get, url
from yabby.store.chronicle import END, Name

SESSIONS_A_PAGE = 100


@dataclass
class Chat:
    """What the templates need to draw one session."""

    view: View
    name: Name

    def __post_init__(self) -> None:
        self.files = Files(self.view.app, self.name[0])

    def formatted(self, text: str, is_whole: bool = True) -> Formatted:
        return Formatted(text, self.files, self.view.language, is_whole)

    linked = staticmethod(linked)

    @property
    def is_working(self) -> bool:
        return names.is_working(self.view.app, self.name)

    def state(self) -> str:
        """What stands below the last block: what it is doing, and what it asks."""
        app, typing = self.view.app, self.view.gateway.feed.typing.get(self.name)
        asked = [(each, cards.details(app, each)) for each in cards.of_session(app, self.name)]
        is_waiting = bool(app.store.timers.ids(self.name))
        return self.view.html("state", chat=self, cards=asked, task=typing and typing.task, is_waiting=is_waiting)


async def _home(view: View) -> Response:
    is_trying_out = view.app.store.was_done(USED_THE_EMBEDDED_MODEL) and not settings.lacks_its_key(view.app, MAIN)
    return settings.welcome(view) if settings.needs_a_key(view.app) and not is_trying_out else await _chat(view)


async def _chat(view: View) -> Response:
    """With `at`, it opens at that event, and is live only if that is among the newest."""
    name, at = view.session, view.number("at")
    if not view.chronicle.before(name, END, 1):
        view.app.session(name[1], name[0], keep=False)  # refuses a name that no session could have
    ahead = view.chronicle.after(name, at, transcript.PAGE // 2) if at else []
    before = ahead[-1].seq if len(ahead) == transcript.PAGE // 2 else END
    shown, first = transcript.page(view.chronicle, name, before)
    if before == END:
        with suppress(YabbyError):  # on a full disk the page must still open
            post.mark_shown(view.app, *name)
    task = message.task if (message := names.first_message(view.app, name)) else None
    return view.page(
        "chat",
        chat=Chat(view, name),
        title=view.title(name),
        blocks=list(shown.changed),
        first=first,
        at=at,
        cursor=f"{shown.needs}.{shown.seq}" if before == END else "",
        parent=(name[0], task.parent) if task and task.parent else None,
        limits={"files": sending.MAX_FILES, "megabytes": sending.MAX_MEGABYTES},
        is_public=view.chronicle.is_public(name),
        commands={key: (each.__doc__ or "").partition(". ")[0].rstrip(".") for key, each in commands.COMMANDS.items()},
        skills=commands.skill_menu(view.app, name[0]),
    )


async def _new(view: View) -> Response:
    return view.redirect(url("/chat", (view.agent, f"{names.WEB}{token_hex(4)}")))


async def _earlier(view: View) -> Response:
    shown, first = transcript.page(view.chronicle, view.session, view.number("before", END))
    return view.page("blocks", chat=Chat(view, view.session), blocks=list(shown.changed), first=first)


def _event_at(view: View) -> Event:
    if not (entry := view.chronicle.at(view.session, view.number("seq"))):
        raise Refusal(404, "That is no longer in the journal.")
    return entry.event


async def _step(view: View) -> Response:
    name, seq, reply = view.session, view.number("seq"), _event_at(view)
    calls: list[Call] = reply.calls if isinstance(reply, ModelReplied) else []
    if not (call := next((each for each in calls if each.id == view.query.get("call")), None)):
        raise Refusal(404, "That is no longer in the journal.")
    step = transcript.Step(call, seq)
    for entry in view.chronicle.about(name, call.id, seq, transcript.ABOUT_A_CALL):
        step.take(entry)
    given = step.tool[1]
    arguments = {x: y if isinstance(y, str) else json.dumps(y, ensure_ascii=False) for x, y in (given or {}).items()}
    child = Chat(view, (name[0], step.deferred.child)) if step.deferred and step.deferred.reason == "child" else None
    return view.page(
        "step",
        chat=Chat(view, name),
        step=step,
        by_a_model=bool(getattr(reply, "model", "")),
        arguments={"": call.arguments} if given is None else arguments,
        child=child,
        blocks=[x for x in transcript.page(view.chronicle, child.name)[0].changed if x.kind != "message"]
        if child
        else [],
    )


async def _picture(view: View) -> Response:
    """One that the model was shown."""
    return picture(getattr(_event_at(view), "images", ()), view.number("n"))


async def _sessions(view: View) -> Response:
    offset = view.number("offset")
    found = view.sessions(SESSIONS_A_PAGE + 1, offset, children=True)
    more = offset + SESSIONS_A_PAGE if len(found) > SESSIONS_A_PAGE else None
    return view.page("sessions", found=found[:SESSIONS_A_PAGE], more=more)


async def _sidebar(view: View) -> Response:
    return view.page(
        "sidebar", section=view.query.get("section"), current=view.session if "session" in view.query else None
    )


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
