"""`Sessions`: loads sessions on demand, and lets idle ones leave memory."""

from datetime import datetime, timedelta
from weakref import WeakValueDictionary

from yabby.config.home import MAIN
from yabby.core.errors import UsageError
from yabby.core.events import NoteAdded
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.services import Services
from yabby.core.values import Label
from yabby.sessions.session import Session
from yabby.shared.agents import Agents
from yabby.shared.due_work import DueWork
from yabby.store.event_reader import SessionName
from yabby.store.journal import Journal
from yabby.store.store import Store

MAX_KEY_LENGTH = 500
IDLE_SESSIONS_LEAVE_AFTER = timedelta(minutes=10)


class Sessions(DueWork):
    def __init__(self, services: Services, agents: Agents, store: Store, clock: Clock) -> None:
        self._services, self._agents, self._store, self._clock = services, agents, store, clock
        self._loaded: WeakValueDictionary[SessionName, Session] = WeakValueDictionary()
        self._last_used: dict[Session, datetime] = {}
        self._tidied_at = clock.now()

    def get(self, key: str = MAIN, agent: str = MAIN, keep: bool = True) -> Session:
        """Return a session, loading it if need be. Without `keep` it leaves memory as soon as nothing uses it."""
        agent = self._agents.named(agent)
        if not 0 < len(key) <= MAX_KEY_LENGTH or not key.isprintable():
            raise UsageError(Notice("A session key is 1 to {n} printable characters.", n=MAX_KEY_LENGTH))
        if not (session := self.loaded(agent, key)):
            scope = self._services.open_scope({Journal: self._store.journal(agent, key)})
            self._loaded[agent, key] = session = scope[Session]
        if keep:
            self._last_used[session] = self._clock.now()
        return session

    def loaded(self, agent: str, key: str) -> Session | None:
        return self._loaded.get((agent, key))

    def all_loaded(self) -> list[Session]:
        return list(self._loaded.values())

    def add_note(self, agent: str, key: str, text: str) -> None:
        """Tell the model of a session something, if that session has a conversation. The text counts as the owner's."""
        if key:  # an edit in the web app belongs to no session
            journal = self.get(key, agent).journal
            journal.refresh()
            if journal.events:
                journal.append(self._clock.now(), NoteAdded(text=text, label=Label.OWNER))

    def next_time(self, after: datetime) -> datetime | None:
        return self._tidied_at + IDLE_SESSIONS_LEAVE_AFTER if self._last_used else None

    def tidy(self) -> None:
        """Let idle sessions leave memory. Their journals are loaded again when they are next needed."""
        self._tidied_at = self._clock.now()
        oldest = self._tidied_at - IDLE_SESSIONS_LEAVE_AFTER
        self._last_used = {each: at for each, at in self._last_used.items() if at > oldest or each.is_in_use}
