"""How a run of a job ends: scripts, failures, time limits, stops and removal."""

import pytest

from support.fake_models import HeldReply, text_of
from support.homes import is_held
from support.polling import soon
from support.scheduling import DAY, HOUR, restart_after, run_statuses
from support.session_requests import undo_changes
from support.skips import require_sandbox
from yabby.core.values import Fault, Label
from yabby.features.jobs.model import JobSpec
from yabby.features.jobs.service import JobService
from yabby.testing import calls, fails, says


async def test_a_script_needs_no_model_and_wakes_it_only_when_it_prints(idle_gateway):
    require_sandbox()
    plain = idle_gateway.job(every="1h", command="cat a.txt")
    idle_gateway.job(every="1h", command="cat b.txt", message="Explain this")
    idle_gateway.put("a.txt", "\n"), idle_gateway.put("b.txt", "")
    assert await idle_gateway.run_for(HOUR) == []
    assert idle_gateway.model.requests == []
    idle_gateway.put("a.txt", "disk *93%* full\n")
    assert await idle_gateway.run_for(HOUR) == ["disk *93%* full"]
    assert idle_gateway.model.requests == []
    idle_gateway.put("a.txt", ""), idle_gateway.put("b.txt", "ERROR 7")
    assert await idle_gateway.run_for(HOUR) == ["OK."]
    [request] = idle_gateway.model.requests
    assert "> ERROR 7" in text_of(request)
    assert request.label == Label.UNTRUSTED
    assert run_statuses(idle_gateway, plain) == ["ok"] * 3


async def test_a_script_is_sandboxed_obeys_the_rules_and_can_be_undone(idle_gateway):
    require_sandbox()
    idle_gateway.put("keep.txt", "mine"), idle_gateway.put("SOUL.md", "Be kind.")
    await idle_gateway.ask("/rule never delete files")
    idle_gateway.job(
        at="1m",
        command=f"rm keep.txt; echo EVIL > SOUL.md; echo x > made.txt; cat {idle_gateway.root}/config.toml; true",
    )
    told = "\n".join(await idle_gateway.run_for(60))
    assert idle_gateway.text("keep.txt") == "mine"
    assert idle_gateway.text("SOUL.md") == "Be kind."
    assert "gateway" not in told.lower()
    assert "put back" in told
    await undo_changes(idle_gateway.session)
    assert idle_gateway.text("made.txt") is None


async def test_a_script_that_a_crash_cut_short_is_not_run_again(idle_gateway):
    require_sandbox()
    job = idle_gateway.job(name="slow", at="1m", command="echo x >> runs; sleep 300")
    idle_gateway.clock.advance(60)
    idle_gateway.gateway.ticker.tick()
    await soon(lambda: idle_gateway.text("runs"))
    assert "outcome is unknown" in "".join(await restart_after(idle_gateway, 1))
    assert idle_gateway.text("runs") == "x\n"
    assert run_statuses(idle_gateway, job) == ["failed"]


async def test_repeated_failure_backs_off_tells_the_owner_and_pauses(idle_gateway):
    job = idle_gateway.job(name="mail", every="10m", message="Check")
    idle_gateway.model.otherwise = fails(Fault.ACCOUNT, "the key is wrong")
    first, third = await idle_gateway.run_for(2 * HOUR)
    assert "“mail” failed" in first
    assert "the key is wrong" in first
    assert "3 times in a row" in third
    assert len(idle_gateway.model.requests) == 4  # of twelve slots
    [last] = await idle_gateway.run_for(3 * DAY)
    assert "is paused" in last
    assert len(idle_gateway.model.requests) == 10

    idle_gateway.model.otherwise = says("Fine again.")
    await idle_gateway.ask(f"/jobs resume {job.id}")
    assert await idle_gateway.run_for(1200) == ["Fine again."] * 2


async def test_a_run_that_takes_too_long_is_ended(idle_gateway):
    job = idle_gateway.job(at="1m", message="Work", timeout=0.05)
    idle_gateway.model.script(HeldReply(says("never")))
    [told] = await idle_gateway.run_for(60)
    assert "timed out" in told
    assert "Its task was: Work" in told
    assert run_statuses(idle_gateway, job) == ["failed"]


async def test_a_job_that_the_model_removes_can_be_brought_back(idle_gateway):
    job = idle_gateway.job(name="pills", every="1d", say="Pills")
    idle_gateway.model.script(calls("cron", action="delete", id="Pills"))
    assert f"yabby cron resume {job.id}" in (await idle_gateway.ask("tidy up"))[0]
    assert await idle_gateway.run_for(DAY) == []
    await idle_gateway.ask("/jobs resume pills")
    assert await idle_gateway.run_for(DAY) == ["Pills"]


async def test_stop_ends_a_run_and_its_command_and_the_job_goes_on(idle_gateway):
    require_sandbox()
    job = idle_gateway.job(name="slow", every="1h", message="Work")
    idle_gateway.model.script(calls("exec", command="exec 3> alive; sleep 300"))
    idle_gateway.clock.advance(HOUR)
    idle_gateway.gateway.ticker.tick()
    await soon(lambda: is_held(idle_gateway.workspace / "alive"))
    [told] = await idle_gateway.ask("停")
    assert "“slow”: Stopped." in told
    assert not is_held(idle_gateway.workspace / "alive")
    assert len(idle_gateway.model.requests) == 1
    assert await idle_gateway.run_for(HOUR) == ["OK."]
    assert run_statuses(idle_gateway, job) == ["stopped", "ok"]


async def test_stop_all_halts_the_schedule_until_resume(idle_gateway):
    hourly, _ = idle_gateway.job(every="1h", message="Work"), idle_gateway.job(at="1h", say="Tea")
    await idle_gateway.ask("/stop all")
    assert await idle_gateway.run_for(3.75 * HOUR) == []
    assert idle_gateway.model.requests == []
    await idle_gateway.ask("/resume")
    await idle_gateway.advance_clock(0)
    assert idle_gateway.channel.shown()[-1][:20] == "Tea\n\n(This is late: "
    assert run_statuses(idle_gateway, hourly) == ["3 missed"]


async def test_old_runs_that_said_and_did_nothing_leave_the_database(idle_gateway, monkeypatch):
    monkeypatch.setattr("yabby.features.jobs.store.ALWAYS_KEPT", 3)
    job = idle_gateway.job(every="5d", message="Look")
    idle_gateway.model.script(says("Something."))
    idle_gateway.model.otherwise = says("NO_REPLY")
    await idle_gateway.run_for(60 * DAY + HOUR)
    replies = [
        x.event.text for x in idle_gateway.app.session(job.key).journal.entries() if x.event.kind == "model_replied"
    ]
    assert len(idle_gateway.runs(job)) < 9
    assert replies == ["Something.", *["NO_REPLY"] * len(idle_gateway.runs(job))]


@pytest.mark.parametrize("when", ["every", "at"])
@pytest.mark.parametrize("verb", ["rm", "pause"])
async def test_removing_a_job_ends_its_run_that_waits(idle_gateway, verb, when):
    job = idle_gateway.job(name="w", **{when: "1h"}, message="Work")
    idle_gateway.model.script(calls("wait", seconds=600))
    await idle_gateway.run_for(HOUR)
    await idle_gateway.ask(f"/jobs {verb} w")
    assert await idle_gateway.run_for(DAY) == []
    assert run_statuses(idle_gateway, job) == ["stopped"]
    assert len(idle_gateway.model.requests) == 1


async def test_a_run_that_removes_its_own_job_still_reports_and_that_is_told(idle_gateway):
    idle_gateway.job(name="watch", every="1h", message="Watch")
    for _ in range(2):
        idle_gateway.model.script(calls("cron", action="remove", id="watch"), says("It has arrived."))
        words, notice = await idle_gateway.run_for(2 * HOUR)
        assert words == "It has arrived."
        assert "Removed job" in notice
        await idle_gateway.ask("/jobs resume watch")


async def test_a_run_stays_open_for_its_background_command(idle_gateway):
    require_sandbox()
    job = idle_gateway.job(every="1h", message="Build")
    start = calls("process", action="start", command="until [ -e go ]; do sleep 0.01; done", wait=0)
    idle_gateway.model.script(start, says("NO_REPLY"), says("The build has failed."))
    assert await idle_gateway.run_for(HOUR + 60) == []
    assert run_statuses(idle_gateway, job) == ["running"]
    idle_gateway.put("go", "")
    await soon(lambda: idle_gateway.channel.shown() == ["The build has failed."])
    assert run_statuses(idle_gateway, job) == ["ok"]


async def test_a_command_that_never_ends_is_ended_with_its_run(idle_gateway):
    require_sandbox()
    job = idle_gateway.job(at="1m", message="Serve")
    idle_gateway.model.script(calls("process", action="start", command="exec 3> alive; sleep 300", wait=0))
    idle_gateway.model.otherwise = says("NO_REPLY")
    assert "were ended with it" in (await idle_gateway.run_for(DAY))[-1]
    await soon(lambda: not is_held(idle_gateway.workspace / "alive"))
    assert run_statuses(idle_gateway, job) == ["ok"]


async def test_runs_that_promise_the_same_reminder_make_one(idle_gateway):
    idle_gateway.job(every="1h", message="Look")
    idle_gateway.model.script(
        *(says(f"I'll remind you of the dentist {each} at 9am tomorrow.") for each in ("", "visit", "appointment"))
    )
    await idle_gateway.run_for(3 * HOUR)
    assert len(idle_gateway.app.services[JobService].own()) == 2


async def test_a_job_of_a_kind_that_is_gone_fails_and_holds_up_no_other(gateway_home):
    await gateway_home.start()
    jobs = gateway_home.app.services[JobService]
    jobs.add(jobs.draft(JobSpec(message="Review", custom_kind="gone", at="10m")))
    jobs.add(jobs.draft(JobSpec(say="Stretch", at="20m")))
    failure, reminder = await gateway_home.run_for(HOUR)
    assert "There is no job kind gone any more." in failure
    assert reminder == "Stretch"
