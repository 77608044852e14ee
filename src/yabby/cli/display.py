"""Puts a turn's events on the screen."""

from types import TracebackType
from typing import TYPE_CHECKING

from yabby.app.narration import Narrator
from yabby.cli.screen import screen_on
from yabby.core.events import Event
from yabby.runtime import Watcher

if TYPE_CHECKING:
    from rich.console import RenderableType


def markdown(text: str) -> "RenderableType":
    from yabby.cli import live_screen

    return live_screen.markdown(text)


class Display(Watcher):
    def __init__(self, stderr: bool, replies: bool) -> None:
        self._screen, self._narrator = screen_on(stderr, replies), Narrator()

    def __enter__(self) -> "Display":
        self._screen.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._screen.stop()

    def text(self, delta: str) -> None:
        self._screen.show(("text", delta))

    def progress(self, task: str, done: int, total: int) -> None:
        self._screen.show(("progress", task, done, total))

    def event(self, event: Event) -> None:
        for cue in self._narrator.cues(event):
            self._screen.show(cue)
