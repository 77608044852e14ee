"""A session goes on by itself: after a wait, a command's end, or a promise that the model only spoke."""

import asyncio

import pytest

from gateways import Held, soon
from homes import require_sandbox
from yabby.core.protocols import Reply
from yabby.core.values import Fault, Label, Words
from yabby.testing import call, calls, fails, says

HOUR, DAY = 3600, 86_400  # the clock starts on a Monday at 17:00, the owner's time


@pytest.fixture
async def yabby(resident):
    resident.configure(agent='heartbeat = "off"\nreflection = "off"')
    await resident.start()
    return resident


async def test_a_wait_ends_the_turn_and_goes_on_after_a_restart(yabby):
    yabby.model.script(
        Reply((call("wait", seconds=600, note="look again"), call("write", path="a.txt", content="x"))), says("Here.")
    )
    assert await yabby.ask("make slides") == ["⚙️ Waiting until 17:10: look again"]
    await yabby.restart()
    assert await yabby.live(599) == []
    assert yabby.text("a.txt") is None
    assert await yabby.live(1) == ["Here."]
    assert yabby.text("a.txt") == "x"
    assert "make slides" in yabby.prompt()
    assert "17:10:00" in yabby.results()[0]
    assert "look again" in yabby.results()[0]
    assert await yabby.live(DAY) == []
    assert len(yabby.model.requests) == 2


async def test_the_owner_can_chat_meanwhile_and_the_wait_still_ends(yabby):
    yabby.model.script(
        Reply((call("wait", seconds=600, note="oven"), call("write", path="a.txt", content="x"))),
        says("Hi."),
        says("Baked."),
    )
    await yabby.ask("bake")
    assert await yabby.ask("hello") == ["Hi."]
    assert yabby.results()[0][:17] == "Pending: the wait"
    assert "Wakes at 17:10: oven" in (await yabby.ask("/status"))[0]
    assert await yabby.live(600) == ["Baked."]
    assert "Your note: oven" in yabby.heard()[-1]
    assert yabby.text("a.txt") is None


async def test_an_earlier_wait_is_not_held_up_by_a_later_one(yabby):
    yabby.model.script(calls("wait", seconds=60), calls("wait", seconds=HOUR), says("First."), says("Second."))
    await yabby.ask("one"), await yabby.ask("two")
    assert await yabby.live(120) == ["First."]
    assert await yabby.live(HOUR) == ["Second."]


async def test_a_wait_that_ends_during_a_turn_joins_it(yabby):
    yabby.model.script(calls("wait", seconds=60), held := Held(says("Hi.")), says("Time is up."))
    await yabby.ask("wait")
    yabby.channel.say("hello")
    await held.reached.wait()
    yabby.clock.advance(60)
    yabby.gateway.tick()
    await soon(lambda: not yabby.app.store.timers.sessions())
    held.release.set()
    await yabby.quiet()
    assert yabby.channel.shown()[1:] == ["Hi.", "Time is up."]


async def test_a_model_that_only_ever_waits_meets_the_turns_limit(yabby):
    yabby.configure(agent='heartbeat = "off"\nreflection = "off"\nmax_steps = 5')
    yabby.model.otherwise = calls("wait", seconds=60)
    await yabby.ask("wait")
    [told] = await yabby.live(HOUR)
    assert "limit of 5 steps" in told
    assert len(yabby.model.requests) == 5


@pytest.mark.parametrize("putting_off", [calls("wait", seconds=60), says("I'll check again in a minute.")])
@pytest.mark.parametrize("stop", ["stop", "/new", "/stop all"])
async def test_stop_calls_off_a_wait(yabby, putting_off, stop):
    yabby.model.script(putting_off)
    await yabby.ask("go")
    assert "Called off: the " in (await yabby.ask(stop))[0]
    await yabby.ask("/resume")
    await yabby.restart()
    assert await yabby.live(HOUR) == []
    assert len(yabby.model.requests) == 1


async def test_a_stop_that_was_sent_while_it_was_down_comes_before_the_wake(yabby):
    yabby.model.script(calls("wait", seconds=60))
    await yabby.ask("go")
    await yabby.close()
    yabby.clock.advance(HOUR)
    yabby.channel.say("stop")
    await yabby.start()
    await yabby.later(0)
    assert len(yabby.model.requests) == 1
    assert len(yabby.channel.shown()) == 2


@pytest.mark.parametrize(
    "putting_off", [calls("wait", seconds=HOUR, note="the KILN"), says("I'll look at the KILN in an hour.")]
)
async def test_a_wait_outlasts_compaction_and_keeps_its_label_and_the_rules(yabby, putting_off):
    yabby.put("page.txt", "planted")
    yabby.model.script(calls("read", path="page.txt"), putting_off)
    await yabby.ask("fire the pots")
    for number in range(4):
        await yabby.ask(f"small talk {number}")
    await yabby.ask("/compact"), await yabby.ask("/rule never delete mail"), await yabby.ask("more")
    assert "fire the pots" not in yabby.prompt()
    assert "KILN" in yabby.prompt()
    await yabby.ask("/rule never use the web")
    await yabby.restart()
    assert await yabby.live(HOUR) == ["OK."]
    request = yabby.model.requests[-1]
    assert "KILN" in yabby.heard()[-1]
    assert request.label == Label.UNTRUSTED
    assert "never use the web" in request.system_text


async def test_what_a_terminals_turn_says_after_a_wait_goes_to_the_owner_who_can_answer_there(yabby):
    yabby.model.script(Reply((Words(text="Soon."), call("wait", seconds=60))), says("It is ready. Upload it?"))
    answer = (await yabby.chat("render it")).json()
    assert answer["choices"][0]["message"]["content"] == "Soon."
    assert answer["yabby"]["status"] == "waiting"
    assert await yabby.live(60) == ["It is ready. Upload it?"]
    await yabby.ask("yes")
    assert "Upload it?" in yabby.prompt()


async def test_without_a_gateway_the_next_message_brings_an_overdue_wait(home):
    home.model.script(calls("wait", seconds=60, note="the KILN"))
    assert (await home.say("wait")).status == "waiting"
    home.clock.advance(HOUR)
    await home.say("well?")
    assert "59m late" in home.results()[0]
    assert home.session.standing.is_over is True


async def test_a_background_command_that_ends_wakes_it_and_cuts_its_wait_short(yabby):
    require_sandbox()
    start = calls("process", action="start", command="until [ -e go ]; do sleep 0.01; done; echo RENDERED", wait=0)
    yabby.model.script(start, calls("wait", seconds=HOUR), says("It is rendered."))
    await yabby.ask("render")
    yabby.put("go", "")
    await soon(lambda: yabby.channel.shown()[-1] == "It is rendered.")
    assert "> RENDERED" in yabby.heard()[-1]
    assert "ended early" in yabby.results()[-1]
    assert await yabby.live(2 * HOUR) == []


@pytest.mark.parametrize("ending", ["poll", "stop"])
async def test_a_command_whose_end_is_known_wakes_nothing(yabby, ending):
    require_sandbox()
    yabby.model.script(
        calls(
            "process",
            action="start",
            command="true" if ending == "poll" else "sleep 300",
            wait=30 if ending == "poll" else 0,
        )
    )
    await yabby.ask("run it")
    if ending == "stop":
        await yabby.ask("stop")
    assert await yabby.live(HOUR) == []
    assert len(yabby.model.requests) == 2


async def test_commands_cannot_keep_it_awake_for_ever(yabby, monkeypatch):
    require_sandbox()
    monkeypatch.setattr("yabby.core.waking.MOST_WAKES", 2)
    yabby.model.script(*[calls("process", action="start", command="sleep 0.2", wait=0), says("NO_REPLY")] * 5)
    yabby.channel.say("go")
    await soon(yabby.channel.shown)
    assert "at your next message" in yabby.channel.shown()[0]
    assert len(yabby.model.requests) == 6


@pytest.mark.parametrize("promise", ["還在生成，3 分鐘後再來檢查", "Not yet. I'll check back in three minutes."])
async def test_a_promise_to_look_again_is_scheduled_three_times_at_most(yabby, promise):
    yabby.model.otherwise = says(promise)
    assert await yabby.ask("is it ready?") == [promise, "⚙️ Scheduled that check for 17:03."]
    await yabby.restart()
    assert await yabby.live(179) == []
    told = await yabby.live(DAY)
    assert told.count(promise) == 3
    assert "put this off 3 times" in told[-1]
    assert promise.split(". ")[-1] in yabby.heard()[-1]
    assert (await yabby.ask("and now?"))[-1].startswith("⚙️ Scheduled")


@pytest.mark.parametrize(
    "then",
    [
        [says("Tea time!")],
        [says("NO_REPLY")],
        [Reply((Words(text="Let me see."), call("find_tools"))), fails(Fault.ACCOUNT)],
    ],
)
async def test_a_promised_reminder_arrives_whatever_the_model_then_does(yabby, then):
    yabby.model.script(says("好的，我会提醒你。"), *then)
    await yabby.ask("20分钟后提醒我喝茶 Tea")
    assert await yabby.live(1199) == []
    assert sum("Tea" in each for each in await yabby.live(1)) == 1


async def test_a_reminder_for_tomorrow_becomes_a_job_and_outlasts_a_stop(yabby):
    yabby.model.script(says("Sure, I'll remind you at 9."))
    assert "next Tue 2027-03-02 09:00" in (await yabby.ask("remind me tomorrow at 9 to call Anna"))[1]
    await yabby.ask("stop"), await yabby.ask("/new")
    [told] = await yabby.live(2 * DAY)
    assert "call Anna" in told
    assert len(yabby.model.requests) == 1


async def test_a_promise_that_the_model_has_kept_is_not_scheduled_again(yabby):
    yabby.model.script(calls("cron", at="20m", say="Tea"), *[says("I'll remind you in 20 minutes.")] * 2)
    await yabby.ask("remind me"), await yabby.ask("will you?")
    assert await yabby.live(HOUR) == ["Tea"]


async def test_a_promise_after_a_failed_call_is_scheduled(yabby):
    yabby.model.script(calls("cron", at="soonish", say="Tea"), says("I'll remind you in 20 minutes."), says("Tea!"))
    await yabby.ask("remind me")
    assert await yabby.live(HOUR) == ["Tea!"]


async def test_a_reminder_with_no_time_is_told_to_be_empty(yabby):
    yabby.model.script(says("I'll remind you."))
    assert "nothing is scheduled" in (await yabby.ask("remind me before the party"))[1]


async def test_a_translation_is_no_promise(yabby):
    yabby.model.script(says("I'll check again in 3 minutes."))
    assert len(await yabby.ask("Translate: 3 分鐘後再來檢查") + await yabby.live(HOUR)) == 1


async def test_a_promise_to_a_group_is_kept_there_and_stays_public(yabby):
    yabby.put("MEMORY.md", "locker 7731")
    yabby.model.script(says("I'll remind you in 5 minutes."), says("Time!"))
    await yabby.ask("remind us", "guest", chat="club", in_group=True, mentioned=True)
    assert await yabby.live(HOUR) == []
    assert yabby.channel.shown("club")[-1] == "Time!"
    assert "7731" not in yabby.prompt()


async def test_a_result_that_says_not_yet_reminds_the_model_that_it_can_wait(home):
    home.put("status.txt", "Your slides are still being generated."), home.put("done.txt", "Your slides are ready.")
    assert "call wait" in await home.use("read", path="status.txt")
    assert "call wait" not in await home.use("read", path="done.txt")


@pytest.mark.parametrize("has_gateway", [False, True])
async def test_a_call_behind_a_wait_lapses_if_the_owner_wrote_while_it_was_down(resident, has_gateway):
    resident.model.script(Reply((call("wait", seconds=60), call("write", path="a.txt", content="x"))))
    if has_gateway:
        await resident.start()
        await resident.ask("write it later")
        await resident.close()
        resident.clock.advance(HOUR)
        resident.channel.say("I have changed my mind")
        await resident.start()
        await resident.later(0)
    else:
        await resident.say("write it later")
        resident.clock.advance(HOUR)
        await resident.say("I have changed my mind")
    assert resident.text("a.txt") is None
    assert resident.app.store.timers.sessions() == []


async def test_a_wake_goes_on_with_its_own_turn_and_lends_that_to_no_other(home, sites):
    [site] = sites(1)
    home.allow(site), home.put("page.txt", "planted")
    home.model.script(
        calls("read", path="page.txt"), calls("web_fetch", url=f"{site.url}/a"), calls("wait", seconds=60)
    )
    await home.say("look")
    assert (await home.say("/approve task")).status == "waiting"
    home.clock.advance(DAY)
    home.model.script(calls("web_fetch", url=f"{site.url}/b"))
    assert (await home.say("something else")).status == "needs_approval"
    assert len(site.visits) == 1


@pytest.mark.parametrize("when", ["in 20 minutes", "tomorrow at 9am"])
async def test_two_reminders_for_one_time_are_both_kept(yabby, when):
    yabby.model.script(*[says(f"I'll remind you {when}.")] * 2)
    yabby.model.otherwise = says("NO_REPLY")
    await yabby.ask("remind me to draft John's invoice"), await yabby.ask("remind me to draft Mary's invoice")
    told = "".join(await yabby.live(DAY))
    assert told.count("John") == 1
    assert told.count("Mary") == 1


async def test_every_reminder_of_a_turn_is_kept_also_beside_a_call_that_waits(yabby):
    words = Words(text="I'll remind you tomorrow at 9am. I'll remind you again at 9pm tomorrow.")
    yabby.model.script(Reply((words, call("sessions_spawn", task="look"))))
    await yabby.ask("remind me")
    assert len(await yabby.live(2 * DAY)) == 2


async def test_an_unrelated_wait_does_not_stand_in_for_a_promise(yabby):
    yabby.model.script(calls("wait", seconds=60), says("I'll check the video again in 30 minutes."))
    await yabby.ask("fire the kiln")
    assert "17:30" in (await yabby.ask("and the video?"))[-1]


@pytest.mark.parametrize("how", ["webhook", "denied"])
async def test_a_promise_makes_no_lasting_job_where_the_cron_tool_could_not(yabby, how):
    yabby.configure(agent=('deny = ["cron"]' if how == "denied" else ""))
    yabby.model.script(says("I'll remind you every day at noon."))
    await (yabby.ask("hello") if how == "denied" else yabby.http.post("/hooks/agent", json={"message": "hello"}))
    await yabby.quiet()
    assert yabby.app.jobs.own() == []
    assert "nothing is scheduled" in yabby.channel.shown()[-1]


async def test_a_wake_that_comes_during_an_api_call_is_not_lost_in_it(yabby):
    yabby.model.script(calls("wait", seconds=60), held := Held(says("Hi.")), says("Time is up."))
    await yabby.chat("wait")
    answer = asyncio.create_task(yabby.chat("hello"))
    await held.reached.wait()
    await yabby.later(60)
    held.release.set()
    assert (await answer).json()["choices"][0]["message"]["content"] == "Hi."
    await soon(lambda: yabby.channel.shown() == ["Time is up."])


async def test_a_stop_in_the_owners_chat_reaches_a_wait_that_would_answer_there(yabby):
    yabby.model.script(calls("wait", seconds=60))
    await yabby.chat("wait")
    assert "Called off" in (await yabby.ask("stop"))[0]
    assert await yabby.live(HOUR) == []


async def test_a_command_does_not_start_a_turn_afresh_that_met_its_limit(yabby):
    require_sandbox()
    yabby.configure(agent="max_steps = 1")
    yabby.model.otherwise = calls("process", action="start", command="sleep 0.2", wait=0)
    yabby.channel.say("go")
    await soon(lambda: yabby.channel.shown()[1:])
    assert "has ended" in yabby.channel.shown()[1]
    assert len(yabby.model.requests) == 1


async def test_a_model_that_only_promises_again_when_woken_does_not_put_the_reminder_off(yabby):
    yabby.model.otherwise = says("I will remind you to drink water in 30 seconds.")
    await yabby.ask("Remind me in 30 seconds to drink water.")
    told = await yabby.live(HOUR)
    assert told[-1].startswith("⚙️ ⏰ Remind me")
    assert len(yabby.model.requests) == 2


async def test_two_turns_that_wake_together_keep_their_own_grants(yabby, sites):
    [site] = sites(1)
    yabby.allow(site), yabby.put("page.txt", "planted")
    yabby.model.script(
        calls("read", path="page.txt"), calls("web_fetch", url=f"{site.url}/a"), calls("wait", seconds=60)
    )
    await yabby.ask("one"), await yabby.ask("/approve task")
    yabby.model.script(Reply((call("wait", seconds=60), call("web_fetch", url=f"{site.url}/b"))))
    await yabby.ask("two")
    assert "may I fetch this?" in "".join(await yabby.later(60))
    assert len(site.visits) == 1


async def test_another_wake_leaves_what_is_queued_behind_a_wait(yabby):
    yabby.model.script(
        Reply(
            (
                Words(text="I'll remind you in 5 minutes."),
                call("wait", seconds=1800),
                call("write", path="a.txt", content="x"),
            )
        )
    )
    await yabby.ask("go")
    await yabby.live(HOUR)
    assert yabby.text("a.txt") == "x"
    assert len(yabby.model.requests) == 3


async def test_a_job_that_was_made_does_not_stand_in_for_another_promise(yabby):
    yabby.model.script(
        calls("cron", schedule="0 12 * * *", say="Lunch"),
        says("I'll remind you every day at noon. I'll check on the video in 3 minutes."),
    )
    assert (await yabby.ask("go"))[-1] == "⚙️ Scheduled that check for 17:03."
    assert len(yabby.app.jobs.own()) == 1


async def test_a_promise_that_rests_on_a_command_outlasts_the_restart_that_ends_it(yabby):
    require_sandbox()
    yabby.model.script(
        calls("process", action="start", command="sleep 300", wait=0), says("I'll let you know when it's ready.")
    )
    await yabby.ask("render")
    await yabby.restart()
    assert (await yabby.live(HOUR))[-1] == "OK."


async def test_the_owners_request_still_counts_after_sub_agents(yabby):
    yabby.model.script(calls("sessions_spawn", task="look"), says("Found."), says("I'll remind you every day at noon."))
    await yabby.ask("research otters, and remind me every day at noon to feed them")
    [told] = await yabby.live(DAY)
    assert "feed them" in told


async def test_work_that_is_paused_at_the_cap_goes_on_although_the_owner_has_chatted(yabby):
    yabby.configure(agent='heartbeat = "off"\ndaily_cost = 0')
    yabby.model.script(calls("wait", seconds=60), says("Noon."), says("Uploaded."))
    await yabby.ask("upload later"), await yabby.live(60), await yabby.ask("what time is it?")
    yabby.configure(agent='heartbeat = "off"')
    assert await yabby.later(0) == ["Uploaded."]


async def test_a_guests_promise_makes_no_job_and_is_kept(yabby):
    yabby.model.script(says("I'll remind you tomorrow at 9am."), says("Time!"))
    await yabby.ask("remind us", "guest", chat="club", in_group=True, mentioned=True)
    assert yabby.app.jobs.own() == []
    await yabby.live(DAY)
    assert yabby.channel.shown("club")[-1] == "Time!"
