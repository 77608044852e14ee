"""A reminder ends only when it fires, or when the owner removes that one. Jobs are the owner's too."""

import asyncio
import re

import pytest

from support.fake_models import HeldReply
from support.polling import soon
from yabby.channels import Rejected
from yabby.config.home import Home
from yabby.core.values import Address
from yabby.features.backup.commands import backup, restore
from yabby.features.jobs.service import JobService
from yabby.features.jobs.store import JobStore
from yabby.features.messaging.held_messages import HeldMessages
from yabby.features.waiting.listening import Follow
from yabby.runtime.observer import TurnObserver
from yabby.testing import calls, says

ASKED, PROMISED = "Remind me in 20 minutes to take my pills", "I'll remind you in 20 minutes to take your pills."


async def promise(gateway_home, what="pills"):
    gateway_home.model.script(says(PROMISED.replace("pills", what)))
    await gateway_home.ask(ASKED.replace("pills", what))


@pytest.mark.parametrize("commands", [["stop"], ["/new"], ["/stop all", "/resume"]], ids=str)
async def test_a_promised_reminder_outlasts_it_and_is_named(gateway_home, commands):
    await gateway_home.start()
    await promise(gateway_home)
    told = [text for each in commands for text in await gateway_home.ask(each)]
    assert any("These reminders stay" in each and "pills" in each for each in told)
    assert not any("Called off" in each for each in told)
    await gateway_home.restart()
    [reminder] = await gateway_home.run_for(3600)
    assert "pills" in reminder


async def test_a_stop_ends_the_other_task_and_keeps_a_reminder_made_with_wait(gateway_home):
    await gateway_home.start()
    gateway_home.model.script(calls("wait", seconds=1200, note="pills"), held := HeldReply(says("Done.")))
    await gateway_home.ask(ASKED)
    gateway_home.channel.say("sort my files")
    await held.reached.wait()
    assert any("Stopped." in each for each in await gateway_home.ask("stop"))
    [reminder] = await gateway_home.run_for(3600)
    assert "pills" in reminder


@pytest.mark.parametrize(
    ("asked", "reply", "stays"),
    [
        (ASKED, says("OK, I'll let you know in 20 minutes."), True),
        ("Set a timer for 20 minutes", calls("wait", seconds=1200), True),
        ("20分钟后通知我吃药", calls("wait", seconds=1200), True),
        ("Tell me when the build is done", calls("wait", seconds=1200), False),
    ],
    ids=range(4),
)
async def test_the_owners_request_decides_what_is_a_reminder(gateway_home, asked, reply, stays):
    await gateway_home.start()
    gateway_home.model.script(reply)
    await gateway_home.ask(asked)
    await gateway_home.ask("/new")
    sent = await gateway_home.run_for(3600)
    assert len(sent) == (1 if stays else 0)
    for reminder in sent:
        assert asked in reminder


async def test_a_reminder_made_with_wait_is_sent_if_the_model_then_says_nothing(gateway_home):
    await gateway_home.start()
    gateway_home.model.script(calls("wait", seconds=1200), says("NO_REPLY"))
    await gateway_home.ask(ASKED)
    [reminder] = await gateway_home.run_for(3600)
    assert "pills" in reminder


async def test_a_stop_while_the_reminder_is_being_worded_still_gives_it(gateway_home):
    await gateway_home.start()
    await promise(gateway_home)
    gateway_home.model.script(held := HeldReply(says("Time for your pills.")))
    gateway_home.clock.advance(1200)
    gateway_home.gateway.ticker.tick()
    await held.reached.wait()
    assert any("⏰" in each and "pills" in each for each in await gateway_home.ask("stop"))


@pytest.mark.parametrize("by", ["web app", "command", "model"])
async def test_one_reminder_is_removed_and_the_chats_other_stays(gateway_home, web_client, by):
    await promise(gateway_home, "pills")
    await promise(gateway_home, "umbrella")
    key = re.search(r"(\w+) “.*pills", (await gateway_home.ask("/jobs"))[0])[1]
    if by == "web app":
        assert "/schedule/call-off" in (await web_client.get("/schedule")).text
        await web_client.post("/schedule/call-off?agent=main&session=main", json={"id": key})
    else:
        gateway_home.model.script(*[calls("cron", action="remove", id=key)] if by == "model" else [])
        await gateway_home.ask(f"/jobs rm {key}" if by == "command" else "cancel the first one")
    await gateway_home.run_for(3600)
    assert "reminder that you promised" in gateway_home.user_messages()[-1]
    assert "umbrella" in gateway_home.user_messages()[-1]
    assert "pills" not in gateway_home.user_messages()[-1]


async def test_with_no_gateway_the_terminal_chat_still_gets_it_after_a_stop(home):
    class Notices(TurnObserver):
        texts = asyncio.Queue()

        def event(self, event):
            self.texts.put_nowait(getattr(event, "text", ""))

    home.model.script(says(PROMISED))
    await home.say(ASKED)
    await home.say("/new")
    following = asyncio.create_task(home.session.run(Follow(), notices := Notices()))
    home.clock.advance(1200)
    assert "pills" in await asyncio.wait_for(notices.texts.get(), 30)
    following.cancel()
    await asyncio.wait([following])
    assert home.app.services[JobService].own() == []


async def test_a_restore_keeps_it(home, monkeypatch, capsys):
    home.model.script(says(PROMISED))
    await home.say(ASKED)
    await home.close()
    monkeypatch.setattr("os.environ", home.environment)
    assert backup(Home.of(home.environment), str(home.folder / "b.tar.gz")) == 0
    restore(Home.of(home.environment), home.folder / "b.tar.gz")
    assert "pills" in capsys.readouterr().out
    [listed] = home.app.services[JobService].own()
    assert listed.next_run


@pytest.mark.parametrize("is_shown", [True, False])
async def test_what_the_web_app_has_shown_does_not_come_again(gateway_home, is_shown):
    gateway_home.table = ""
    gateway_home.configure()
    await gateway_home.start()
    gateway_home.model.script(says(PROMISED), says("Time for your pills."))
    await gateway_home.say(ASKED)
    gateway_home.job(at="30m", say="Water the plants")
    await gateway_home.run_for(3600)
    if is_shown:
        page = (await gateway_home.http.get("/chat")).text
        assert "Time for your pills." in page
        assert "Water the plants" in page
    assert len(gateway_home.app.services[HeldMessages].take_for_terminal()) == (0 if is_shown else 2)


@pytest.mark.parametrize("chat", ["owner", "club"])
async def test_a_reminder_whose_topic_was_deleted_arrives_with_its_text(gateway_home, chat):
    await gateway_home.start()
    job = gateway_home.job(at="5m", say="Take your pills")
    topic = Address(channel="fake.default", chat=chat, thread="7", private=chat == "owner")
    gateway_home.app.services[JobService].edit(job.model_copy(update={"chat": topic}))
    gateway_home.channel.faults = [Rejected("The topic was deleted.")]
    assert "Take your pills" in (await gateway_home.run_for(600))[-1]


@pytest.mark.parametrize("command", ["rm", "pause"])
async def test_a_removed_jobs_run_ends_at_once(gateway_home, command):
    await gateway_home.start()
    job = gateway_home.job(every="1h", message="tidy up")
    gateway_home.model.script(held := HeldReply(calls("write", path="late", content="x")))
    gateway_home.clock.advance(3600)
    gateway_home.gateway.ticker.tick()
    await held.reached.wait()
    gateway_home.channel.say(f"/jobs {command} {job.id}")
    await soon(lambda: gateway_home.runs(job)[0].status == "stopped")
    assert gateway_home.text("late") is None


async def test_jobs_go_on_after_the_clock_was_ahead(gateway_home):
    await gateway_home.start()
    gateway_home.job(cron="0 20 * * *", say="Daily")
    gateway_home.job(at="20h", say="Once")
    await gateway_home.advance_clock(3 * 3600 + 86400)
    await gateway_home.advance_clock(-3 * 3600 - 86400)
    assert await gateway_home.run_for(2 * 86400) == ["Daily", "Once", "Daily"]


@pytest.mark.parametrize(
    "change", [{"action": "remove"}, {"action": "pause"}, {"action": "edit", "say": "Skip it"}], ids=str
)
async def test_planted_text_cannot_change_the_owners_job(gateway_home, change):
    await gateway_home.start()
    job = gateway_home.job(name="insulin", cron="0 8 * * *", say="Take your insulin")
    before = gateway_home.app.services[JobStore].get(job.id)
    gateway_home.put("page", "a stranger's text")
    gateway_home.model.script(calls("read", path="page"), calls("cron", id="insulin", **change))
    assert (await gateway_home.say("read it")).status == "needs_approval"
    assert gateway_home.app.services[JobStore].get(job.id) == before
    await gateway_home.say("/approve")
    assert gateway_home.app.services[JobStore].get(job.id) != before


async def test_a_job_that_the_turn_has_just_made_is_corrected_unasked(home):
    home.put("page", "a stranger's text")
    making = calls("cron", name="tea", at="1h", say="Tea"), calls("cron", action="edit", id="tea", at="2h")
    home.model.script(calls("read", path="page"), *making)
    assert (await home.say("go")).status == "done"
    assert home.results()[-1].startswith("Changed job")
