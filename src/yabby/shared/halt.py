"""`HaltSwitch`: the owner's order that no agent may run a turn. It is a file, so it works on a full disk too."""

from contextlib import suppress
from dataclasses import dataclass

from yabby.config.home import Home
from yabby.core.errors import HaltedError, YabbyError
from yabby.core.notices import Notice
from yabby.shared.host_process import HostProcess
from yabby.store.store import Store


@dataclass
class HaltSwitch:
    _home: Home
    _store: Store
    _process: HostProcess

    @property
    def is_on(self) -> bool:
        return self._home.halted.exists()

    def require_off(self) -> None:
        if self.is_on:
            raise HaltedError

    def set(self, halted: bool) -> None:
        if halted != self.is_on:
            self._home.halted.touch(0o600) if halted else self._home.halted.unlink(missing_ok=True)
            with suppress(YabbyError):  # a full disk must not get in the way
                self._store.audit.record("", Notice("halt every agent") if halted else Notice("let the agents go on"))
            self._process.gateway.reschedule()
