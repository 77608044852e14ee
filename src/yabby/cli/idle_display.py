"""`IdleDisplay`: shows the turns that a session begins by itself, while the terminal's chat waits for a line."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from prompt_toolkit.patch_stdout import patch_stdout

from yabby.core.errors import YabbyError
from yabby.core.events import ApprovalRequested, Event, ModelAsked, NoticeGiven, ToolStarted, TurnEnded, Woke
from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.features.waiting.listening import Follow
from yabby.runtime.observer import SUB_AGENTS
from yabby.sessions.session import Session
from yabby.ui.terminal.display import Display
from yabby.ui.terminal.output import translated, warn

_PAUSE_AFTER_A_FAULT = 5


class IdleDisplay(Display):
    """Prints above the prompt. The prompt itself shows the current `activity`."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        super().__init__(is_chat=True)
        self.activity, self._on_change = "", on_change
        self.newest_card_id: str | None = None

    def progress(self, task: str, done: int, total: int) -> None:
        line = Notice("{task}: {done} of {total} done", task=task, done=done, total=total)
        self.activity = translated(line) if translated(task) == translated(SUB_AGENTS) and done < total else ""
        self._on_change()

    def event(self, event: Event) -> None:
        super().event(event)
        if isinstance(event, ApprovalRequested):
            self.newest_card_id = event.call_id
        elif isinstance(event, NoticeGiven) and event.approval:
            self.newest_card_id = event.approval
        if isinstance(event, ModelAsked | ToolStarted):
            doing = Notice.of(event.action) if isinstance(event, ToolStarted) else Notice("thinking")
            self.activity = one_line(translated(doing), 60)
        elif isinstance(event, TurnEnded | Woke):
            self.activity = ""
        if isinstance(event, ModelAsked | ToolStarted | TurnEnded | NoticeGiven | ApprovalRequested):
            self._on_change()


@asynccontextmanager
async def following(session: Session, on_change: Callable[[], None]) -> AsyncIterator[IdleDisplay]:
    async def follow() -> None:
        last_error = None
        while True:
            try:
                await session.run(Follow(), display)
            except YabbyError as error:
                if last_error != (last_error := Notice.of(error)):
                    warn(last_error)
            await asyncio.sleep(_PAUSE_AFTER_A_FAULT)

    with patch_stdout(raw=True):
        display = IdleDisplay(on_change)
        task = asyncio.create_task(follow())
        try:
            yield display
        finally:
            task.cancel()
            await asyncio.wait([task])
