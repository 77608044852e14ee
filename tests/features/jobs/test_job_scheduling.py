"""Each job runs once at its time, through downtime, restarts, damage and clock changes."""

import sqlite3
from contextlib import closing

import pytest

from support.fake_models import HeldReply
from support.polling import soon
from support.scheduling import DAY, HOUR, restart_after, run_statuses
from yabby.core.errors import YabbyError
from yabby.core.protocols import Reply
from yabby.core.values import Words
from yabby.features.jobs.model import JobSpec
from yabby.features.jobs.service import JobService
from yabby.features.jobs.store import JobStore
from yabby.testing import call, calls, says


async def test_a_job_made_in_a_chat_runs_at_noon_in_a_fresh_conversation(idle_gateway):
    make = calls(
        "call_tool", name="cron", arguments={"name": "video", "schedule": "0 12 * * *", "message": "Propose a video"}
    )
    idle_gateway.model.script(make, says("Done."))
    notice, _ = await idle_gateway.ask("every day at noon, propose a video. My word is WALRUS")
    assert "“video” (daily at 12:00, next Tue 2027-03-02 12:00)" in notice
    idle_gateway.model.on(
        "Propose a video", Reply((Words(text="Let me think."), call("read", path="."))), says("Otters?"), says("Seals?")
    )

    assert await idle_gateway.run_for(19 * HOUR - 1) == []
    assert await idle_gateway.run_for(1) == ["Otters?"]
    assert await idle_gateway.run_for(DAY) == ["Seals?"]
    assert "WALRUS" not in idle_gateway.prompt()
    assert len(idle_gateway.model.requests[-1].messages) == 1
    assert "scheduled job" in idle_gateway.prompt()


async def test_a_reminder_is_sent_as_it_is_and_costs_no_model_call(idle_gateway):
    job = idle_gateway.job(at="20m", say="Take *2* pills_a_day <b>")
    assert await idle_gateway.run_for(HOUR) == ["Take *2* pills_a_day <b>"]
    assert idle_gateway.model.requests == []
    assert idle_gateway.app.services[JobService].own() == []
    assert run_statuses(idle_gateway, job) == ["ok"]


@pytest.mark.parametrize("kind", ["say", "message"])
async def test_after_downtime_a_reminder_fires_once_and_is_marked_late(idle_gateway, kind):
    idle_gateway.job(at="20m", **{kind: "OK."})
    assert await restart_after(idle_gateway, 3 * DAY) == ["OK.\n\n(This is late: it was due at Mon 2027-03-01 17:20.)"]
    assert await restart_after(idle_gateway, DAY) == []


async def test_fault_19_two_minutes_late_it_runs_and_fourteen_hours_late_it_is_missed(idle_gateway):
    job = idle_gateway.job(name="brief", cron="0 8 * * *", message="Brief me")
    assert await restart_after(idle_gateway, 15 * HOUR + 120) == ["OK.\n\n(This is late: it was due at 08:00.)"]
    [told] = await restart_after(idle_gateway, DAY + 14 * HOUR)
    assert "“brief” missed its run of 08:00" in told
    await restart_after(idle_gateway, 3 * DAY + 10 * HOUR)
    assert run_statuses(idle_gateway, job) == ["ok", "missed", "3 missed", "ok"]
    assert len(idle_gateway.model.requests) == 2


async def test_fault_19_a_slow_run_is_not_doubled_by_a_listing_a_tick_or_a_restart(idle_gateway):
    job = idle_gateway.job(every="1m", message="Count")
    idle_gateway.put("count", "0")
    idle_gateway.model.script(
        calls("edit", path="count", old_text="0", new_text="10"), held := HeldReply(says("never")), says("Counted.")
    )
    idle_gateway.clock.advance(60)
    idle_gateway.gateway.ticker.tick()
    await held.reached.wait()
    for _ in range(3):
        idle_gateway.clock.advance(10)
        idle_gateway.app.services[JobService].own()
        idle_gateway.gateway.ticker.retry_now()
        idle_gateway.gateway.ticker.tick()
    assert await restart_after(idle_gateway, 1) == ["Counted."]
    assert idle_gateway.text("count") == "10"
    assert run_statuses(idle_gateway, job) == ["ok"]


async def test_a_run_that_outlasts_its_interval_is_not_overlapped(idle_gateway):
    job = idle_gateway.job(every="1m", message="Work")
    idle_gateway.model.script(held := HeldReply(says("first")), says("second"))
    idle_gateway.clock.advance(60)
    idle_gateway.gateway.ticker.tick()
    await held.reached.wait()
    idle_gateway.clock.advance(190)
    idle_gateway.gateway.ticker.tick()
    assert run_statuses(idle_gateway, job) == ["running"]
    held.release.set()
    await soon(lambda: idle_gateway.channel.shown()[1:])
    assert run_statuses(idle_gateway, job) == ["ok", "2 missed", "ok"]


async def test_a_run_that_was_claimed_and_never_began_begins_after_the_restart(idle_gateway):
    job = idle_gateway.job(at="1h", message="Work")
    idle_gateway.clock.advance(HOUR)
    idle_gateway.gateway.dispatcher.is_open.clear()
    idle_gateway.gateway.ticker.tick()
    assert run_statuses(idle_gateway, job) == ["running"]
    assert idle_gateway.model.requests == []
    assert await restart_after(idle_gateway, 1) == ["OK."]


async def test_fault_20_a_damaged_job_is_kept_and_reported_and_the_others_run(idle_gateway):
    bad, _ = idle_gateway.job(every="1h", say="lost"), idle_gateway.job(every="1h", say="sound")
    await idle_gateway.close()
    with closing(sqlite3.connect(idle_gateway.root / "state.db")) as database, database:
        database.execute("UPDATE jobs SET payload = substr(payload, 1, 60) WHERE id = ?", (bad.id,))
    await idle_gateway.start()
    await idle_gateway.run_for(2 * HOUR)
    notice, *reminders = idle_gateway.channel.shown()
    assert f"{bad.id} is damaged" in notice
    assert reminders == ["sound", "sound"]
    assert idle_gateway.app.services[JobStore].damaged() == [bad.id]


async def test_fault_20_the_timer_lives_through_a_failed_save(idle_gateway, monkeypatch):
    idle_gateway.job(at="1h", say="first"), idle_gateway.job(at="1h", say="second")
    add_run, faults = idle_gateway.app.services[JobStore].add_run, [YabbyError("the disk is full")]

    def failing_once(*arguments, **named):
        if faults:
            raise faults.pop()
        return add_run(*arguments, **named)

    monkeypatch.setattr(idle_gateway.app.services[JobStore], "add_run", failing_once)
    monkeypatch.setattr("yabby.gateway.ticker.RETRY_SECONDS", 0.01)
    idle_gateway.clock.advance(HOUR)
    idle_gateway.gateway.ticker.tick()
    await soon(lambda: len(idle_gateway.channel.shown()) == 3)
    assert sorted(idle_gateway.channel.shown()) == ["first", "second", "⚙️ the disk is full"]


@pytest.mark.parametrize(
    "again",
    [
        calls("cron", at="1m", message="remind me in 1 minute"),
        Reply(tuple(call("cron", at=f"{n}m", message="remind me in 1 minute") for n in (1, 2, 3))),
        calls("cron", every="1m", message="remind me in 1 minute"),
        calls("cron", action="edit", id="loop", at="1m"),
        calls("cron", action="resume", id="loop"),
        calls("wait", seconds=60),
        says("OK, I'll remind you in 1 minute."),
    ],
)
async def test_fault_20_a_job_cannot_schedule_itself_for_ever(idle_gateway, again):
    idle_gateway.configure(agent='heartbeat = "off"\nmax_steps = 6')
    idle_gateway.job(name="loop", at="1m", message="remind me in 1 minute")
    idle_gateway.model.otherwise = again
    await idle_gateway.run_for(HOUR)
    asked = len(idle_gateway.model.requests)
    await idle_gateway.run_for(2 * DAY)
    assert 1 < asked == len(idle_gateway.model.requests) <= 24
    assert idle_gateway.app.services[JobService].own() == []


async def test_a_job_has_its_own_agent_and_model(idle_gateway):
    idle_gateway.configure(more='[agents.work]\nmodel = "mock/test"')
    idle_gateway.app.config.refresh()
    idle_gateway.job(at="1m", message="Work", agent="Work", model="mock/spare")
    idle_gateway.spare.script(calls("write", path="a.txt", content="x"), says("Written."))
    assert await idle_gateway.run_for(60) == ["Written."]
    assert (idle_gateway.root / "workspace-work/a.txt").exists()
    assert idle_gateway.model.requests == []


async def test_a_job_follows_a_change_of_the_owners_time_zone_unless_it_has_its_own(idle_gateway):
    (
        idle_gateway.job(cron="0 12 * * *", say="lunch"),
        idle_gateway.job(cron="0 12 * * *", say="call", timezone="asia/shanghai"),
    )
    config = idle_gateway.root / "config.toml"
    config.write_text(config.read_text().replace("Asia/Shanghai", "Europe/London"))
    assert await idle_gateway.run_for(3 * HOUR) == ["lunch"]
    assert await idle_gateway.run_for(16 * HOUR) == ["call"]


@pytest.mark.parametrize(
    "putting_off",
    [calls("wait", seconds=3000), says("I'll check again in 3 days."), says("I'll keep an eye on it.")],
)
async def test_a_run_cannot_put_off_the_runs_after_it(idle_gateway, putting_off):
    job = idle_gateway.job(every="1h", message="Look")
    idle_gateway.model.script(*[putting_off] * 3)
    await idle_gateway.run_for(5 * HOUR)
    assert run_statuses(idle_gateway, job) == ["ok"] * 5


async def test_a_one_shot_that_has_run_does_not_run_again_after_an_edit(idle_gateway):
    job = idle_gateway.job(at="1m", say="Pay the rent")
    await idle_gateway.run_for(60)
    idle_gateway.app.services[JobService].edit(
        idle_gateway.app.services[JobService].changed(job, JobSpec(timezone="Europe/London"))
    )
    assert "has run already" in (await idle_gateway.ask(f"/jobs resume {job.id}"))[0]
    assert await idle_gateway.run_for(DAY) == []


async def test_a_clock_that_was_wrong_neither_stalls_a_job_nor_repeats_a_slot(idle_gateway):
    job = idle_gateway.job(cron="0 * * * *", say="tick")
    await idle_gateway.run_for(HOUR)
    await restart_after(idle_gateway, 365 * DAY)
    await restart_after(idle_gateway, -365 * DAY - 60)
    assert await idle_gateway.run_for(HOUR) == []
    assert await idle_gateway.run_for(60) == ["tick"]
    assert run_statuses(idle_gateway, job)[-1] == "ok"
