"""`Work`: what a `yabby` command returns, so that the command's declaration need not open the home itself."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Work:
    run: Callable[..., object]
    """Called with the services that its annotations name. It may be async, and may return an exit status.

    After a function that is not async, any warnings about the settings are printed.
    """
    as_json: bool = False
    """Whether a failure is also printed as JSON."""
    opens_home: bool = True
    """If not, the only service is `Home`, so broken settings do no harm. `run` may then return more `Work`."""


class CommandServices:
    """Subclass this in a dataclass of services that several commands share. Each of them can then ask for it."""
