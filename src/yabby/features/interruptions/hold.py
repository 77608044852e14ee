"""`SessionHold`: suspends a session's work the moment that its owner writes, and has the message read.

A message can say "stop" in endless ways, and a model takes seconds to tell. So the work waits first: its commands are
suspended, and no call with an effect starts, in sub-agents either. A second look then ends it or lets it go on. If no
model can tell, the owner is asked. A hold is in one of three states:

- off;
- reading, while `_unread` has a message;
- undecided, while only `_undecided` has one. The owner's card is `WorkHeld` in the journal.
"""

import asyncio
from collections.abc import Collection, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from yabby.core.cards import held_work_card
from yabby.core.errors import YabbyError
from yabby.core.events import Event, HoldEnded, WorkHeld
from yabby.core.language.hints.messages import may_object, seems_to_let_work_go_on
from yabby.core.messages import InputSource
from yabby.core.second_look.interruptions import interruption_look
from yabby.core.values import Address, Label, short_id
from yabby.runtime.agent import BackgroundWork, WorkHold
from yabby.runtime.loop import Loop
from yabby.runtime.observer import TurnObserver
from yabby.sandbox.process import CommandProcess
from yabby.sessions.agent_factory import TurnOptions
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.registry import Sessions
from yabby.sessions.requests import SessionRequest
from yabby.sessions.results import ResultCollector, TurnResult
from yabby.sessions.session import Session
from yabby.sessions.turn import Turn
from yabby.shared.host_process import HostProcess
from yabby.shared.notifier import Notifier
from yabby.shared.open_approvals import OpenApprovals
from yabby.shared.tasks import wait_for

MAX_SECONDS = 45
"""How long the work waits for a model to read the message, or for a voice note's words, before the owner is asked."""

Wish = Literal["continue", "change", "stop"]


@dataclass(frozen=True)
class _EndWork(SessionRequest[None]):
    """Journals the end of work that has been interrupted. Unlike /stop, it drops no message that waits."""

    joins = False

    wish: Wish | None

    async def run(self, turn: Turn) -> None:
        await turn.stop()
        turn.loop.append(HoldEnded(wants=self.wish))


@dataclass
class SessionHold(SessionHooks, WorkHold):
    _session: Session
    _sessions: Sessions
    _background: BackgroundWork
    _approvals: OpenApprovals
    _notifier: Notifier
    _process: HostProcess
    _commands: dict[CommandProcess, str] = field(default_factory=dict)
    """The running commands, each with the owner's message that led to it."""
    _unread: dict[Hashable, str | None] = field(default_factory=dict)
    """The words of each message that has not been read, or None while a voice note is being transcribed."""
    _undecided: list[str] = field(default_factory=list)
    """The messages of which no model could tell what they want."""
    _seen: set[Hashable] = field(default_factory=set)
    """The keys of the messages that have been dealt with."""
    _chat: Address | None = None
    _is_own_chat: bool = True
    _can_ask: bool = True
    _observer: TurnObserver = field(default_factory=TurnObserver)
    """Where the newest message came from."""
    _reader: asyncio.Task[None] | None = None
    _changed: asyncio.Event = field(default_factory=asyncio.Event)
    _waiting_calls: int = 0
    _is_watched: bool = False
    """Whether the work is a turn or sub-agent of the owner's own chat, and not a job or a background command."""
    _free_turn: str | None = None
    """A turn that an undecided message has begun. It is new work, which the owner has just asked for."""

    @property
    def is_on(self) -> bool:
        return bool(self._unread or self._undecided)

    def holds_calls(self) -> bool:
        if (parent := self._parent()) and parent.is_on:
            return True
        return self.is_on and self._free_turn != self._session.journal.turn_key

    async def until_released(self) -> None:
        while self.holds_calls():
            hold = parent if (parent := self._parent()) and parent.is_on else self
            hold._waiting_calls += 1
            try:
                hold._ask_if_needed()
                await hold._changed.wait()
            finally:
                hold._waiting_calls -= 1

    def include(self, process: CommandProcess) -> None:
        for hold in filter(None, [self, self._parent()]):
            hold._commands[process] = hold._request()
            process.at_exit(partial(hold._commands.__delitem__, process))
        if self.holds_calls():
            process.suspend()

    def arrive(
        self, key: Hashable, words: str | None, chat: Address | None, is_own_chat: bool = True, can_ask: bool = True
    ) -> None:
        """Put any work on hold for a message, which `key` names. This can be called again for the same one.

        A job's session hears the messages of the chat that it reports to, which is not its own. A terminal that is busy
        with a turn cannot ask the owner anything.
        """
        session = self._session
        if key in self._seen or session.journal.public or not (self.is_on or self._is_under_way()):
            return
        self._is_own_chat, self._can_ask = is_own_chat, can_ask
        self._is_watched = (self.is_on and self._is_watched) or (is_own_chat and session.is_working)
        self._unread[key], self._chat, self._free_turn = words or self._unread.get(key), chat, None
        for process in self._commands:
            process.suspend()
        self._notify()
        if not self._reader:
            self._reader = self._process.tasks.start(self._read())

    async def before_owner_message(self, text: str, source: InputSource, observer: TurnObserver) -> None:
        self._observer = observer
        if not source.rows:
            self.arrive(object(), text, source.chat)
        for row in source.rows:
            self.arrive(row, self._unread.get(row) or text, source.chat)
        try:
            if self._reader:
                await asyncio.wait([self._reader])
        finally:
            self._observer = TurnObserver()

    def go_on(self, row: int | None = None) -> bool:
        """Release the work on the owner's word, and return whether they had been asked. `row` is their inbox row."""
        if not self._undecided or row in self._seen:
            return False
        self._seen.update([row] if row else [])
        self._undecided = []
        self._release_if_read()
        return True

    def mark_as_dealt_with(self, row: int) -> None:
        self._seen.add(row)

    def has_dealt_with(self, rows: Collection[int]) -> bool:
        return not self._seen.isdisjoint(rows)

    def answer(self, goes_on: bool) -> None:
        if goes_on:
            self.go_on()
        else:
            self._process.tasks.start(self._end_work(None))

    async def before_request(self, loop: Loop) -> None:
        """Settle a question that was open when yabby went down. The commands that it was about have ended."""
        if (held := self._session.state.held) and not self.is_on:
            if not seems_to_let_work_go_on(held.message):
                await self._turn().stop()
            loop.append(HoldEnded())

    def after_messages(self, loop: Loop, is_joined: bool) -> None:
        if self._undecided and not is_joined:
            self._free_turn = self._session.journal.turn_key

    def reconcile(self) -> None:
        if self.is_on and not self._is_under_way() and not self._session.stops.is_pending:
            self._forget()  # the work has ended by itself
            self._release_if_read()

    def interrupt(self, ends_processes: bool) -> None:
        self._forget()
        for process in [] if ends_processes else self._commands:
            process.resume()

    def is_in_use(self) -> bool:
        return self.is_on

    async def _read(self) -> None:
        try:
            while self._unread:
                while None in self._unread.values() and await wait_for(self._changed, MAX_SECONDS):
                    pass
                batch = dict(self._unread)
                messages = [*self._undecided, *(each or "(a voice note)" for each in batch.values())]
                wish = await self._wish_of(messages) if all(batch.values()) else None
                if wish in ("stop", "change"):
                    await self._end_work(wish)
                else:
                    self._mark_as_read(batch)
                    self._undecided = [] if wish else messages
            self._release_if_read()
            self._ask_if_needed()
        finally:
            if self._reader is asyncio.current_task():
                self._reader = None

    async def _wish_of(self, messages: list[str]) -> Wish | None:
        own = [self._request()] if self._session.is_working or not self._commands else []
        requests = "\n".join(filter(None, dict.fromkeys([*own, *self._commands.values()])))
        with suppress(YabbyError, OSError):  # such as a full disk, on which the look cannot be journalled
            if answer := await self._turn().loop.looks.ask(interruption_look(requests, messages), MAX_SECONDS):
                return answer.wants
        if not self._can_ask:
            return "continue" if all(map(seems_to_let_work_go_on, messages)) else "change"
        # A server or a job need not wait for a tap after every message, just because the model is down.
        return None if self._is_watched or any(map(may_object, messages)) else "continue"

    async def _end_work(self, wish: Wish | None) -> None:
        self._session.stops.interrupt(ends_processes=True, drops_requests=False)
        try:
            await self._session.run_here(
                _EndWork(wish if self._is_own_chat else None), self._observer, InputSource(self._chat)
            )
        except (YabbyError, OSError) as error:
            self._notifier.alert_held_up(error)

    def _release_if_read(self) -> None:
        if self.is_on:
            return
        for process in self._commands:
            process.resume()
        self._notify()
        if self._session.state.held:
            self._append(HoldEnded(wants="continue"))

    def _ask_if_needed(self) -> None:
        """Ask the owner, once something is really being kept waiting. A turn that only talks can just end."""
        journal, is_felt = self._session.journal, self._commands or self._waiting_calls
        if self._undecided and is_felt and not (self._unread or journal.state.held):
            held = WorkHeld(id=short_id(), message="\n".join(self._undecided), number=self._approvals.next_number())
            self._append(held)
            if self._chat:
                self._notifier.send_card(held_work_card(held, journal.agent, journal.key), self._chat)
            self._session.lock.notify_waiters()

    def _forget(self) -> None:
        if self._reader and self._reader is not asyncio.current_task():
            self._reader.cancel()
            self._reader = None
        self._mark_as_read(list(self._unread))
        self._undecided = []
        self._notify()

    def _mark_as_read(self, keys: Iterable[Hashable]) -> None:
        for key in keys:
            self._unread.pop(key, None)
            self._seen.add(key)

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _is_under_way(self) -> bool:
        """Whether there is work to hold. A gateway is about to resume a turn that is unfinished and not running."""
        session = self._session
        is_unfinished = session.state.turn.status is None and self._process.is_gateway
        return session.is_working or is_unfinished or self._background.is_running()

    def _request(self) -> str:
        message = self._session.state.message
        return message.text if message and message.label is Label.OWNER else ""

    def _parent(self) -> "SessionHold | None":
        task, agent = self._session.state.task, self._session.journal.agent
        parent = self._sessions.loaded(agent, task.parent) if task and task.parent else None
        return parent.services[SessionHold] if parent else None

    def _append(self, event: Event) -> None:
        leader = self._session.lock.leader
        (leader.loop if leader else self._turn().loop).append(event)

    def _turn(self) -> Turn:
        """Return a turn that takes no lock, and only appends to the journal."""
        session, message = self._session, self._session.state.message
        collector = ResultCollector(TurnResult(session.journal.key), self._observer)
        options = TurnOptions(message.model if message else None)
        return session.services.call(Turn, collector, InputSource(self._chat), options, True)
