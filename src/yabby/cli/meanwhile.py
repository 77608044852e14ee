"""What the terminal's chat shows while it waits for the next line: turns that the session begins by itself."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from prompt_toolkit.patch_stdout import patch_stdout

from yabby.app import Session
from yabby.cli.display import Display
from yabby.cli.output import warn
from yabby.core.cues import SUB_AGENTS
from yabby.core.errors import YabbyError
from yabby.core.events import ApprovalRequested, Event, ModelAsked, NoticeGiven, ToolStarted, TurnEnded, Woke
from yabby.core.text import one_line

_PAUSE_AFTER_A_FAULT = 5


class Meanwhile(Display):
    """It prints above the prompt, and leaves what is going on to the prompt's own status line."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        super().__init__(stderr=False, replies=True)
        self.doing, self._on_change = "", on_change
        self.asked: str | None = None
        """The id of the newest card that it has shown."""

    def progress(self, task: str, done: int, total: int) -> None:
        self.doing = f"{task}: {done} of {total} done" if task == SUB_AGENTS and done < total else ""
        self._on_change()

    def event(self, event: Event) -> None:
        super().event(event)
        if isinstance(event, ApprovalRequested | NoticeGiven):
            self.asked = event.call_id if isinstance(event, ApprovalRequested) else event.approval or self.asked
        if isinstance(event, ModelAsked | ToolStarted):
            self.doing = one_line(str(event.action), 60) if isinstance(event, ToolStarted) else "thinking"
        elif isinstance(event, TurnEnded | Woke):
            self.doing = ""
        if isinstance(event, ModelAsked | ToolStarted | TurnEnded | NoticeGiven | ApprovalRequested):
            self._on_change()


@asynccontextmanager
async def following(session: Session, on_change: Callable[[], None]) -> AsyncIterator[Meanwhile]:
    async def follow() -> None:
        told = None
        while True:
            try:
                await session.follow(shown)
            except YabbyError as error:
                if told != (told := str(error)):
                    warn(told)
            await asyncio.sleep(_PAUSE_AFTER_A_FAULT)

    with patch_stdout(raw=True):
        shown = Meanwhile(on_change)
        task = asyncio.create_task(follow())
        try:
            yield shown
        finally:
            task.cancel()
            await asyncio.wait([task])
