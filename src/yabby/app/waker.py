"""Wakes a session when what it waits for has come. Without a gateway, only while a terminal listens to it."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING

from yabby.app import allowance, directory, post
from yabby.app.errands import Errand
from yabby.app.result import Audience, Collector, TurnResult
from yabby.app.unasked import attempt, hold_up
from yabby.core import waking
from yabby.core.errors import YabbyError
from yabby.core.events import ChatJoined, Deferred, Event, NoticeGiven, Woke
from yabby.core.messages import UNATTENDED
from yabby.core.turn import PAUSE
from yabby.core.values import Address, Label
from yabby.runtime.calls import MAX_RESULT_BYTES

if TYPE_CHECKING:
    from yabby.app.app import App
    from yabby.app.session import Session
    from yabby.app.turn import Turn


@dataclass(frozen=True)
class _Wake(Errand[None]):
    async def run(self, turn: "Turn") -> None:
        await turn.app.waker.wake(turn)


class Waker:
    def __init__(self, app: "App") -> None:
        self._app = app
        self._about_to: set[Session] = set()
        self._tasks: dict[asyncio.Task[None], Session] = {}
        self._redirected: dict[Session, Address] = {}

    def look(self, session: "Session") -> None:
        """It can be called at any time, and any number of times."""
        app = self._app
        if app.is_closing or session.fault or not (app.resident or session.listeners):
            return
        if not (session.standing.later or session.background.untold or app.crew.is_working(session)):
            app.crew.look(session)
            return
        if app.is_halted or session.journal.agent not in app.config.agents:
            return
        try:
            if not session.owes_stop:
                app.crew.look(session)
            if session not in self._about_to and not session.fault and self._is_due(session):
                self._about_to.add(session)
                self._tasks[task := app.tasks.start(self._run(session))] = session
                task.add_done_callback(self._ended)
        except (YabbyError, OSError) as error:
            hold_up(session, str(error))

    def is_working(self, session: "Session") -> bool:
        return session in self._tasks.values() or self._app.crew.is_working(session)

    def _ended(self, task: asyncio.Task[None]) -> None:
        session = self._tasks.pop(task)
        if session not in self._tasks.values():
            self._about_to.discard(session)
        self.look(session)
        session.announce_change()

    def _is_due(self, session: "Session") -> bool:
        if session.owes_stop:
            return not session.is_busy
        batches = waking.finished_batches(session.standing, self._app.crew.finished(session))
        return bool(batches or self._timers(session) or (not session.is_busy and self._has_commands(session)))

    def _timers(self, session: "Session") -> list[Deferred]:
        app, now = self._app, session.standing
        is_capped = PAUSE in now.later and bool(allowance.reached(app, session.journal.agent))
        return waking.timers_due(now, app.clock.now(), is_capped)

    def _has_commands(self, session: "Session") -> bool:
        task = session.standing.task
        return bool(session.background.ended_untold()) and not (task and task.role == "child")

    async def _run(self, session: "Session") -> None:
        app, result = self._app, TurnResult(session.journal.key)
        for chat in set(session.standing.chats):
            await app.host.ready(chat)
        if cause := await attempt(session, _Wake(), Collector(result, Audience([], session.listeners))):
            hold_up(session, cause)
        if (chat := self._redirected.pop(session, None)) and chat.channel and result.reply:
            label = session.standing.last_reply.label if session.standing.last_reply else Label.UNTRUSTED
            source = f"In the session {session.journal.key}, you"
            post.note(app, session.journal.agent, chat, source, result.reply, label)

    async def wake(self, turn: "Turn") -> None:
        app, session = self._app, turn.session
        commands = [] if turn.is_beside else await self._commands(turn)
        events = self.news(turn, commands)
        self._about_to.discard(session)
        if not (events and isinstance(woke := events[0], Woke)):
            return
        now = session.standing
        first = now.later[woke.ids[0]] if woke.ids else None
        chat, message = (first.chat, first.message) if first else (now.turn.chat, now.message)
        if directory.is_shut_out(app.config.settings, chat):
            await turn.stop()
            return
        if now.turn.status is None:
            chat = None
        elif chat is None or (chat == UNATTENDED and not (message and (message.unattended or message.task))):
            chat = None if session.listeners else directory.owner_chat(app.config.settings, session.journal.agent)
            self._redirected |= {session: chat} if chat else {}
        await turn.wake([woke, *([ChatJoined(chat=chat)] if chat else []), *events[1:]])

    def news(self, turn: "Turn", commands: list[str]) -> list[Event]:
        session, time = turn.session, self._app.clock.now().astimezone(turn.agent.timezone)
        timers, finished = self._timers(session), self._app.crew.finished(session)
        if not (timers or finished or commands):
            return []
        return waking.waking(session.standing, time, timers, finished, commands, turn.agent.usable_window() // 3)

    async def _commands(self, turn: "Turn") -> list[str]:
        session = turn.session
        if not self._has_commands(session):
            return []
        ended = session.background.ended_untold()
        session.background.untold -= {each.id for each in ended}
        if session.standing.wakes >= waking.MOST_WAKES:
            text = f"A background command has ended. It has woken {waking.MOST_WAKES} times already, so it sleeps on."
            turn.loop.append(NoticeGiven(text=text))
            return []
        budget = min(MAX_RESULT_BYTES, turn.agent.window() // 2) // 4 // len(ended)
        return [await session.background.tell_of(each, budget, self._app.clock.now()) for each in ended]
