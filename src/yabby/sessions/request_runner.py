"""`RequestRunner`: carries out a request in this process. The request joins the running turn, or leads a new one."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from yabby.config.source import ConfigSource
from yabby.config.warnings import ConfigWarnings
from yabby.core.errors import StoppedError, YabbyError
from yabby.core.events import ChatJoined, NoticeGiven
from yabby.core.messages import UNATTENDED, InputSource, UserInput
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.services import Services
from yabby.core.values import Address, Label
from yabby.sessions.agent_factory import TurnOptions
from yabby.sessions.chat_commands import ChatCommands, TypedCommand
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.requests import Say, SessionRequest
from yabby.sessions.results import ResultCollector
from yabby.sessions.session_stop import SessionStop
from yabby.sessions.turn import Turn
from yabby.sessions.turn_lock import LeadingTurn, TurnLock
from yabby.shared.host_process import HostProcess
from yabby.shared.lent_folders import LentFolders
from yabby.shared.model_registry import ModelRegistry
from yabby.shared.pasted_keys import PastedKeys
from yabby.store.journal import Journal
from yabby.store.store import Store

T = TypeVar("T")

_WAITING = NoticeGiven(text=Notice("Another yabby is in the middle of a turn. Waiting for it to finish."))


@dataclass
class RequestRunner:
    _journal: Journal
    _services: Services
    _lock: TurnLock
    _stop: SessionStop
    _hooks: Iterable[SessionHooks]
    _commands: ChatCommands
    _models: ModelRegistry
    _lent_folders: LentFolders
    _config: ConfigSource
    _warnings: ConfigWarnings
    _process: HostProcess
    _store: Store
    _clock: Clock
    _keys: PastedKeys

    async def run(self, request: SessionRequest[T], collector: ResultCollector, source: InputSource) -> T:
        """Raises `StoppedError` if a stop comes while the request waits for its turn."""
        request = self._without_keys(request, collector, source)
        messages = () if request.command(self._commands) else request.owner_messages()
        if command := None if source.rows else self._command_for(messages):  # the inbox's are commands already
            request, messages = cast(SessionRequest[T], Say(command, stays=request.stays)), ()
        typed = request.command(self._commands)
        if typed and typed.command.interrupts:
            source = self._interrupt(typed, collector, source)
        stops = self._stop.drop_count
        for hook in self._hooks if messages else ():
            await hook.before_owner_message("\n".join(each.text for each in messages), source, collector)
        # Nothing from the inbox may wait for a turn's end, since all that follows it there would have to wait too.
        may_join = source.rows or (request.joins and (not typed or typed.command.joins))
        if may_join and not (typed and typed.command.interrupts):
            await self._lock.wait_until(lambda: self._lock.is_running or not self._lock.is_busy)
            leader = self._lock.leader
            if leader and self._lock.is_running and self._suits(leader, request, None if typed else source.chat):
                self._require_not_stopped(source, stops)
                return await self._join(self._services.call(Turn, collector, source, leader.options, True), request)
        async with self._leading(collector, source, request.turn_options(), typed) as turn:
            self._require_not_stopped(source, self._stop.drop_count if typed and typed.is_stop else stops)
            return await turn.agent.services.call(request.run, turn)

    async def finish_pending_stop(self, collector: ResultCollector) -> None:
        """Carry out a stop that was asked for in another process."""
        self._stop.interrupt(ends_processes=False)
        async with self._leading(collector, InputSource(), TurnOptions()):
            pass

    def _without_keys(
        self, request: SessionRequest[T], collector: ResultCollector, source: InputSource
    ) -> SessionRequest[T]:
        """Take the keys out of the owner's words. What comes from the inbox has had its chance to answer a question."""
        answers = [] if source.rows or request.command(self._commands) else [x.text for x in request.owner_messages()]

        def clean(text: str) -> str:
            cleaned = self._keys.take_from(text, (self._journal.agent, self._journal.key) if text in answers else None)
            if notice := cleaned.notice:
                collector.event(NoticeGiven(text=notice))
            return cleaned.text

        return request.with_owner_texts(clean)

    def _command_for(self, messages: Sequence[UserInput]) -> str | None:
        """Return the command that a lone message stands for. One that comes with a file or a quote is no command."""
        if len(messages) != 1 or any(each.label is Label.UNTRUSTED for each in messages[0].notes):
            return None
        return next(filter(None, (hook.command_for(messages[0].text) for hook in self._hooks)), None)

    def _interrupt(self, typed: TypedCommand, collector: ResultCollector, source: InputSource) -> InputSource:
        """Do what /stop and /new do before they have the locks. Returns `source` with the messages stopped."""
        if typed.command.before_lock:
            self._services.call(typed.command.before_lock, typed.argument)
        if typed.is_stop and source.newest_row is None:
            source = replace(source, newest_row=min(source.rows, default=self._store.inbox.newest()))
        if self._stop.interrupt(ends_processes=True) or self._lock.leader:
            self._lock.followers.append(collector)  # so that this caller sees the interrupted turn end
            if source.chat and source.chat != self._journal.state.turn.chat:
                self._journal.append(self._clock.now(), ChatJoined(chat=source.chat))
        elif typed.is_stop and not self._process.is_gateway:
            self._stop.signal_other_process()
        return source

    def _suits(self, leader: LeadingTurn, request: SessionRequest[Any], chat: Address | None) -> bool:
        """Whether the request can join the leader's turn. It must not take the reply away from another chat."""
        has_model = not request.model or self._models.resolve(request.model) == leader.loop.agent.models[0]
        has_folders = set(request.folders) <= set(leader.options.folders)
        return has_model and has_folders and (not chat or self._journal.state.turn.chat in (None, UNATTENDED, chat))

    def _require_not_stopped(self, source: InputSource, stops: int) -> None:
        if stops != self._stop.drop_count or not all(map(self._store.inbox.is_waiting, source.rows)):
            raise StoppedError

    async def _join(self, turn: Turn, request: SessionRequest[T]) -> T:
        value, collector = await turn.agent.services.call(request.run, turn), turn.collector
        if turn.waits_for_leader:
            self._lock.followers.append(collector)
            await self._lock.wait_until(lambda: collector not in self._lock.followers or bool(self._journal.state.held))
            if collector in self._lock.followers and (held := self._journal.state.held):  # the caller has to answer
                self._lock.followers.remove(collector)
                collector.show_hold(held)
            elif not collector.has_ended:  # the leader was cancelled, or could not write
                async with self._leading(collector, turn.source, TurnOptions()) as own:
                    await own.resume()
        return value

    @asynccontextmanager
    async def _leading(
        self, collector: ResultCollector, source: InputSource, options: TurnOptions, typed: TypedCommand | None = None
    ) -> AsyncIterator[Turn]:
        """Hold the session's lock and the home's, with the settings and the journal read afresh."""
        async with self._followed_up(), self._lock.held(), self._process.home_lock(lambda: collector.event(_WAITING)):
            await self._store.database.until_writable()
            self._config.refresh()
            for warning in [] if source.chat else self._warnings.new():  # the gateway tells a chat's owner itself
                collector.event(NoticeGiven(text=Notice.of(warning)))
            self._journal.refresh()
            turn = self._services.call(Turn, collector, source, options, False)
            try:
                if self._stop.is_pending and not (typed and typed.is_stop):
                    await turn.stop()
                await turn.begin(scans_files=not typed or typed.command.scans_files)
                yield turn
                for hook in self._hooks:
                    await hook.after_request(turn.loop, turn.result)
            finally:
                self._lock.leader = None
                self._lent_folders.in_use.pop(self._lock, None)
            await self._lent_folders.release()

    @asynccontextmanager
    async def _followed_up(self) -> AsyncIterator[None]:
        """Let whatever has waited for the turn's end go on. A wake that came due meanwhile has no timer left."""
        try:
            yield
        except Exception:
            with suppress(YabbyError, OSError):
                self._after_turn()
            raise
        self._after_turn()

    def _after_turn(self) -> None:
        for hook in self._hooks:
            hook.after_turn()
        for hook in self._hooks:
            hook.reconcile()
        self._process.gateway.reschedule()
