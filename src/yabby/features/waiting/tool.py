"""The `wait` tool."""

from datetime import timedelta
from typing import ClassVar
from zoneinfo import ZoneInfo

from pydantic import Field

from yabby.core.events import Deferred
from yabby.core.journal.follow_ups import MAX_WAIT
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.core.text import format_duration, format_moment, one_line
from yabby.core.tool import CallKey, Conversation, Output, Tool, ToolError
from yabby.core.values import Action, Effect, Label, Recovery, Text


class Wait(Tool):
    """End the turn, and go on with the task later."""

    name: ClassVar[str] = "wait"
    for_subagents: ClassVar[bool] = False
    for_scripts: ClassVar[bool] = False
    recovery: ClassVar[Recovery] = Recovery.REPEAT
    listed: ClassVar[bool] = True
    changes_files: ClassVar[bool] = False

    seconds: float = Field(ge=0, allow_inf_nan=False)
    note: Text = Field(default="", max_length=2_000, description="What to do then")

    def action(self, conversation: Conversation, clock: Clock) -> Action:
        next_run = conversation.task.next_run if conversation.task else None
        if next_run and self.seconds > (next_run - clock.now()).total_seconds():
            raise ToolError("The next run is due before then. End now, and leave it to a later run.", Label.OWNER)
        if self.seconds > MAX_WAIT.total_seconds():
            raise ToolError(f"A wait is at most {MAX_WAIT.days} days. Use the cron tool.", Label.OWNER)
        return Action(effect=Effect.UNDOABLE, verb="wait", target=format_duration(timedelta(seconds=self.seconds)))

    async def run(self, clock: Clock, zone: ZoneInfo, key: CallKey, conversation: Conversation) -> Output:
        until = (clock.now() + timedelta(seconds=self.seconds)).astimezone(zone)
        wait = Deferred(id=key, reason="wait", what=self.note, until=until, label=conversation.label)
        time, note = format_moment(until, clock.now(), zone), one_line(self.note, 150)
        if note:
            return Output("", deferred=wait, notice=Notice("Waiting until {time}: {note}", time=time, note=note))
        return Output("", deferred=wait, notice=Notice("Waiting until {time}", time=time))
