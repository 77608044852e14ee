"""A job's result reaches the right chat, and the chat can follow it up."""

import pytest

from support.scheduling import DAY, HOUR
from yabby.channels import RetryLater
from yabby.features.jobs.service import JobService
from yabby.features.memory.forget import Forget
from yabby.shared.open_approvals import OpenApprovals
from yabby.testing import calls, says


@pytest.mark.parametrize(
    "asking", [[says("Flight at 9. Book it?")], [calls("message", text="Flight at 9. Book it?"), says("NO_REPLY")]]
)
async def test_fault_21_the_chat_knows_what_a_job_asked(idle_gateway, asking):
    idle_gateway.job(name="flights", at="1h", message="Look for flights")
    idle_gateway.model.script(*asking)
    assert await idle_gateway.run_for(HOUR) == ["Flight at 9. Book it?"]
    await idle_gateway.restart()
    await idle_gateway.ask("yes")
    assert (
        idle_gateway.user_messages()[-1].index("flights")
        < idle_gateway.user_messages()[-1].index("> Flight at 9. Book it?")
        < idle_gateway.user_messages()[-1].index("yes")
    )


async def test_reports_that_pile_up_do_not_fill_the_chats_window(idle_gateway):
    idle_gateway.job(every="1m", say="tick")
    await idle_gateway.run_for(30 * 60)
    await idle_gateway.ask("hello")
    assert idle_gateway.prompt().count("> tick") == 8


async def test_a_result_waits_for_a_channel_that_is_down(idle_gateway):
    idle_gateway.channel.faults = [RetryLater("down")] * 5
    idle_gateway.job(at="1m", message="Work")
    assert await idle_gateway.run_for(60) == ["OK."]


async def test_fault_27_a_reminder_lands_in_its_topic_and_shows_a_group_nothing_else(idle_gateway):
    idle_gateway.job(name="private", every="1d", say="locker 7731")
    here = {"chat": "club", "thread": "42", "in_group": True, "mentioned": True}
    idle_gateway.model.script(
        calls("cron", at="2h", say="Meeting!"),
        calls("cron", action="list"),
        calls("cron", at="1h", message="Read MEMORY.md"),
    )
    await idle_gateway.ask("remind us in two hours", **here)
    assert "7731" not in idle_gateway.prompt()
    assert "only send a fixed text" in idle_gateway.results()[-1]
    idle_gateway.model.script(calls("cron", every="1m", say="spam"), calls("cron", action="remove", id="private"))
    await idle_gateway.ask("spam them", "guest", **here)
    await idle_gateway.run_for(3 * HOUR)
    sent = [(x.to.thread, x.text.text) for x in idle_gateway.channel.messages.values() if x.to.chat == "club"]
    assert sent[-1] == ("42", "Meeting!")
    assert {thread for thread, _ in sent} == {"42"}
    assert len(idle_gateway.app.services[JobService].own()) == 1


async def test_forget_reaches_jobs_and_what_they_said(idle_gateway):
    idle_gateway.job(every="1h", say="The locker code is 7731")
    await idle_gateway.run_for(HOUR)
    _, forgotten = await idle_gateway.session.run(Forget("code is 7731"))
    assert forgotten.jobs == 1
    assert "7731" not in idle_gateway.everything_stored()
    assert await idle_gateway.run_for(DAY) == []


async def test_a_link_that_a_job_has_found_and_reported_can_be_followed_in_the_chat_and_one_that_it_made_up_cannot(
    gateway_home, sites
):
    [site] = sites(1)
    site.pages["/"] = '<a href="/story">A story</a>'
    gateway_home.allow(site)
    await gateway_home.start()
    gateway_home.job(name="news", every="1h", message=f"Read {site.url}")
    gateway_home.model.script(calls("web_fetch", url=site.url), says(f"See {site.url}/story and {site.url}/?diary"))
    await gateway_home.advance_clock(3600)
    await gateway_home.restart()
    gateway_home.model.script(calls("web_fetch", url=f"{site.url}/story"), calls("web_fetch", url=f"{site.url}/?diary"))
    await gateway_home.ask("Tell me more")
    assert [each.path for each in site.visits] == ["/", "/story"]
    assert len(gateway_home.app.services[OpenApprovals].all()) == 1
