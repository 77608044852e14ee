"""The Conversations page, and the routes that rename, pin, archive and delete a conversation."""

import asyncio
from dataclasses import dataclass
from typing import Any, Literal, cast

from starlette.responses import Response

from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.core.text import fix_surrogates
from yabby.features.history import search
from yabby.features.history.deletion import DeleteConversation
from yabby.features.messaging.held_messages import HeldMessages
from yabby.ui.web.matches import spans_of_words
from yabby.ui.web.session_list import MAIN_CHAT, Group, SessionList, SessionRow
from yabby.ui.web.urls import url
from yabby.ui.web.view import View, get, post

SESSIONS_A_PAGE = 100
LONGEST_TITLE = 100

_Found = tuple[SessionRow, search.MessageMatch | None]


async def _sessions(view: View) -> Response:
    notifications = view.notifications()
    sessions, offset = view.session_list(notifications), view.number("offset")
    group = cast(Group, view.choice("show", "chats", "jobs", "archived"))
    if words := search.words_of(query := view.query.get("q", "").strip()):
        return view.page("sessions", query=query, found=await _found(view, sessions, words))
    return view.page(
        "sessions",
        query="",
        found=[(each, None) for each in sessions.page(group, offset, SESSIONS_A_PAGE)],
        group=group,
        more=offset + SESSIONS_A_PAGE if sessions.count(group) > offset + SESSIONS_A_PAGE else None,
        has_unread=any(key for _, key in notifications.unread),
    )


async def _found(view: View, sessions: SessionList, words: list[str]) -> list[_Found]:
    """Return the conversations whose title has the words, and then those with a message that has them."""

    def find() -> list[_Found]:
        matches = search.newest_matches(view.store.conversations, words, view.language.translate)
        every = [each.name for each in view.event_reader.sessions()]
        by_title = [name for name in every if spans_of_words(view.titles.title(name).text, words)]
        return [
            (sessions.row(x), matches.get(x)) for x in list(dict.fromkeys([*by_title, *matches]))[: search.MAX_FOUND]
        ]

    return await asyncio.to_thread(find)


@dataclass
class _Change:
    do: Literal["rename", "pin", "unpin", "archive", "unarchive"]
    title: str = ""


async def _change(view: View, held: HeldMessages) -> str | None:
    given, name, conversations = await view.body(_Change), view.session, view.store.conversations
    if not view.event_reader.heading(name):
        raise UsageError(Notice("Nothing has been said in this chat yet."))
    if given.do == "rename":
        if len(title := " ".join(fix_surrogates(given.title).split())) > LONGEST_TITLE:
            raise UsageError(Notice("A title may have {n} characters.", n=LONGEST_TITLE))
        conversations.rename(name, view.config.secrets.mask(title))
    elif name == MAIN_CHAT:
        raise UsageError(Notice("The main chat always stays at the top of the list."))
    elif given.do in ("pin", "unpin"):
        conversations.pin(name, given.do == "pin")
    else:
        conversations.archive(name, given.do == "archive")
    if given.do != "archive":
        return None
    held.mark_read(name)
    return Notice("Archived. It is under Conversations > Archived.")


async def _delete(view: View) -> dict[str, Any]:
    session = view.open_session(view.session)
    if session.is_working or not session.state.is_over:
        await session.stop()
    await session.run(DeleteConversation())
    return {"go": "/sessions", "deleted": url("/chat", view.session)}


async def _mark_all_read(view: View, held: HeldMessages) -> None:
    held.mark_read(*(name for name in view.store.unread.counts() if name[1]))


ROUTES = [
    get("/sessions", _sessions),
    post("/sessions", _change),
    post("/sessions/delete", _delete),
    post("/sessions/read", _mark_all_read),
]
