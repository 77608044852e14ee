"""`LiveScreen`: shows a turn in a terminal as it happens, with streamed markdown and a line for each tool call."""

from functools import cache
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from yabby.core.notices import Notice
from yabby.core.text import escape_controls, one_line
from yabby.runtime.observer import SUB_AGENTS
from yabby.ui.terminal.output import translated
from yabby.ui.terminal.plain_screen import DisplayEvent, PlainScreen

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


def markdown(text: str) -> RenderableType:
    from rich.markdown import Markdown

    return Markdown(escape_controls(text), hyperlinks=False)  # so that a link shows where it really leads


class LiveScreen(PlainScreen):
    def __init__(self, is_chat: bool) -> None:
        super().__init__(is_chat)
        self._activity: RenderableType = ""
        self._unfinished = ""
        """The end of the reply, whose formatting may still change. The blocks before it have been printed."""
        self._console = Console(stderr=not is_chat, highlight=False)
        self._live = Live(console=self._console, transient=True, refresh_per_second=12, get_renderable=self._current)

    def start(self) -> None:
        if self._console.is_interactive:
            self._live.start()

    def stop(self) -> None:
        self._activity = ""
        self._print_reply(len(self._unfinished))
        self._live.stop()

    def show(self, event: DisplayEvent) -> None:
        match event:
            case "doing", what:
                self._activity = _spinner(one_line(what, self._console.width - 4))
            case "text", delta if self._is_chat:
                self._extend_reply(delta)
            case "replied", _:
                self._print_reply(len(self._unfinished))
            case ("void",):
                self._unfinished = ""
            case "done", line:
                self._print_line(line, "dim")
            case "failed", call, cause:
                self._print_line(f"✗ {one_line(call, self._console.width // 2)}: {cause}", "dim red")
            case "notice", text:
                self._print_reply(len(self._unfinished))
                self._console.print(Text(escape_controls(text), "yellow"))
            case "progress", task, done, total if self._console.is_interactive:
                row = Table.grid(padding=(0, 1))
                row.add_row(Text(task), ProgressBar(total, done, width=30), f"{done / total:.0%}")
                is_loading = done >= total and task != translated(SUB_AGENTS)
                self._activity = _spinner(translated(Notice("loading the model"))) if is_loading else row
            case "progress", *_:
                super().show(event)

    def _current(self) -> RenderableType:
        return markdown(self._unfinished) if self._unfinished.strip() else self._activity

    def _extend_reply(self, delta: str) -> None:
        self._unfinished += delta
        if "\n" in delta:
            lines = self._unfinished.split("\n")[:-1]
            starts = [each.map[0] for each in _parser().parse("\n".join(lines)) if each.level == 0 and each.map]
            if len(starts) > 1:
                self._print_reply(sum(len(line) + 1 for line in lines[: starts[-1]]))

    def _print_reply(self, length: int) -> None:
        finished, self._unfinished = self._unfinished[:length], self._unfinished[length:]
        if finished.strip():
            self._console.print(markdown(finished))
            self._console.print()

    def _print_line(self, text: str, style: str) -> None:
        self._console.print(Text(escape_controls(one_line(text, 1000)), style), no_wrap=True, overflow="ellipsis")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt().enable("table")


def _spinner(text: str) -> Spinner:
    return Spinner("dots", Text(escape_controls(text), "dim"))
