"""`HaltSwitch`: the owner's order that no agent may run a turn. It is a file, so it works on a full disk too."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from yabby.config.home import Home
from yabby.core.errors import HaltedError, YabbyError
from yabby.core.notices import Notice
from yabby.shared.host_process import HostProcess
from yabby.store.store import Store

_HALTED, _RESUMED = Notice("halt every agent"), Notice("let the agents go on")


@dataclass
class HaltSwitch:
    _home: Home
    _store: Store
    _process: HostProcess

    @property
    def is_on(self) -> bool:
        return self._home.halted.exists()

    def was_on_at(self, moment: datetime) -> bool:
        """Whether that time lies in a halt which has ended since."""
        return self._store.audit.first_since(moment, _HALTED, _RESUMED) == _RESUMED

    def require_off(self) -> None:
        if self.is_on:
            raise HaltedError

    def set(self, halted: bool) -> None:
        if halted != self.is_on:
            self._home.halted.touch(0o600) if halted else self._home.halted.unlink(missing_ok=True)
            with suppress(YabbyError):  # a full disk must not get in the way
                self._store.audit.record("", _HALTED if halted else _RESUMED)
            self._process.gateway.reschedule()
