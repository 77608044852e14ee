"""`PlainScreen`: shows a turn in a pipe or a file. Only notices, progress and a chat's whole replies are printed."""

from collections.abc import Sequence
from typing import Any

from yabby.core.text import escape_controls
from yabby.ui.terminal.output import warn

DisplayEvent = Sequence[Any]
"""One thing for a terminal to show, as plain data that the gateway can send to a command:

("doing", what)                   until the next event
("text", delta)                   more of a reply
("replied", words)                the reply is whole
("void",)                         the reply so far does not count
("done", line)                    a call or a retry
("failed", call, cause)
("notice", text)
("progress", task, done, total)
"""


class PlainScreen:
    def __init__(self, is_chat: bool) -> None:
        self._is_chat = is_chat
        self._tenths: tuple[str, int] | None = None

    def start(self) -> None:
        pass

    def stop(self) -> None:
        pass

    def show(self, event: DisplayEvent) -> None:
        match event:
            case "replied", words if words and self._is_chat:
                print(escape_controls(words), flush=True)
            case "notice", text:
                warn(text)
            case "progress", task, done, total if self._tenths != (tenths := (task, 10 * done // total)):
                self._tenths = tenths
                self.show(("notice", f"{task} [{'#' * tenths[1]:<10}] {done / total:.0%}"))
