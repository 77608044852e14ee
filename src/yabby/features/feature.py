"""`Feature`: all that one feature adds to yabby."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from yabby.core.services import Factory
from yabby.core.tool import Tool
from yabby.sessions.chat_commands import ChatCommand
from yabby.sessions.requests import SessionRequest


@dataclass(frozen=True)
class Feature:
    """A service is a class, or a function that returns one. `yabby.core.services` says how it is built and found.

    A service takes part in more by its base class: `DueWork`, `ConfigCheck` and `JobKind` among the `services`, and
    `SessionHooks` among the `session_services`. A turn service that returns a `Section` adds it to the prompt.
    """

    tools: Sequence[type[Tool]] = ()
    chat_commands: Sequence[ChatCommand] = ()
    requests: Sequence[type[SessionRequest[Any]]] = ()
    """Those that a terminal may send to the gateway."""
    services: Sequence[Factory] = ()
    """Built once for the process."""
    session_services: Sequence[Factory] = ()
    """Built once for each loaded session. They can also ask for its `Session` and `Journal`."""
    turn_services: Sequence[Factory] = ()
    """Built once for each turn. They can also ask for its `Config`, `Workspace` and `ChangeTracker`."""
    private_turn_services: Sequence[Factory] = ()
    """Like `turn_services`, but they do not exist in a group's or a guest's session."""
