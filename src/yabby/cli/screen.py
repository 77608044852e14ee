"""Shows a turn where the output is not a terminal: only notices, progress and, if wanted, whole replies."""

import sys

from yabby.cli.output import harmless, warn
from yabby.core.cues import Cue


class Screen:
    def __init__(self, replies: bool) -> None:
        self._replies = replies
        self._tenths: tuple[str, int] | None = None

    def start(self) -> None:
        pass

    def stop(self) -> None:
        pass

    def show(self, cue: Cue) -> None:
        match cue:
            case "replied", words if words and self._replies:
                print(harmless(words), flush=True)
            case "notice", text:
                warn(text)
            case "progress", task, done, total if self._tenths != (tenths := (task, 10 * done // total)):
                self._tenths = tenths
                self.show(("notice", f"{task} [{'#' * tenths[1]:<10}] {done / total:.0%}"))


def screen_on(stderr: bool, replies: bool) -> Screen:
    if not (sys.stderr if stderr else sys.stdout).isatty():
        return Screen(replies)
    from yabby.cli.live_screen import LiveScreen

    return LiveScreen(stderr, replies)
