"""Wakes a session when what it waits for has come. Without a gateway, only while a terminal listens to it."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING

from yabby.app import allowance, directory
from yabby.app.errands import Errand
from yabby.app.result import Audience
from yabby.app.unasked import attempt, hold_up
from yabby.core import waking
from yabby.core.cards import call_card
from yabby.core.errors import YabbyError
from yabby.core.events import (
    ApprovalRequested,
    ChatJoined,
    Deferred,
    Event,
    ModelAsked,
    ModelReplied,
    NoteAdded,
    NoticeGiven,
    Status,
    Woke,
)
from yabby.core.messages import OWNER, UNATTENDED, Letter
from yabby.core.text import quote
from yabby.core.turn import PAUSE
from yabby.core.values import Label
from yabby.runtime import Watcher
from yabby.runtime.calls import MAX_RESULT_BYTES

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.app.session import Session
    from yabby.app.turn import Turn


@dataclass(frozen=True)
class _Wake(Errand[None]):
    may_join: bool

    @property
    def joins(self) -> bool:
        return self.may_join

    async def run(self, turn: "Turn") -> None:
        await turn.app.waker.wake(turn)


class _Forwarder(Watcher):
    """Sends the owner what a woken turn says after the terminal or the caller that it was for has gone."""

    def __init__(self, session: "Session") -> None:
        self._session, self._is_answering_someone = session, False

    def event(self, event: Event) -> None:
        session, now = self._session, self._session.standing
        self._is_answering_someone |= isinstance(event, ModelAsked) and not now.wakes
        if session.listeners or now.turn.chat or self._is_answering_someone:
            return
        match event:
            case ModelReplied() if event.spoken:
                letter = Letter(kind="reply", text=event.spoken)
            case NoticeGiven() if now.turn.status is not Status.STOPPED:
                letter = Letter.notice(event.text, event.approval)
            case ApprovalRequested():
                letter = Letter.card(call_card(event))
            case _:
                return
        session.app.store.outbox.post(
            session.journal.agent, OWNER, letter.model_copy(update={"session": session.journal.key})
        )


class Waker:
    def __init__(self, app: "App") -> None:
        self._app = app
        self._tasks: dict[Session, set[asyncio.Task[None]]] = {}
        self._about_to: dict[Session, asyncio.Task[None]] = {}
        """Those that have not yet appended what they wake the session for."""

    def look(self, session: "Session") -> None:
        """It can be called at any time, and any number of times."""
        app = self._app
        if app.is_closing or session.fault or not (app.resident or session.listeners):
            return
        if not (session.standing.later or session.background.untold):
            app.crew.look(session)
            return
        if app.is_halted or session.journal.agent not in app.config.agents:
            return
        try:
            if not session.owes_stop:
                app.crew.look(session)
            if session not in self._about_to and not session.fault and self._is_due(session):
                self._about_to[session] = task = app.tasks.start(self._run(session))
                self._tasks.setdefault(session, set()).add(task)
                task.add_done_callback(lambda _: self._ended(session, task))
        except (YabbyError, OSError) as error:
            hold_up(session, str(error))

    def is_working(self, session: "Session") -> bool:
        """Or has sub-agents whose answers wait for the end of another turn."""
        is_held = session.is_busy and self._app.crew.finished(session)
        return bool(session in self._tasks or is_held or self._app.crew.is_working(session))

    def _ended(self, session: "Session", task: asyncio.Task[None]) -> None:
        self._tasks[session].remove(task)
        if not self._tasks[session]:
            del self._tasks[session]
        if self._about_to.get(session) is task:
            del self._about_to[session]
        self.look(session)
        session.announce_change()

    def _is_due(self, session: "Session") -> bool:
        if session.owes_stop:
            return not session.is_busy
        if session.is_busy:
            return self._may_join(session) and not self._has_messages(session)
        return bool(self._due(session) or session.background.ended_untold()) and not self._has_messages(session)

    def _due(self, session: "Session") -> list[Deferred]:
        return [*waking.finished_batches(session.standing, self._app.crew.finished(session)), *self._timers(session)]

    def _may_join(self, session: "Session") -> bool:
        """Only a turn whose every reply is sent where the wake's would be. Any other is waited for."""
        now, due = session.standing, self._due(session)
        chat = now.turn.chat if now.turn.status is None and not now.task else None
        waiting = [now.later[each.id] for each in due]
        fits = all(each.chat == chat and (each.turn is now.turn or not now.wakes) for each in waiting)
        return bool(due and chat and chat.channel and fits)

    def _has_messages(self, session: "Session") -> bool:
        """What the owner said while yabby was down may call off what is queued behind a wait, so it goes first."""
        waiting = self._app.store.inbox.waiting(session.journal.agent, session.journal.key)
        return self._app.resident and any(each.arrival.wakes for each in waiting)

    def _timers(self, session: "Session") -> list[Deferred]:
        app, now = self._app, session.standing
        is_capped = PAUSE in now.later and bool(allowance.reached(app, session.journal.agent))
        return waking.timers_due(now, app.clock.now(), is_capped)

    async def _run(self, session: "Session") -> None:
        for chat in set(session.standing.chats):
            await self._app.host.ready(chat)
        for job in session.background.ended_untold():
            await job.process.wait(1)  # for the last of its output
        watcher = Audience([_Forwarder(session)], session.listeners)
        if self._is_due(session) and (cause := await attempt(session, _Wake(self._may_join(session)), watcher)):
            hold_up(session, cause)

    async def wake(self, turn: "Turn") -> None:
        app, session = self._app, turn.session
        events = self.news(turn, [] if turn.is_beside else self._commands(turn))
        self._about_to.pop(session, None)
        if not (events and isinstance(woke := events[0], Woke)):
            return
        now = session.standing
        first = now.later[woke.ids[0]] if woke.ids else None
        chat, message = (first.chat, first.message) if first else (now.turn.chat, now.message)
        if directory.is_shut_out(app.config.settings, chat):
            await turn.stop(keeps_reminders=False)
            return
        if now.turn.status is None:
            chat = None
        elif chat is None or (chat == UNATTENDED and not (message and (message.unattended or message.task))):
            chat = None if session.listeners else directory.owner_chat(app.config.settings, session.journal.agent)
        else:
            chat = directory.rebound(app.config.settings, session.journal.agent, chat)
        await turn.wake([woke, *([ChatJoined(chat=chat)] if chat else []), *events[1:]])

    def news(self, turn: "Turn", commands: list[str]) -> list[Event]:
        session, time = turn.session, self._app.clock.now().astimezone(turn.agent.timezone)
        timers, finished = self._timers(session), self._app.crew.finished(session)
        if not (timers or finished or commands):
            return []
        return waking.waking(session.standing, time, timers, finished, commands, turn.agent.usable_window() // 3)

    def _commands(self, turn: "Turn") -> list[str]:
        """A turn that has met a limit is not to be started afresh by what it left running."""
        background, now = turn.session.background, turn.session.standing
        if not (ended := background.ended_untold()):
            return []
        budget = min(MAX_RESULT_BYTES, turn.agent.window() // 2) // 4 // len(ended)
        mask = turn.agent.project_secrets.secrets.mask
        reports = [mask(background.tell_of(each, budget, self._app.clock.now())) for each in ended]
        is_awaited = any(each.event.reason == "command" for each in now.later.values())
        if is_awaited or (now.wakes < waking.MOST_WAKES and now.turn.status is not Status.FAILED):
            return reports
        notice = "\n".join(
            [*(each.partition("\n")[0] for each in reports), "The agent hears of it at your next message."]
        )
        note = NoteAdded(text=f"Meanwhile:\n{quote(chr(10).join(reports))}\n", label=Label.UNTRUSTED)
        turn.loop.append(note, NoticeGiven(text=notice))
        return []
