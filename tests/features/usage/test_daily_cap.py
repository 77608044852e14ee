"""Unattended work pauses at the daily spending cap, and goes on when the cap allows."""

from support.fake_models import HeldReply
from support.polling import soon
from support.scheduling import DAY, HOUR, restart_after, run_statuses
from support.skips import require_sandbox
from yabby.core.protocols import Reply
from yabby.core.values import Usage, Words
from yabby.features.jobs.service import JobService
from yabby.testing import call, says


def costing(dollars, *parts):
    return Reply(parts or (Words(text="OK."),), Usage(input_tokens=100, cost=dollars))


async def test_at_the_daily_cap_unattended_work_pauses_and_says_so_once(idle_gateway):
    idle_gateway.model.otherwise = costing(2)
    job, _ = idle_gateway.job(every="1h", message="Work"), idle_gateway.job(at="5h", say="Tea")
    shown = (
        await idle_gateway.run_for(5.5 * HOUR) + await restart_after(idle_gateway, 0) + await idle_gateway.run_for(HOUR)
    )
    assert [each[:40] for each in shown] == ["OK.", "OK.", "OK.", "⚙️ Unattended work has reached today's c", "Tea"]
    assert await idle_gateway.ask("hello") == ["OK."]
    assert await idle_gateway.run_for(0.5 * HOUR) == ["OK."]
    assert run_statuses(idle_gateway, job) == ["ok", "ok", "ok", "3 skipped", "ok"]


async def test_a_run_that_reaches_the_cap_goes_on_when_it_is_raised(idle_gateway):
    idle_gateway.configure(agent="daily_tokens = 150")
    idle_gateway.job(at="1m", message="Work")
    idle_gateway.model.script(
        *(costing(None, call("write", path=f"{n}.txt", content="x")) for n in range(3)), says("Done.")
    )
    [told] = await idle_gateway.run_for(HOUR)
    assert "daily_tokens" in told
    assert idle_gateway.text("1.txt") == "x"
    assert idle_gateway.text("2.txt") is None
    idle_gateway.configure()
    await soon(lambda: idle_gateway.channel.shown()[1:] == ["Done."])
    assert idle_gateway.text("2.txt") == "x"


async def test_webhooks_count_toward_the_cap_and_go_on_at_midnight(idle_gateway):
    idle_gateway.model.otherwise = costing(5)
    for _ in range(2):
        await idle_gateway.http.post("/hooks/agent", json={"message": "mail came"})
        await idle_gateway.wait_until_idle()
    assert len(idle_gateway.model.requests) == 1
    assert await idle_gateway.run_for(7 * HOUR) == ["OK."]


async def test_jobs_that_are_due_at_once_cannot_all_pass_the_cap(idle_gateway):
    idle_gateway.configure(agent="max_children = 2")
    idle_gateway.app.config.refresh()
    held = [HeldReply(costing(3)) for _ in range(6)]
    idle_gateway.model.script(*held)
    for _ in held:
        idle_gateway.job(at="1m", message="Work")
    idle_gateway.clock.advance(60)
    idle_gateway.gateway.ticker.tick()
    await soon(lambda: len(idle_gateway.app.store.unfinished_sessions()) == 6 and held[1].reached.is_set())
    for each in held:
        each.release.set()
    await idle_gateway.wait_until_idle()
    assert len(idle_gateway.model.requests) <= 3
    assert len(idle_gateway.app.services[JobService].own()) >= 3


async def test_at_the_cap_a_script_goes_on_and_only_its_task_is_skipped(idle_gateway):
    require_sandbox()
    idle_gateway.configure(agent='heartbeat = "off"\ndaily_cost = 0')
    job = idle_gateway.job(every="1h", command="echo x | tee -a runs", message="Explain")
    await idle_gateway.run_for(3 * HOUR)
    assert idle_gateway.text("runs") == "x\n" * 3
    assert run_statuses(idle_gateway, job) == ["3 skipped"]
    assert idle_gateway.model.requests == []


async def test_a_sub_agent_pauses_at_the_cap_with_its_run(idle_gateway):
    idle_gateway.job(at="1m", message="survey")
    idle_gateway.configure(agent='heartbeat = "off"\ndaily_cost = 1')
    idle_gateway.model.script(costing(1, call("sessions_spawn", task="paper")), says("Gist."), says("Surveyed."))
    [told] = await idle_gateway.run_for(HOUR)
    assert "cap" in told
    assert await idle_gateway.run_for(DAY) == ["Surveyed."]
    assert idle_gateway.results() == ["Gist."]
