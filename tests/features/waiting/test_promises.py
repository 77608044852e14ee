"""A promise that the model only spoke, such as a reminder, is scheduled and kept."""

import pytest

from support.scheduling import DAY, HOUR
from support.skips import require_sandbox
from yabby.core.protocols import Reply
from yabby.core.values import Fault, Words
from yabby.features.jobs.service import JobService
from yabby.testing import call, calls, fails, says


@pytest.mark.parametrize("promise", ["還在生成，3 分鐘後再來檢查", "Not yet. I'll check back in three minutes."])
async def test_a_promise_to_look_again_is_scheduled_three_times_at_most(idle_gateway, promise):
    idle_gateway.model.otherwise = says(promise)
    assert await idle_gateway.ask("is it ready?") == [promise, "⚙️ Scheduled that check for 17:03."]
    await idle_gateway.restart()
    assert await idle_gateway.run_for(179) == []
    told = await idle_gateway.run_for(DAY)
    assert told.count(promise) == 3
    assert "put this off 3 times" in told[-1]
    assert promise.split(". ")[-1] in idle_gateway.user_messages()[-1]
    assert (await idle_gateway.ask("and now?"))[-1].startswith("⚙️ Scheduled")


@pytest.mark.parametrize(
    "then",
    [
        [says("Tea time!")],
        [says("NO_REPLY")],
        [Reply((Words(text="Let me see."), call("find_tools"))), fails(Fault.ACCOUNT)],
    ],
)
async def test_a_promised_reminder_arrives_whatever_the_model_then_does(idle_gateway, then):
    idle_gateway.model.script(says("好的，我会提醒你。"), *then)
    await idle_gateway.ask("20分钟后提醒我喝茶 Tea")
    assert await idle_gateway.run_for(1199) == []
    assert sum("Tea" in each for each in await idle_gateway.run_for(1)) == 1


async def test_a_reminder_for_tomorrow_becomes_a_job_and_outlasts_a_stop(idle_gateway):
    idle_gateway.model.script(says("Sure, I'll remind you at 9."))
    assert "next Tue 2027-03-02 09:00" in (await idle_gateway.ask("remind me tomorrow at 9 to call Anna"))[1]
    await idle_gateway.ask("stop"), await idle_gateway.ask("/new")
    [told] = await idle_gateway.run_for(2 * DAY)
    assert "call Anna" in told
    assert len(idle_gateway.model.requests) == 1


async def test_a_promise_that_the_model_has_kept_is_not_scheduled_again(idle_gateway):
    idle_gateway.model.script(calls("cron", at="20m", say="Tea"), *[says("I'll remind you in 20 minutes.")] * 2)
    await idle_gateway.ask("remind me"), await idle_gateway.ask("will you?")
    assert await idle_gateway.run_for(HOUR) == ["Tea"]


async def test_a_promise_after_a_failed_call_is_scheduled(idle_gateway):
    idle_gateway.model.script(
        calls("cron", at="soonish", say="Tea"), says("I'll remind you in 20 minutes."), says("Tea!")
    )
    await idle_gateway.ask("remind me")
    assert await idle_gateway.run_for(HOUR) == ["Tea!"]


async def test_a_reminder_with_no_time_is_told_to_be_empty(idle_gateway):
    idle_gateway.model.script(says("I'll remind you."))
    assert "nothing is scheduled" in (await idle_gateway.ask("remind me before the party"))[1]


async def test_a_translation_is_no_promise(idle_gateway):
    idle_gateway.model.script(says("I'll check again in 3 minutes."))
    assert len(await idle_gateway.ask("Translate: 3 分鐘後再來檢查") + await idle_gateway.run_for(HOUR)) == 1


async def test_a_promise_to_a_group_is_kept_there_and_stays_public(idle_gateway):
    idle_gateway.put("MEMORY.md", "locker 7731")
    idle_gateway.model.script(says("I'll remind you in 5 minutes."), says("Time!"))
    await idle_gateway.ask("remind us", "guest", chat="club", in_group=True, mentioned=True)
    assert await idle_gateway.run_for(HOUR) == []
    assert idle_gateway.channel.shown("club")[-1] == "Time!"
    assert "7731" not in idle_gateway.prompt()


@pytest.mark.parametrize("when", ["in 20 minutes", "tomorrow at 9am"])
async def test_two_reminders_for_one_time_are_both_kept(idle_gateway, when):
    idle_gateway.model.script(*[says(f"I'll remind you {when}.")] * 2)
    idle_gateway.model.otherwise = says("NO_REPLY")
    (
        await idle_gateway.ask("remind me to draft John's invoice"),
        await idle_gateway.ask("remind me to draft Mary's invoice"),
    )
    told = "".join(await idle_gateway.run_for(DAY))
    assert told.count("John") == 1
    assert told.count("Mary") == 1


async def test_every_reminder_of_a_turn_is_kept_also_beside_a_call_that_waits(idle_gateway):
    words = Words(text="I'll remind you tomorrow at 9am. I'll remind you again at 9pm tomorrow.")
    idle_gateway.model.script(Reply((words, call("sessions_spawn", task="look"))))
    await idle_gateway.ask("remind me")
    assert len(await idle_gateway.run_for(2 * DAY)) == 2


async def test_an_unrelated_wait_does_not_stand_in_for_a_promise(idle_gateway):
    idle_gateway.model.script(calls("wait", seconds=60), says("I'll check the video again in 30 minutes."))
    await idle_gateway.ask("fire the kiln")
    assert "17:30" in (await idle_gateway.ask("and the video?"))[-1]


@pytest.mark.parametrize("how", ["webhook", "denied"])
async def test_a_promise_makes_no_lasting_job_where_the_cron_tool_could_not(idle_gateway, how):
    idle_gateway.configure(agent=('deny = ["cron"]' if how == "denied" else ""))
    idle_gateway.model.script(says("I'll remind you every day at noon."))
    await (
        idle_gateway.ask("hello")
        if how == "denied"
        else idle_gateway.http.post("/hooks/agent", json={"message": "hello"})
    )
    await idle_gateway.wait_until_idle()
    assert idle_gateway.app.services[JobService].own() == []
    assert "nothing is scheduled" in idle_gateway.channel.shown()[-1]


async def test_a_model_that_only_promises_again_when_woken_does_not_put_the_reminder_off(idle_gateway):
    idle_gateway.model.otherwise = says("I will remind you to drink water in 30 seconds.")
    await idle_gateway.ask("Remind me in 30 seconds to drink water.")
    told = await idle_gateway.run_for(HOUR)
    assert told[-1].startswith("⚙️ ⏰ Remind me")
    assert len(idle_gateway.model.requests) == 2


async def test_a_job_that_was_made_does_not_stand_in_for_another_promise(idle_gateway):
    idle_gateway.model.script(
        calls("cron", schedule="0 12 * * *", say="Lunch"),
        says("I'll remind you every day at noon. I'll check on the video in 3 minutes."),
    )
    assert (await idle_gateway.ask("go"))[-1] == "⚙️ Scheduled that check for 17:03."
    assert len(idle_gateway.app.services[JobService].own()) == 1


async def test_a_promise_that_rests_on_a_command_outlasts_the_restart_that_ends_it(idle_gateway):
    require_sandbox()
    idle_gateway.model.script(
        calls("process", action="start", command="sleep 300", wait=0), says("I'll let you know when it's ready.")
    )
    await idle_gateway.ask("render")
    await idle_gateway.restart()
    assert (await idle_gateway.run_for(HOUR))[-1] == "OK."


async def test_a_guests_promise_makes_no_job_and_is_kept(idle_gateway):
    idle_gateway.model.script(says("I'll remind you tomorrow at 9am."), says("Time!"))
    await idle_gateway.ask("remind us", "guest", chat="club", in_group=True, mentioned=True)
    assert idle_gateway.app.services[JobService].own() == []
    await idle_gateway.run_for(DAY)
    assert idle_gateway.channel.shown("club")[-1] == "Time!"
