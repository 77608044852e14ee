"""The `remind` tool: the commonest use of `cron`, in a form that is small enough to be listed in every request."""

from contextlib import suppress
from typing import ClassVar
from zoneinfo import ZoneInfo

from pydantic import Field

from yabby.core.errors import UsageError
from yabby.core.language.schedule_text import kind_of_schedule
from yabby.core.language.times import parse_moment
from yabby.core.protocols import Clock
from yabby.core.tool import CallKey, Conversation, Output, Tool
from yabby.core.values import Action, Recovery, Text
from yabby.features.jobs.agent_jobs import AgentJobs
from yabby.features.jobs.tool import Cron


class Remind(Tool):
    """Set a reminder, once or repeating."""

    name: ClassVar[str] = "remind"
    listed: ClassVar[bool] = True
    policy_alias: ClassVar[str] = Cron.name
    overridable: ClassVar[bool] = True
    for_subagents: ClassVar[bool] = False
    reports_live_state: ClassVar[bool] = False
    recovery: ClassVar[Recovery] = Recovery.KEYED
    changes_files: ClassVar[bool] = False
    public: ClassVar[bool] = True

    text: Text = Field(min_length=1)
    when: str = Field(description="As the owner said it: in 20 minutes, Friday 17:30, every day at 8am")

    def action(self, jobs: AgentJobs, conversation: Conversation, clock: Clock, zone: ZoneInfo) -> Action:
        return self._as_cron(clock, zone).action(jobs, conversation)

    async def run(
        self, jobs: AgentJobs, key: CallKey, conversation: Conversation, clock: Clock, zone: ZoneInfo
    ) -> Output:
        return await self._as_cron(clock, zone).run(jobs, key, conversation)

    def _as_cron(self, clock: Clock, zone: ZoneInfo) -> Cron:
        kind, when = kind_of_schedule(self.when), self.when
        if kind == "at":
            with suppress(UsageError):  # `cron` then says what is wrong. For it, 5:30 would be in the morning
                when = parse_moment(when, clock.now(), zone, is_spoken=True).isoformat()
        return Cron.model_validate({"say": self.text, kind: when})
