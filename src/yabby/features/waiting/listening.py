"""`Listening`: keeps a caller connected after its turn has ended, to show what the session does when it wakes."""

from contextlib import suppress
from dataclasses import dataclass

from yabby.core.errors import YabbyError
from yabby.core.events import NoticeGiven, Status
from yabby.core.notices import Notice
from yabby.features.jobs.reminders import SessionReminders
from yabby.features.messaging.held_messages import HeldMessages
from yabby.features.subagents.supervisor import SubagentSupervisor
from yabby.features.waiting.wake_scheduler import WakeScheduler
from yabby.runtime.observer import SUB_AGENTS
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.request_runner import RequestRunner
from yabby.sessions.requests import SessionRequest
from yabby.sessions.results import ResultCollector
from yabby.sessions.session import Session
from yabby.shared.halt import HaltSwitch
from yabby.shared.host_process import GatewayStarted, HostProcess

_POLL_SECONDS = 0.2
"""Without a gateway, how often to check for a stop or a message from another terminal."""


@dataclass
class Listening(SessionHooks):
    _session: Session
    _runner: RequestRunner
    _scheduler: WakeScheduler
    _subagents: SubagentSupervisor
    _reminders: SessionReminders
    _held_messages: HeldMessages
    _halt: HaltSwitch
    _process: HostProcess

    async def stay(self, collector: ResultCollector) -> None:
        # Without a gateway, nobody else would take up the sub-agents of a terminal that was killed.
        is_needed = collector.has_children or (not self._process.is_gateway and collector.has_ended)
        if is_needed and self._session.state.children:
            with suppress(GatewayStarted):
                async with self._process.home_lock():
                    await self.listen(collector, until_it_leaves=False)

    async def listen(self, collector: ResultCollector, until_it_leaves: bool) -> None:
        """Return when the caller leaves or, without `until_it_leaves`, when the sub-agents' work is done."""
        session, progress, stops = self._session, (0, 0), self._session.stops.count
        was_stopping = session.stops.is_pending  # the stop came between the end of the caller's turn and now
        session.listeners.append(collector)
        try:
            while collector.is_connected:
                if not self._process.is_gateway:
                    await self._do_the_gateways_work(collector)
                session.reconcile()
                self._show_cards(collector)
                before, progress = progress, (len(self._subagents.finished), len(session.state.children))
                if progress != before and progress[1]:
                    collector.progress(SUB_AGENTS, *progress)
                for notice in self._held_messages.take_for_terminal() if until_it_leaves else ():
                    collector.event(NoticeGiven(text=notice))
                is_stopping = session.stops.is_pending and session.state.waits
                if not (until_it_leaves or self._scheduler.has_work_under_way() or is_stopping):
                    break
                await session.lock.wait_for_change(None if self._process.is_gateway else _POLL_SECONDS)
        finally:
            session.listeners.remove(collector)
        is_stopped_by_another = was_stopping or session.stops.count != stops
        if collector.result.status is Status.WAITING and is_stopped_by_another:
            for notice in session.stops.notices:
                collector.event(NoticeGiven(text=notice))
            collector.result.status = Status.STOPPED
        elif collector.result.status in (Status.WAITING, Status.DONE) and self._subagents.pending_approvals():
            collector.result.status = Status.NEEDS_APPROVAL
        session.reconcile()  # a question that this caller leaves open must reach the owner

    def _show_cards(self, collector: ResultCollector) -> None:
        for card in self._subagents.pending_approvals():
            if card.id not in self._subagents.cards_shown:
                self._subagents.cards_shown.add(card.id)
                question = Notice("A sub-agent asks. {card}", card=card.notice)
                collector.event(NoticeGiven(text=question, approval=card.id))

    async def _do_the_gateways_work(self, collector: ResultCollector) -> None:
        session = self._session
        self._process.yield_to_gateway()
        if fault := session.fault:
            session.fault = None
            raise YabbyError(fault)
        if not session.lock.is_busy:
            session.journal.refresh()
            if session.state.waits and (session.stops.is_pending or self._halt.is_on):
                await self._runner.finish_pending_stop(collector)
            for text in self._reminders.fire_without_a_gateway():
                collector.event(NoticeGiven(text=Notice.of(text)))


@dataclass(frozen=True)
class Follow(SessionRequest[None]):
    """Shows what the session does by itself, until the caller leaves. Without a gateway, this is what wakes it."""

    wire_name, needs_turn = "follow", False

    async def run(self, collector: ResultCollector, listening: Listening) -> None:
        await listening.listen(collector, until_it_leaves=True)
