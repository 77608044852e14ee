"""`StopController`: stops every session, or those that answer in one chat."""

import asyncio
from dataclasses import dataclass, field

from yabby.config import routing
from yabby.config.source import ConfigSource
from yabby.core.messages import InputSource
from yabby.core.notices import Notice
from yabby.core.values import Address
from yabby.features.jobs.runs import JobRuns
from yabby.features.shell.background import BackgroundCommands
from yabby.sessions.registry import Sessions
from yabby.sessions.session import Session
from yabby.shared.halt import HaltSwitch
from yabby.shared.notifier import Notifier
from yabby.store.snapshots.store import Snapshots
from yabby.store.store import Store


@dataclass
class StopController:
    """Each method reaches every session or, with a `chat`, those whose turn answers there."""

    _config: ConfigSource
    _store: Store
    _snapshots: Snapshots
    _halt: HaltSwitch
    _sessions: Sessions
    _notifier: Notifier
    _runs: JobRuns
    _interrupted: set[Session] = field(default_factory=set)
    _stopping_others: set[Session] = field(default_factory=set)
    _unheard: dict[Session, Address] = field(default_factory=dict)
    """Sessions that have no chat to report their stop in, each with the chat that has stopped it."""

    def interrupt(self, chat: Address | None = None, but: Session | None = None) -> bool:
        """End their loops and commands at once. It needs no room on the disk. Returns whether any turn was running."""
        has_turn = False
        for session in self._sessions.all_loaded():
            if session is not but and self._answers_in(session, chat):
                if chat and session.state.waits and not session.state.turn.chat:
                    self._unheard[session] = chat
                is_running = session.interrupt(ends_processes=True)
                if is_running or session.services[BackgroundCommands].is_running():
                    self._interrupted.add(session)
                has_turn |= is_running
        return has_turn

    async def stop(
        self, chat: Address | None = None, but: Session | None = None, newest_row: int | None = None
    ) -> dict[str, list[Notice]]:
        """Stop them for good, and return what each has to say. `but` is the session that asks, and holds its lock."""
        store = self._store
        found = {*store.sessions_under_way(), *store.inbox.backlog(), *(runs := self._runs.sessions(chat))}
        found |= {(each.agent, each.session) for each in self._snapshots.holds() if not (each.on_disk or each.is_offer)}
        every = [self._sessions.get(key, agent) for agent, key in sorted(found) if agent in self._config.current.agents]
        self.interrupt(chat, but)
        source = InputSource(newest_row=store.inbox.newest() if newest_row is None else newest_row)

        def is_reached(session: Session) -> bool:
            name = session.journal.agent, session.journal.key
            has_messages = any(chat and chat.covers(each.message.chat) for each in store.inbox.waiting(*name))
            return name in runs or session in self._unheard or self._answers_in(session, chat) or has_messages

        reached = list(filter(is_reached, dict.fromkeys([*self._interrupted, *every])))
        interrupted, self._interrupted = self._interrupted, self._interrupted - set(reached)
        # One that is itself stopping the others holds its lock, and would wait for this one's.
        sessions = [each for each in reached if each is not but and each not in self._stopping_others]
        asking = {but} if but else set()
        self._stopping_others |= asking
        try:
            results = await asyncio.gather(*(each.stop(source) for each in sessions), return_exceptions=True)
        finally:
            self._stopping_others -= asking
        told: dict[str, list[Notice]] = {}
        for each, result in zip(sessions, results, strict=True):
            notices = [Notice.of(result)] if isinstance(result, BaseException) else list(map(Notice.of, result.notices))
            name = f"{each.journal.agent}/{each.journal.key}"
            told[name] = (each in interrupted and each.stops.notices) or notices
            if asker := self._unheard.pop(each, None):
                notice = Notice("{session}: {notices}", session=name, notices=Notice.sentences(*told[name]))
                self._notifier.send(notice, each.journal.agent, asker)
        return told

    def halt(self, but: Session | None = None) -> None:
        """Interrupt every session, and let no turn run until the owner resumes."""
        self.interrupt(but=but)
        self._halt.set(True)

    def _answers_in(self, session: Session, chat: Address | None) -> bool:
        """Whether the session answers in the chat, now or when it wakes. With no `chat`, every session does."""
        chats = [session.lock.leader.source.chat] if session.lock.leader else []
        if not session.listeners and any(each.chat is None for each in session.state.waits.values()):
            chats.append(routing.owner_chat(self._config.current.settings, session.journal.agent))
        return chat is None or any(map(chat.covers, (*session.state.chats, *chats)))
