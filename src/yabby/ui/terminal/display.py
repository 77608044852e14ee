"""`Display`: observes a turn, and shows its events on the screen."""

from typing import Self

from yabby.core.events import Event
from yabby.runtime.observer import TurnObserver
from yabby.ui.terminal.event_formatter import EventFormatter
from yabby.ui.terminal.output import translated
from yabby.ui.terminal.screens import open_screen


class Display(TurnObserver):
    def __init__(self, is_chat: bool = False) -> None:
        self._screen, self._formatter = open_screen(is_chat), EventFormatter(translated)

    def __enter__(self) -> Self:
        self._screen.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._screen.stop()

    def text(self, delta: str) -> None:
        self._screen.show(("text", delta))

    def progress(self, task: str, done: int, total: int) -> None:
        self._screen.show(("progress", translated(task), done, total))

    def event(self, event: Event) -> None:
        for each in self._formatter.display_events(event):
            self._screen.show(each)
