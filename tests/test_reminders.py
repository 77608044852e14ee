"""A reminder ends only when it fires, or when the owner removes that one. Jobs are the owner's too."""

import asyncio
import re

import pytest

from gateways import Held, soon
from yabby.app import post
from yabby.channels import Rejected
from yabby.cli import backups
from yabby.core.values import Address
from yabby.runtime import Watcher
from yabby.testing import calls, says

ASKED, PROMISED = "Remind me in 20 minutes to take my pills", "I'll remind you in 20 minutes to take your pills."


async def promise(resident, what="pills"):
    resident.model.script(says(PROMISED.replace("pills", what)))
    await resident.ask(ASKED.replace("pills", what))


@pytest.mark.parametrize("commands", [["stop"], ["/new"], ["/stop all", "/resume"]], ids=str)
async def test_a_promised_reminder_outlasts_it_and_is_named(resident, commands):
    await resident.start()
    await promise(resident)
    told = [text for each in commands for text in await resident.ask(each)]
    assert any("These reminders stay" in each and "pills" in each for each in told)
    assert not any("Called off" in each for each in told)
    await resident.restart()
    [reminder] = await resident.live(3600)
    assert "pills" in reminder


async def test_a_stop_ends_the_other_task_and_keeps_a_reminder_made_with_wait(resident):
    await resident.start()
    resident.model.script(calls("wait", seconds=1200, note="pills"), held := Held(says("Done.")))
    await resident.ask(ASKED)
    resident.channel.say("sort my files")
    await held.reached.wait()
    assert any("Stopped." in each for each in await resident.ask("stop"))
    [reminder] = await resident.live(3600)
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
async def test_the_owners_request_decides_what_is_a_reminder(resident, asked, reply, stays):
    await resident.start()
    resident.model.script(reply)
    await resident.ask(asked)
    await resident.ask("/new")
    sent = await resident.live(3600)
    assert len(sent) == (1 if stays else 0)
    for reminder in sent:
        assert asked in reminder


async def test_a_reminder_made_with_wait_is_sent_if_the_model_then_says_nothing(resident):
    await resident.start()
    resident.model.script(calls("wait", seconds=1200), says("NO_REPLY"))
    await resident.ask(ASKED)
    [reminder] = await resident.live(3600)
    assert "pills" in reminder


async def test_a_stop_while_the_reminder_is_being_worded_still_gives_it(resident):
    await resident.start()
    await promise(resident)
    resident.model.script(held := Held(says("Time for your pills.")))
    resident.clock.advance(1200)
    resident.gateway.tick()
    await held.reached.wait()
    assert any("⏰" in each and "pills" in each for each in await resident.ask("stop"))


@pytest.mark.parametrize("by", ["web app", "command", "model"])
async def test_one_reminder_is_removed_and_the_chats_other_stays(resident, visitor, by):
    await promise(resident, "pills")
    await promise(resident, "umbrella")
    key = re.search(r"(\w+) “.*pills", (await resident.ask("/jobs"))[0])[1]
    if by == "web app":
        assert "/schedule/call-off" in (await visitor.get("/schedule")).text
        await visitor.post("/schedule/call-off?agent=main&session=main", json={"id": key})
    else:
        resident.model.script(*[calls("cron", action="remove", id=key)] if by == "model" else [])
        await resident.ask(f"/jobs rm {key}" if by == "command" else "cancel the first one")
    await resident.live(3600)
    assert "reminder that you promised" in resident.heard()[-1]
    assert "umbrella" in resident.heard()[-1]
    assert "pills" not in resident.heard()[-1]


async def test_with_no_gateway_the_terminal_chat_still_gets_it_after_a_stop(home):
    class Notices(Watcher):
        texts = asyncio.Queue()

        def event(self, event):
            self.texts.put_nowait(getattr(event, "text", ""))

    home.model.script(says(PROMISED))
    await home.say(ASKED)
    await home.say("/new")
    following = asyncio.create_task(home.session.follow(notices := Notices()))
    home.clock.advance(1200)
    assert "pills" in await asyncio.wait_for(notices.texts.get(), 30)
    following.cancel()
    await asyncio.wait([following])
    assert home.app.jobs.own() == []


async def test_a_restore_keeps_it(home, monkeypatch, capsys):
    home.model.script(says(PROMISED))
    await home.say(ASKED)
    await home.close()
    monkeypatch.setattr("os.environ", home.environment)
    with pytest.raises(SystemExit):
        backups.make(str(home.folder / "b.tar.gz"), as_json=False)
    backups.restore(home.folder / "b.tar.gz", as_json=False)
    assert "pills" in capsys.readouterr().out
    [listed] = home.app.jobs.own()
    assert listed.next_run


@pytest.mark.parametrize("is_shown", [True, False])
async def test_what_the_web_app_has_shown_does_not_come_again(resident, is_shown):
    resident.table = ""
    resident.configure()
    await resident.start()
    resident.model.script(says(PROMISED), says("Time for your pills."))
    await resident.say(ASKED)
    resident.job(at="30m", say="Water the plants")
    await resident.live(3600)
    if is_shown:
        page = (await resident.http.get("/chat")).text
        assert "Time for your pills." in page
        assert "Water the plants" in page
    assert len(post.kept_for_the_owner(resident.app)) == (0 if is_shown else 2)


@pytest.mark.parametrize("chat", ["owner", "club"])
async def test_a_reminder_whose_topic_was_deleted_arrives_with_its_text(resident, chat):
    await resident.start()
    job = resident.job(at="5m", say="Take your pills")
    topic = Address(channel="fake.default", chat=chat, thread="7", private=chat == "owner")
    resident.app.jobs.edit(job.model_copy(update={"chat": topic}))
    resident.channel.faults = [Rejected("The topic was deleted.")]
    assert "Take your pills" in (await resident.live(600))[-1]


@pytest.mark.parametrize("command", ["rm", "pause"])
async def test_a_removed_jobs_run_ends_at_once(resident, command):
    await resident.start()
    job = resident.job(every="1h", message="tidy up")
    resident.model.script(held := Held(calls("write", path="late", content="x")))
    resident.clock.advance(3600)
    resident.gateway.tick()
    await held.reached.wait()
    resident.channel.say(f"/jobs {command} {job.id}")
    await soon(lambda: resident.runs(job)[0].status == "stopped")
    assert resident.text("late") is None


async def test_jobs_go_on_after_the_clock_was_ahead(resident):
    await resident.start()
    resident.job(cron="0 20 * * *", say="Daily")
    resident.job(at="20h", say="Once")
    await resident.later(3 * 3600 + 86400)
    await resident.later(-3 * 3600 - 86400)
    assert await resident.live(2 * 86400) == ["Daily", "Once", "Daily"]


@pytest.mark.parametrize(
    "change", [{"action": "remove"}, {"action": "pause"}, {"action": "edit", "say": "Skip it"}], ids=str
)
async def test_planted_text_cannot_change_the_owners_job(resident, change):
    await resident.start()
    job = resident.job(name="insulin", cron="0 8 * * *", say="Take your insulin")
    before = resident.app.store.jobs.get(job.id)
    resident.put("page", "a stranger's text")
    resident.model.script(calls("read", path="page"), calls("cron", id="insulin", **change))
    assert (await resident.say("read it")).status == "needs_approval"
    assert resident.app.store.jobs.get(job.id) == before
    await resident.say("/approve")
    assert resident.app.store.jobs.get(job.id) != before


async def test_a_job_that_the_turn_has_just_made_is_corrected_unasked(home):
    home.put("page", "a stranger's text")
    making = calls("cron", name="tea", at="1h", say="Tea"), calls("cron", action="edit", id="tea", at="2h")
    home.model.script(calls("read", path="page"), *making)
    assert (await home.say("go")).status == "done"
    assert home.results()[-1].startswith("Changed job")
