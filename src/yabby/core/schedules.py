"""When a job is due: its slots, and what becomes of those that have passed. All times are in UTC."""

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
            yield from [self.at] * (self.at > after)
        else:
            for slot in _cron_slots(self.cron or "", after, zone):
                if slot > after:  # in a repeated hour the same time, or a past one, can come up
                    yield (after := slot)

    def gap_after(self, slot: datetime, zone: tzinfo) -> timedelta:
        return (self.after(slot, zone) or slot) - slot

    def count(self, first: datetime, before: datetime, zone: tzinfo) -> int:
        """Of the slots from `first` on. It stops at `MOST_COUNTED`, since years may have gone by."""
        rest = takewhile(lambda each: each < before, self.slots(first, zone))
        return 1 + sum(1 for _ in islice(rest, MAX_COUNTED_SLOTS - 1)) if first < before else 0


def _cron_slots(expression: str, after: datetime, zone: tzinfo) -> Iterator[datetime]:
    """A fixed time is due once on every day, also one on which the clocks leave it out or show it twice. A pace, such
    as */15, goes by whatever they show."""
    if fixed := re.fullmatch(r"(?:([0-5]?\d) )?((?:[^*\s]\S* ){2}\S+ \S+ \S+)", expression):
        late = timedelta(seconds=int(fixed[1] or 0))  # cronsim has that rule only for five fields
        slots = CronSim(fixed[2], (after - late).astimezone(zone))
        return (each.astimezone(UTC) + late for each in slots)

    def shown(fold: int) -> Iterator[datetime]:
        """cronsim is given no zone here: it would skip slots after a change by half an hour."""
        offset = after.astimezone(zone).replace(fold=fold).utcoffset() or timedelta()
        for wall in CronSim(expression, (after.astimezone(UTC) + offset).replace(tzinfo=None)):
            if (slot := wall.replace(tzinfo=zone, fold=fold).astimezone(UTC)).astimezone(zone).replace(
                tzinfo=None
            ) == wall:
                yield slot

    return merge(shown(0), shown(1))


@dataclass(frozen=True)
class Due:
    slot: datetime | None
    """The one to run now."""
    missed: int
    next_run: datetime | None


def due(schedule: Schedule, first: datetime, now: datetime, zone: tzinfo) -> Due:
    """`first` is the oldest slot that is not dealt with, and has come. Only the newest can run, if it is fresh."""
    if not schedule.recurs:
        return Due(first, 0, None)
    recent = takewhile(lambda each: each <= now, schedule.slots(max(first, now - MAX_GRACE), zone))
    newest = max(recent, default=first)
    grace = min(MAX_GRACE, max(MIN_GRACE, schedule.gap_after(newest, zone) / 2))
    slot = newest if now - newest <= grace else None
    return Due(slot, schedule.count(first, slot or now + timedelta.resolution, zone), schedule.after(now, zone))


@dataclass(frozen=True)
class ActiveHours:
    """Minutes after midnight. If the end is not after the start, it is on the next day."""

    start: int
    end: int

    def first_from(self, moment: datetime, zone: tzinfo) -> datetime:
        """`moment` itself if it is within them, else their next start."""
        local = moment.astimezone(zone)
        minute, start = local.hour * 60 + local.minute, self.start % 1440
        if (minute - start) % 1440 < ((self.end - start) % 1440 or 1440):
            return moment
        begins = datetime.combine(local.date() + timedelta(minute > start), time(*divmod(start, 60)), zone)
        return max(moment, begins.astimezone(UTC))
