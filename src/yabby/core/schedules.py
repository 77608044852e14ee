"""Computes when a job is due, and what becomes of the times that were missed. All times are in UTC."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from heapq import merge
from itertools import count, islice, takewhile

from cronsim import CronSim

from yabby.core.text import format_duration
from yabby.core.values import Value

MIN_GRACE, MAX_GRACE = timedelta(minutes=1), timedelta(hours=2)
MAX_COUNTED_SLOTS = 10_000


class Schedule(Value):
    """A cron expression; or once, `at` a time; or `every` so often from then on."""

    cron: str | None = None
    at: datetime | None = None
    every: timedelta | None = None

    @property
    def recurs(self) -> bool:
        return bool(self.cron or self.every)

    def text(self, zone: tzinfo) -> str:
        if self.every:
            return f"every {format_duration(self.every)}"
        return f"at {self.at.astimezone(zone).isoformat(timespec='seconds')}" if self.at else self.cron or ""

    def after(self, moment: datetime, zone: tzinfo) -> datetime | None:
        return next(self.slots(moment, zone), None)

    def slots(self, after: datetime, zone: tzinfo) -> Iterator[datetime]:
        if self.at and self.every:
            yield from (self.at + n * self.every for n in count(max(0, (after - self.at) // self.every + 1)))
        elif self.at:
            if self.at > after:
                yield self.at
        else:
            for slot in _cron_slots(self.cron or "", after, zone):
                if slot > after:  # in a repeated hour the same time, or a past one, can come up
                    yield (after := slot)

    def gap_after(self, slot: datetime, zone: tzinfo) -> timedelta:
        return (self.after(slot, zone) or slot) - slot

    def count(self, first: datetime, before: datetime, zone: tzinfo) -> int:
        """Count the slots from `first` on, up to `MAX_COUNTED_SLOTS`, since years may have gone by."""
        rest = takewhile(lambda each: each < before, self.slots(first, zone))
        return 1 + sum(1 for _ in islice(rest, MAX_COUNTED_SLOTS - 1)) if first < before else 0


def _cron_slots(expression: str, after: datetime, zone: tzinfo) -> Iterator[datetime]:
    """Yield a cron expression's times.

    A fixed time is due once a day, even when the clocks skip it or show it twice. An interval such as */15 follows
    whatever the clocks show.
    """
    if fixed := re.fullmatch(r"(?:([0-5]?\d) )?((?:[^*\s]\S* ){2}\S+ \S+ \S+)", expression):
        offset_seconds = timedelta(seconds=int(fixed[1] or 0))  # cronsim has that rule only for five fields
        slots = CronSim(fixed[2], (after - offset_seconds).astimezone(zone))
        return (each.astimezone(UTC) + offset_seconds for each in slots)

    def wall_clock_slots(fold: int) -> Iterator[datetime]:
        """Yield wall-clock slots. cronsim is given no zone, since it skips slots after a change by half an hour."""
        offset = after.astimezone(zone).replace(fold=fold).utcoffset() or timedelta()
        for wall in CronSim(expression, (after.astimezone(UTC) + offset).replace(tzinfo=None)):
            slot = wall.replace(tzinfo=zone, fold=fold).astimezone(UTC)
            if slot.astimezone(zone).replace(tzinfo=None) == wall:
                yield slot

    return merge(wall_clock_slots(0), wall_clock_slots(1))


@dataclass(frozen=True)
class Due:
    slot: datetime | None
    """The slot to run now."""
    missed: int
    next_run: datetime | None


def due(schedule: Schedule, first: datetime, now: datetime, zone: tzinfo) -> Due:
    """Return what is due, given the `first` slot that has come and is not handled. Only a recent slot is run."""
    if not schedule.recurs:
        return Due(first, 0, None)
    recent = takewhile(lambda each: each <= now, schedule.slots(max(first, now - MAX_GRACE), zone))
    newest = max(recent, default=first)
    grace = min(MAX_GRACE, max(MIN_GRACE, schedule.gap_after(newest, zone) / 2))
    slot = newest if now - newest <= grace else None
    return Due(slot, schedule.count(first, slot or now + timedelta.resolution, zone), schedule.after(now, zone))


@dataclass(frozen=True)
class DailySpan:
    """A daily span, in minutes after midnight. An end that is not after the start is on the next day."""

    start: int
    end: int

    def first_from(self, moment: datetime, zone: tzinfo) -> datetime:
        """Return `moment` if it is within the span, and otherwise its next start."""
        local = moment.astimezone(zone)
        minute, start = local.hour * 60 + local.minute, self.start % 1440
        if (minute - start) % 1440 < ((self.end - start) % 1440 or 1440):
            return moment
        begins = datetime.combine(local.date() + timedelta(minute > start), time(*divmod(start, 60)), zone)
        return max(moment, begins.astimezone(UTC))


@dataclass(frozen=True)
class ActiveHours:
    """The parts of each day in which something may happen. They may overlap."""

    spans: tuple[DailySpan, ...]

    def first_from(self, moment: datetime, zone: tzinfo) -> datetime:
        """Return `moment` if it is within the hours, and otherwise their next start."""
        return min(each.first_from(moment, zone) for each in self.spans)
