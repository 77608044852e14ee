"""`ReflectionFollowUp`: lets another feature add to the nightly reflection, and to `yabby memory reflect`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from yabby.features.memory.day_tasks import DayTask
from yabby.features.memory.reflection import Remark
from yabby.runtime.agent import Agent
from yabby.runtime.side_calls import SideCalls


@dataclass(frozen=True)
class ReflectedDay:
    day: date
    tasks: Sequence[DayTask]
    """The owner's tasks of that day and the one before, since work goes on overnight. They hold untrusted text."""
    corrected: Sequence[DayTask]
    """Those in which the reflection has found that the owner corrected the agent."""


class ReflectionFollowUp:
    """The base of a service that works after the reflection. No remark of its own may hold untrusted text."""

    async def after_day(self, agent: Agent, side_calls: SideCalls, reflected: ReflectedDay) -> list[Remark]:
        """Called when the diary of a day has been written."""
        return []

    async def after_run(self, agent: Agent) -> list[Remark]:
        """Called once in each run, also if there was nothing to reflect on. It must not ask a model."""
        return []
