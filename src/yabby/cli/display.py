"""Shows a turn as it happens: streamed markdown, a line per tool call, notices and progress."""

from types import TracebackType

from markdown_it import MarkdownIt
from rich.console import Console, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from yabby.app.listening import SUB_AGENTS
from yabby.cli.output import harmless
from yabby.core.cards import call_card
from yabby.core.events import (
    ApprovalRequested,
    CallRefused,
    Event,
    ModelAsked,
    ModelFailed,
    ModelReplied,
    NoticeGiven,
    Outcome,
    ToolFinished,
    ToolStarted,
)
from yabby.core.text import one_line
from yabby.core.values import Fault
from yabby.runtime import Watcher

_PARSER = MarkdownIt().enable("table")


def markdown(text: str) -> Markdown:
    return Markdown(harmless(text), hyperlinks=False)  # a link shows where it really leads


class Display(Watcher):
    """Where the output is not a terminal, it shows only notices, progress and, if wanted, whole replies."""

    def __init__(self, stderr: bool, replies: bool) -> None:
        self._console = Console(stderr=stderr, highlight=False)
        self._notices = self._console if self._console.is_terminal else Console(stderr=True, highlight=False)
        self._replies = replies
        self._live = Live(console=self._console, transient=True, refresh_per_second=12, get_renderable=self._current)
        self._calls: dict[str, str] = {}
        self._tenths: tuple[str, int] | None = None

    _activity: RenderableType = ""
    _unfinished = ""
    """The part of the reply that may still change its looks. Finished blocks are printed for good."""

    def __enter__(self) -> "Display":
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._activity = ""
        self._print_reply(len(self._unfinished))
        self._live.stop()

    def _current(self) -> RenderableType:
        return markdown(self._unfinished) if self._unfinished.strip() else self._activity

    def text(self, delta: str) -> None:
        if not (self._replies and self._console.is_terminal):
            return
        self._unfinished += delta
        if "\n" in delta:
            lines = self._unfinished.split("\n")[:-1]
            starts = [each.map[0] for each in _PARSER.parse("\n".join(lines)) if each.level == 0 and each.map]
            if len(starts) > 1:
                self._print_reply(sum(len(line) + 1 for line in lines[: starts[-1]]))

    def _print_reply(self, length: int) -> None:
        finished, self._unfinished = self._unfinished[:length], self._unfinished[length:]
        if finished.strip():
            self._console.print(markdown(finished))
            self._console.print()

    def progress(self, task: str, done: int, total: int) -> None:
        if self._console.is_interactive:
            row = Table.grid(padding=(0, 1))
            row.add_row(Text(task), ProgressBar(total, done, width=30), f"{done / total:.0%}")
            self._activity = row if done < total or task == SUB_AGENTS else _spinner("loading the model")
        elif self._tenths != (tenths := (task, 10 * done // total)):
            self._tenths = tenths
            self._notice(f"{task} [{'#' * tenths[1]:<10}] {done / total:.0%}")

    def event(self, event: Event) -> None:
        match event:
            case ModelAsked():
                self._activity = _spinner("thinking")
            case ModelReplied():
                self._print_reply(len(self._unfinished))
                self._calls |= {call.id: call.name for call in event.calls}
                if self._replies and event.spoken and not self._console.is_terminal:
                    print(harmless(event.spoken), flush=True)
            case ModelFailed():
                self._unfinished = ""
                if event.fault in (Fault.PASSING, Fault.EMPTY):
                    self._line(f"↻ {event.model}: {event.cause}", "dim")
            case CallRefused():
                self._calls[event.call_id] = str(event.action)
            case ToolStarted():
                self._calls[event.call_id] = str(event.action)
                self._activity = _spinner(one_line(str(event.action), self._console.width - 4))
            case ToolFinished(outcome=Outcome.OK) if event.call_id not in self._calls:
                pass  # a wait or a sub-agent from before this display
            case ToolFinished(outcome=Outcome.OK):
                self._line(f"✓ {self._calls.get(event.call_id, 'call')}", "dim")
            case ToolFinished():
                name = one_line(self._calls.get(event.call_id, "call"), self._console.width // 2)
                self._line(f"✗ {name}: {event.text.strip().rpartition(chr(10))[2]}", "dim red")
            case NoticeGiven():
                self._print_reply(len(self._unfinished))
                self._notice(event.text)
            case ApprovalRequested():
                self._notice(str(call_card(event)))

    def _line(self, text: str, style: str) -> None:
        if self._console.is_terminal:
            line = Text(harmless(one_line(text, 1000)), style)
            self._console.print(line, no_wrap=True, overflow="ellipsis")

    def _notice(self, text: str) -> None:
        self._notices.print(Text(harmless(text), "yellow"), soft_wrap=not self._notices.is_terminal)


def _spinner(text: str) -> Spinner:
    return Spinner("dots", Text(harmless(text), "dim"))
