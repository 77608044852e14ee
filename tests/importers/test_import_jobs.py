"""What becomes of OpenClaw's jobs."""

from datetime import UTC, datetime, timedelta

from support.openclaw_homes import BOT_TOKEN, CLUB, FRIEND, OWNER, TELEGRAM, OpenClawHome, both_generations, job
from yabby.features.jobs.model import JobSpec
from yabby.features.jobs.service import JobService
from yabby.testing import says


def jobs_in(home):
    return {each.job.name: each for each in home.app.services[JobService].own()}


@both_generations
def test_every_spelling_of_a_schedule(home, openclaw):
    now = home.clock.now()
    anchor = (now - timedelta(days=9, minutes=20)).timestamp() * 1000
    openclaw.jobs(
        job("zoned", {"kind": "cron", "expr": "15 30 7 * * *", "tz": "America/New_York"}, state={"nextRunAtMs": 1}),
        job("paced", {"kind": "every", "everyMs": 3_600_000, "anchorMs": anchor}),
        job("once", {"kind": "at", "at": "2040-01-02T03:04:00"}),
        job("once in ms", {"atMs": 2209086240000}),
        {"jobId": "x", "schedule": {"cron": "0 8 * * *"}, "message": "Oldest."},
        job("off", enabled=False),
    )
    openclaw.move()
    jobs = jobs_in(home)
    zoned = jobs["zoned"].next_run
    assert f"{zoned.astimezone(home.app.services[JobService].zone(jobs['zoned'].job)):%T %Z}" in (
        "07:30:15 EST",
        "07:30:15 EDT",
    )
    assert now < zoned <= now + timedelta(days=1)
    assert jobs["paced"].next_run == now + timedelta(minutes=40)
    assert jobs["once"].next_run == jobs["once in ms"].next_run == datetime(2040, 1, 2, 3, 4, tzinfo=UTC)
    assert jobs["Oldest."].job.schedule.cron == "0 8 * * *"
    assert jobs["Oldest."].job.message == "Oldest."
    assert jobs["off"].state == "paused"
    assert jobs["off"].next_run is None


@both_generations
def test_what_would_run_more_freely_than_before_is_paused_and_what_cannot_run_is_named(home, openclaw):
    past, task = {"kind": "at", "at": "2020-01-01T00:00:00Z"}, {"kind": "agentTurn", "message": "Go."}
    openclaw.configure(**TELEGRAM)
    openclaw.jobs(
        job("missed", past),
        job("limited", payload={**task, "toolsAllow": ["read"]}),
        job("guarded", trigger={"script": "false"}),
        job("homeless", payload={**task, "model": "nowhere/x"}),
        job("over", past, state={"lastStatus": "ok"}),
        job("garbled", {"kind": "cron", "expr": "99 * * * *"}),
        job("streamed", {"kind": "stream"}),
        job("scripted", payload={"kind": "script", "script": "1"}),
        job("lost", agentId="gone"),
        job("leaky", payload={**task, "message": f"Use {BOT_TOKEN}"}),
        job("dreams", declarationKey="memory-core:dreaming"),
        job("fine"),
    )
    openclaw.move()
    paused = ["missed", "limited", "guarded", "homeless"]
    assert {name: x.state for name, x in jobs_in(home).items()} == {**dict.fromkeys(paused, "paused"), "fine": "active"}
    assert all("cron resume" in openclaw.left(f"Running the job “{each}") for each in paused)
    assert all(map(openclaw.left, ("“over", "garbled", "streamed", "scripted", "lost", "leaky", "dreams")))


def test_where_a_job_reports_and_what_it_runs(home, openclaw):
    openclaw.configure(**TELEGRAM)
    openclaw.jobs(
        job("mine", delivery={"mode": "announce", "channel": "telegram", "to": f"telegram:{OWNER}:topic:4"}),
        job("club", delivery={"mode": "announce", "channel": "telegram", "to": CLUB}),
        job("quiet", delivery={"mode": "none"}),
        job("disk", payload={"kind": "command", "argv": ["sh", "-lc", "du ~/.openclaw/workspace/x | head"]}),
        job(
            "note", payload={"kind": "systemEvent", "text": "Read /home/me/.openclaw/workspace/a.md.", "thinking": "x"}
        ),
    )
    openclaw.move()
    jobs = {name: each.job for name, each in jobs_in(home).items()}
    assert str(jobs["mine"].chat) == f"telegram.default:{OWNER}:4"
    assert jobs["club"].chat is None
    assert jobs["club"].delivers is True
    assert jobs["quiet"].delivers is False
    assert jobs["disk"].command == f"du {home.workspace}/x | head"
    assert jobs["note"].message == f"Read {home.workspace}/a.md."
    assert all(map(openclaw.left, ("“club”", "payload.thinking")))


def test_a_job_that_someone_else_may_have_asked_for_is_untrusted(home, openclaw):
    openclaw.configure(**TELEGRAM)
    chats = {"mine": f"direct:{OWNER}", "theirs": f"direct:{FRIEND}", "club": f"group:{CLUB}"}
    openclaw.jobs(*(job(name, sessionKey=f"agent:main:telegram:{chat}") for name, chat in chats.items()))
    openclaw.move()
    labels = {name: each.job.label for name, each in jobs_in(home).items()}
    assert labels == {"mine": "owner", "theirs": "untrusted", "club": "untrusted"}


def test_a_job_that_the_owner_has_made_again_is_not_doubled(home, openclaw):
    home.app.services[JobService].add(
        home.app.services[JobService].draft(JobSpec(name="Digest", every="1h", say="mine"))
    )
    openclaw.jobs(job("digest"), job("twin"), job("twin", id="another"))
    openclaw.move()
    assert [each.job.name for each in home.app.services[JobService].own()] == ["Digest", "twin", "twin"]


async def test_a_running_gateway_runs_no_past_slot_and_then_the_next(gateway_home):
    await gateway_home.start()
    openclaw = OpenClawHome(gateway_home)
    anchor = (gateway_home.clock.now() - timedelta(hours=5, seconds=10)).timestamp() * 1000
    every = {"kind": "every", "everyMs": 3_600_000, "anchorMs": anchor}
    openclaw.jobs(job("hourly", every), job("missed", {"kind": "at", "at": "2020-01-01"}))
    openclaw.move()
    gateway_home.model.script(says("The river is high."))
    assert await gateway_home.advance_clock(3500) == []
    [told] = await gateway_home.advance_clock(100)
    assert "The river is high." in told
