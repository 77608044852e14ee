"""Streams server-sent events to an open tab. A chat's come from its journal, so it resumes exactly after a break."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator
from typing import Any

from starlette.responses import Response, StreamingResponse

from yabby.core.errors import UsageError
from yabby.core.events import Forgot
from yabby.core.notices import Notice
from yabby.gateway.web.chat import ChatPage
from yabby.gateway.web.transcript import Transcript
from yabby.shared.host_process import HostProcess
from yabby.shared.tasks import wait_for
from yabby.ui.web.feed import Feed
from yabby.ui.web.http import Refusal
from yabby.ui.web.logins import Logins
from yabby.ui.web.view import View, get

KEEP_ALIVE_SECONDS = 15
"""A page that hears nothing for much longer takes the connection for lost."""
MAX_TABS = 200
FURTHEST_BEHIND = 2_000
"""The most events that a page can catch up on. A page that has missed more is reloaded."""

_MIN_PAUSE = 0.04
_AT_A_TIME = 500


class _Follower:
    def __init__(self, chat: ChatPage, resume_after: int, shown_seq: int) -> None:
        self._chat, self._view, self._transcript, self._shown_seq = chat, chat.view, Transcript(resume_after), shown_seq
        self._state: str | None = None
        self._words: list[str] | None = None

    async def news(self, is_stale: bool, is_attended: bool) -> dict[str, Any]:
        view, transcript, news = self._view, self._transcript, dict[str, Any]()
        while is_stale and (entries := view.event_reader.after(self._chat.name, transcript.seq, _AT_A_TIME)):
            for entry in entries:
                transcript.apply(entry)
                if entry.seq <= self._shown_seq:
                    transcript.changed.clear()
                elif isinstance(entry.event, Forgot) or entry.seq > self._shown_seq + FURTHEST_BEHIND:
                    return {"reload": True}
            if len(entries) == _AT_A_TIME:
                await asyncio.sleep(0)
        if transcript.seq > self._shown_seq:
            blocks = sorted(transcript.changed, key=lambda each: each.seq)
            news["blocks"] = view.html("blocks", chat=self._chat, blocks=blocks, first=0)
            news["cursor"], self._shown_seq = f"{transcript.resume_after}.{transcript.seq}", transcript.seq
            transcript.changed.clear()
        if is_stale and is_attended:
            self._chat.mark_shown()
        if is_stale:
            news["language"] = view.language_now().code
        if is_stale and self._state != (state := self._chat.state()):
            news["state"] = self._state = state
        return news | self._new_words()

    def _new_words(self) -> dict[str, Any]:
        """Return the streaming reply from the first paragraph that has changed."""
        typing = self._chat.streaming_reply()
        words: list[str] = list(self._chat.formatted("".join(typing.words) if typing else "", is_whole=False).blocks)
        before, self._words = self._words, words
        pairs = enumerate(zip(before or [], words, strict=False))
        same = next((at for at, (old, new) in pairs if old != new), min(len(before or []), len(words)))
        return {} if words == before else {"words": {"from": same, "blocks": words[same:]}}


async def _events(view: View) -> Response:
    if len(view.services[Feed].tabs) >= MAX_TABS:
        raise Refusal(429, Notice("{limit} tabs are open already.", limit=MAX_TABS))
    follower = None
    if cursor := view.query.get("cursor"):
        if not (found := re.fullmatch(r"([0-9]{1,18})\.([0-9]{1,18})", cursor)):
            raise UsageError(Notice("cursor must be as the page gave it."))
        follower = _Follower(ChatPage(view, view.session), int(found[1]), int(found[2]))
    stream = _stream(view, follower, view.query.get("tab", ""), view.number("idle"))
    return StreamingResponse(stream, 200, {"X-Accel-Buffering": "no"}, "text/event-stream")


async def _stream(view: View, follower: _Follower | None, tab_id: str, idle_seconds: int) -> AsyncIterator[str]:
    logins = view.services[Logins]
    with view.services[Feed].opened(view.session if follower else None, tab_id, idle_seconds) as tab:
        while not view.services[HostProcess].is_closing and (not view.key or logins.has_cookie(view.request)):
            tab.woken.clear()
            began, is_stale, tab.is_stale = time.monotonic(), tab.is_stale, False
            news = await follower.news(is_stale, bool(tab.seconds_attended)) if follower else {}
            spent = time.monotonic() - began
            yield f"data: {json.dumps({**news, 'stale': is_stale})}\n\n"
            if "reload" in news:
                return
            await asyncio.sleep(max(_MIN_PAUSE, min(10 * spent, 2)))  # a long reply is drawn less often
            await wait_for(tab.woken, KEEP_ALIVE_SECONDS)


ROUTES = [get("/events", _events)]
