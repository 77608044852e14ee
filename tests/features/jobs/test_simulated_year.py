"""A simulated year with random downtime: every slot is run once, or recorded as missed."""

import random
from collections import Counter
from datetime import UTC, timedelta
from zoneinfo import ZoneInfo

import pytest

from support.skips import first_by_default
from yabby.core.messages import OWNER
from yabby.features.jobs.model import JobSpec
from yabby.features.jobs.scheduler import Scheduler
from yabby.features.jobs.service import JobService
from yabby.features.jobs.store import JobStore

YEAR, STEP = timedelta(days=366), timedelta(minutes=15)
ZONES = ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "America/New_York", "Asia/Kathmandu"]

# Each expression, with what it means for a local time. The slots are worked out from that, and not by the library.
AT_A_FIXED_TIME = {
    "30 2 * * *": lambda t: (t.hour, t.minute) == (2, 30),
    "0 0 1 * *": lambda t: (t.day, t.hour, t.minute) == (1, 0, 0),
    "0 0 * * 0": lambda t: (t.weekday(), t.hour, t.minute) == (6, 0, 0),
    "45 23 * * 6": lambda t: (t.weekday(), t.hour, t.minute) == (5, 23, 45),
    "0 9 * * 1-5": lambda t: t.weekday() < 5 and (t.hour, t.minute) == (9, 0),
}
AT_A_PACE = {
    "*/30 0-3 * * 0": lambda t: t.weekday() == 6 and t.hour <= 3 and t.minute % 30 == 0,
    "0 */6 * * 0": lambda t: t.weekday() == 6 and t.hour % 6 == 0 and t.minute == 0,
}


def slots_of(expression, zone, start):
    """A fixed time is due when the wall clock first reaches or passes it. A pace goes by whatever the clock shows."""
    found, highest = [], start.astimezone(zone).replace(tzinfo=None)
    for moment in (start + n * STEP for n in range(1, YEAR // STEP + 1)):
        local, passed = moment.astimezone(zone).replace(tzinfo=None), []
        while highest < local:
            passed.append(highest := highest + STEP)
        if AT_A_PACE[expression](local) if expression in AT_A_PACE else any(map(AT_A_FIXED_TIME[expression], passed)):
            found.append(moment)
    return found


@pytest.mark.parametrize(("seed", "zone"), first_by_default(*enumerate(ZONES)))
async def test_every_slot_of_a_year_is_run_once_or_recorded_as_missed(home, seed, zone):
    chance, clock, start = random.Random(seed), home.clock, home.clock.now()
    home.configure(agent='heartbeat = "off"\nreflection = "off"')
    wanted = {JobSpec(cron=each): slots_of(each, ZoneInfo(zone), start) for each in (*AT_A_FIXED_TIME, *AT_A_PACE)}
    wanted[JobSpec(every="31h")] = [start + n * timedelta(hours=31) for n in range(1, YEAR // timedelta(hours=31) + 1)]
    wanted |= {JobSpec(at=f"{days}d"): [start + timedelta(days)] for days in chance.sample(range(1, 366), 20)}
    book = home.app.services[JobService]
    jobs = {
        book.add(book.draft(JobSpec(**vars(x) | {"say": f"job {n}", "timezone": zone}))).job: y
        for n, (x, y) in enumerate(wanted.items())
    }

    scheduler, outages = home.app.services[Scheduler], []
    while clock.now() < start + YEAR:
        coming = home.app.services[JobStore].next_time(clock.now())
        if chance.random() < 0.05:
            coming = min(clock.now() + timedelta(minutes=2 ** chance.uniform(0, 15)), start + YEAR)
            outages.append((clock.now(), coming))
            await home.restart()
        clock.advance((min(coming, start + YEAR) - clock.now()).total_seconds())
        if outages and outages[-1][1] == clock.now():
            scheduler = home.app.services[Scheduler]
            scheduler.settings_changed()
        scheduler.run_due()
        if chance.random() < 0.1:
            scheduler.run_due()

    sent, statuses = Counter(x.message.text.partition("\n")[0] for x in home.app.store.outbox.waiting(OWNER)), Counter()
    for job, slots in jobs.items():
        runs, accounted = home.app.services[JobStore].runs(job.id, 10_000)[::-1], 0
        for run in runs:
            covered = slots[accounted : (accounted := accounted + run.slots)]
            assert run.slot.astimezone(UTC) == covered[0], job.schedule
            assert len(covered) == run.slots, job.schedule
            was_down = all(any(down < each < up for down, up in outages) for each in covered)
            assert was_down == (run.status == "missed" or run.report.late), (job.schedule, run)
            assert run.at - run.slot <= timedelta(hours=2) or run.status == "missed" or not job.schedule.recurs
            statuses[run.status, run.report.late] += 1
        assert accounted == len(slots), job.schedule
        assert sent[job.say] == sum(each.status == "ok" for each in runs), job.schedule
        assert job.schedule.recurs or sent[job.say] == 1
    assert set(statuses) == {("ok", False), ("ok", True), ("missed", False)}
