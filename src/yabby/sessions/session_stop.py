"""`SessionStop`: interrupts one session at once, and remembers the stop until it is in the journal."""

from collections.abc import Iterable
from contextlib import suppress

from yabby.config.home import Home
from yabby.core.notices import Notice
from yabby.sessions.hooks import SessionHooks
from yabby.sessions.turn_lock import TurnLock
from yabby.store.journal import Journal


class SessionStop:
    def __init__(self, home: Home, journal: Journal, lock: TurnLock, hooks: Iterable[SessionHooks]) -> None:
        self._journal, self._lock, self._hooks = journal, lock, hooks
        self.count = 0
        """The number of interruptions."""
        self.drop_count = 0
        """The number of those that drop the requests which wait for their turn."""
        self.notices: list[Notice] = []
        """What the latest stop has told the owner."""
        self._is_pending = False
        self._flag = home.root / f"stop-{journal.digest[:16]}"

    @property
    def is_pending(self) -> bool:
        """Whether a stop is not in the journal yet, because it comes from another process or the disk is full."""
        return self._is_pending or self._flag.exists()

    def interrupt(self, ends_processes: bool, drops_requests: bool = True) -> bool:
        """Cancel the turn, without the model. Returns whether one was running or waiting.

        Background commands are ended if a turn was running, and with `ends_processes` in any case. Requests that wait
        for the turn are dropped too, unless the stop is for the sake of one of them.
        """
        state = self._journal.state
        self.count, self.drop_count = self.count + 1, self.drop_count + drops_requests
        if state.turn.status is None or state.waits:
            self._is_pending = True
            with suppress(OSError):
                self.signal_other_process()
        was_running = self._lock.cancel()
        for hook in self._hooks:
            hook.interrupt(ends_processes or was_running)
        self._lock.notify_waiters()
        return was_running or bool(state.waits)

    def signal_other_process(self) -> None:
        """Leave a file that a terminal which runs this session's turn will see."""
        self._flag.touch()

    def mark_journalled(self, notices: list[Notice]) -> None:
        self._is_pending, self.notices = False, notices or self.notices
        self._flag.unlink(missing_ok=True)
