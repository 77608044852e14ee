"""`ChatNotes`: tells a chat's own session what another session has sent there, so that it understands the answer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from secrets import token_hex

from yabby.config.home import MAIN
from yabby.config.source import ConfigSource
from yabby.core.events import Event, ModelReplied, NoteAdded
from yabby.core.links import links_in
from yabby.core.messages import InboxMessage
from yabby.core.protocols import Clock
from yabby.core.text import cut_middle, quote
from yabby.core.values import Address, Label
from yabby.runtime.loop import Loop
from yabby.sessions.hooks import SessionHooks
from yabby.shared.host_process import HostProcess
from yabby.store.event_reader import SessionName
from yabby.store.journal import Journal
from yabby.store.store import Store

MAX_NOTED_TOKENS = 1_000


@dataclass
class ChatNotes:
    _config: ConfigSource
    _store: Store
    _process: HostProcess
    _clock: Clock

    def session_of(self, chat: Address) -> SessionName | None:
        """Return the session that answers in a chat."""
        account = self._config.current.accounts.get(chat.channel)
        return (account.agent_for(chat), account.session_key(chat)) if account else None

    def add(
        self, agent: str, chat: Address, source: str, words: str, label: Label, found: Collection[str], key: str = ""
    ) -> None:
        """Note that `source` has sent `words` to the chat. If no session answers there, the note is for `key`.

        Links in the words that were `found` links where they were written count as found links there too.
        """
        agent, key = (own := self.session_of(chat)) or (agent, key)
        is_public = bool(own and not chat.private)
        head, left_out, tail = cut_middle(words, MAX_NOTED_TOKENS)
        when = f"{self._clock.now().astimezone(self._config.current.timezone):%a %H:%M}"
        quoted = quote(f"{head} … {tail}" if left_out else head)
        text = f"{'You' if is_public else source} sent this here at {when}:\n{quoted}\n"
        links = tuple(sorted(links_in(words).intersection(found)))
        note = InboxMessage(
            text=text, label=label, chat=chat if own else None, public=is_public, wakes=False, report=True, links=links
        )
        self._store.inbox.add("report", token_hex(8), "", agent, key or MAIN, note)
        self._process.gateway.dispatch(agent, key or MAIN)


@dataclass
class ChatNoteHooks(SessionHooks):
    _journal: Journal
    _notes: ChatNotes
    _store: Store
    _process: HostProcess

    def event(self, event: Event) -> None:
        """Note what a session says, when it wakes, in an owner's chat that belongs to another session."""
        journal, state = self._journal, self._journal.state
        if not (isinstance(event, ModelReplied) and state.wake_count and not state.task and (chat := state.turn.chat)):
            return
        own = (journal.agent, journal.key)
        if (text := event.visible_text) and chat.private and self._notes.session_of(chat) not in (None, own):
            self._notes.add(journal.agent, chat, "In another conversation, you", text, event.label, found=state.links)

    def before_messages(self, loop: Loop, is_joined: bool) -> Sequence[NoteAdded]:
        """Add the waiting notes before the owner's message, if there is no gateway to empty the inbox."""
        if not (self._process.is_gateway or is_joined):
            for row in self._store.inbox.waiting(self._journal.agent, self._journal.key):
                if row.message.report:
                    loop.append(row.message.as_event(""), inbox_rows=[row.id])
        return ()
