"""`SessionHooks`: the points at which a feature takes part in a session's turns."""

from collections.abc import Sequence
from enum import Enum, auto

from yabby.core.cards import Card
from yabby.core.events import Answer, NoteAdded
from yabby.core.messages import InputSource, UserInput
from yabby.core.notices import Notice
from yabby.runtime.loop import Loop
from yabby.runtime.observer import TurnObserver
from yabby.sessions.results import ResultCollector, TurnResult


class StopCause(Enum):
    OWNER = auto()
    TIMEOUT = auto()
    CHAT_REMOVED = auto()
    """The chat that the turn would answer in is no longer in the settings."""


class SessionHooks(TurnObserver):
    """Subclass this in a session service, and override what you need. It also observes every turn of its session."""

    def command_for(self, text: str) -> str | None:
        """Return the chat command that a message of the owner's stands for, such as a bare "yes" to a card."""
        return None

    async def before_owner_message(self, text: str, source: InputSource, observer: TurnObserver) -> None:
        """Called when a message of the owner's has arrived, before it joins a turn or waits for a lock."""

    async def before_request(self, loop: Loop) -> None:
        """Called with the session's locks held, before a request leads a turn."""

    def before_messages(self, loop: Loop, is_joined: bool) -> Sequence[NoteAdded]:
        """Return notes for the model, to stand before the message that is about to be journalled."""
        return ()

    def notes_on(self, message: UserInput) -> Sequence[NoteAdded]:
        """Return notes for the model about what one message holds."""
        return ()

    def after_messages(self, loop: Loop, is_joined: bool) -> None:
        """Called when messages have been journalled. They start a turn, unless they have joined a running one."""

    async def after_request(self, loop: Loop, result: TurnResult) -> None:
        """Called with the locks still held, unless the request has failed."""

    def after_turn(self) -> None:
        """Called when the locks have been released, however the request has ended."""

    def reconcile(self) -> None:
        """Start whatever has become due in the session. This can be called at any time, and any number of times."""

    async def stay(self, collector: ResultCollector) -> None:
        """Keep a caller waiting, after its turn, for work that the turn has started."""

    def interrupt(self, ends_processes: bool) -> None:
        """Do at once the part of a stop that needs no waiting and no room on the disk."""

    async def end_processes(self) -> Notice | None:
        """End the programs that the session has left running. Return a notice that names them."""
        return None

    async def stop(self, loop: Loop, cause: StopCause) -> Notice | None:
        """End this feature's work in the session for good. Return a notice that says what was ended."""
        return None

    def after_stop(self) -> bool:
        """Called when a stop has been journalled. Return whether this has ended work that the journal does not show."""
        return False

    def pending_approvals(self) -> list[Card]:
        """Return the cards of other sessions that the owner can answer in this one."""
        return []

    def answer_approval(self, card: Card, answer: Answer) -> None:
        """Pass on the owner's answer to one of the `pending_approvals`."""

    def is_working(self) -> bool:
        """Whether other sessions are at work on this one's behalf."""
        return False

    def is_in_use(self) -> bool:
        """Whether the session must stay in memory although no turn is running."""
        return False

    async def close(self) -> None:
        """Called when the process ends."""
