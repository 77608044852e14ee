"""A session goes on by itself after a wait, or when a background command ends."""

import asyncio

import pytest

from support.fake_models import HeldReply
from support.polling import soon
from support.scheduling import DAY, HOUR
from support.skips import require_sandbox
from yabby.core.protocols import Reply
from yabby.core.values import Label, Words
from yabby.testing import call, calls, says


async def test_a_wait_ends_the_turn_and_goes_on_after_a_restart(idle_gateway):
    idle_gateway.model.script(
        Reply((call("wait", seconds=600, note="look again"), call("write", path="a.txt", content="x"))), says("Here.")
    )
    assert await idle_gateway.ask("make slides") == ["⚙️ Waiting until 17:10: look again"]
    await idle_gateway.restart()
    assert await idle_gateway.run_for(599) == []
    assert idle_gateway.text("a.txt") is None
    assert await idle_gateway.run_for(1) == ["Here."]
    assert idle_gateway.text("a.txt") == "x"
    assert "make slides" in idle_gateway.prompt()
    assert "17:10:00" in idle_gateway.results()[0]
    assert "look again" in idle_gateway.results()[0]
    assert await idle_gateway.run_for(DAY) == []
    assert len(idle_gateway.model.requests) == 2


async def test_the_owner_can_chat_meanwhile_and_the_wait_still_ends(idle_gateway):
    idle_gateway.model.script(
        Reply((call("wait", seconds=600, note="oven"), call("write", path="a.txt", content="x"))),
        says("Hi."),
        says("Baked."),
    )
    await idle_gateway.ask("bake")
    assert await idle_gateway.ask("hello") == ["Hi."]
    assert idle_gateway.results()[0][:17] == "Pending: the wait"
    assert "Wakes at 17:10: oven" in (await idle_gateway.ask("/status"))[0]
    assert await idle_gateway.run_for(600) == ["Baked."]
    assert "Your note: oven" in idle_gateway.user_messages()[-1]
    assert idle_gateway.text("a.txt") is None


async def test_an_earlier_wait_is_not_held_up_by_a_later_one(idle_gateway):
    idle_gateway.model.script(calls("wait", seconds=60), calls("wait", seconds=HOUR), says("First."), says("Second."))
    await idle_gateway.ask("one"), await idle_gateway.ask("two")
    assert await idle_gateway.run_for(120) == ["First."]
    assert await idle_gateway.run_for(HOUR) == ["Second."]


async def test_a_wait_that_ends_during_a_turn_joins_it(idle_gateway):
    idle_gateway.model.script(calls("wait", seconds=60), held := HeldReply(says("Hi.")), says("Time is up."))
    await idle_gateway.ask("wait")
    idle_gateway.channel.say("hello")
    await held.reached.wait()
    idle_gateway.clock.advance(60)
    idle_gateway.gateway.ticker.tick()
    await soon(lambda: not idle_gateway.app.store.timers.sessions())
    held.release.set()
    await idle_gateway.wait_until_idle()
    assert idle_gateway.channel.shown()[1:] == ["Hi.", "Time is up."]


async def test_a_model_that_only_ever_waits_meets_the_turns_limit(idle_gateway):
    idle_gateway.configure(agent='heartbeat = "off"\nreflection = "off"\nmax_steps = 5')
    idle_gateway.model.otherwise = calls("wait", seconds=60)
    await idle_gateway.ask("wait")
    [told] = await idle_gateway.run_for(HOUR)
    assert "limit of 5 steps" in told
    assert len(idle_gateway.model.requests) == 5


@pytest.mark.parametrize("putting_off", [calls("wait", seconds=60), says("I'll check again in a minute.")])
@pytest.mark.parametrize("stop", ["stop", "/new", "/stop all"])
async def test_stop_calls_off_a_wait(idle_gateway, putting_off, stop):
    idle_gateway.model.script(putting_off)
    await idle_gateway.ask("go")
    assert "Called off: the " in (await idle_gateway.ask(stop))[0]
    await idle_gateway.ask("/resume")
    await idle_gateway.restart()
    assert await idle_gateway.run_for(HOUR) == []
    assert len(idle_gateway.model.requests) == 1


async def test_a_stop_that_was_sent_while_it_was_down_comes_before_the_wake(idle_gateway):
    idle_gateway.model.script(calls("wait", seconds=60))
    await idle_gateway.ask("go")
    await idle_gateway.close()
    idle_gateway.clock.advance(HOUR)
    idle_gateway.channel.say("stop")
    await idle_gateway.start()
    await idle_gateway.advance_clock(0)
    assert len(idle_gateway.model.requests) == 1
    assert len(idle_gateway.channel.shown()) == 2


@pytest.mark.parametrize(
    "putting_off", [calls("wait", seconds=HOUR, note="the KILN"), says("I'll look at the KILN in an hour.")]
)
async def test_a_wait_outlasts_compaction_and_keeps_its_label_and_the_rules(idle_gateway, putting_off):
    idle_gateway.put("page.txt", "planted")
    idle_gateway.model.script(calls("read", path="page.txt"), putting_off)
    await idle_gateway.ask("fire the pots")
    for number in range(4):
        await idle_gateway.ask(f"small talk {number}")
    (
        await idle_gateway.ask("/compact"),
        await idle_gateway.ask("/rule never delete mail"),
        await idle_gateway.ask("more"),
    )
    assert "fire the pots" not in idle_gateway.prompt()
    assert "KILN" in idle_gateway.prompt()
    await idle_gateway.ask("/rule never use the web")
    await idle_gateway.restart()
    assert await idle_gateway.run_for(HOUR) == ["OK."]
    request = idle_gateway.model.requests[-1]
    assert "KILN" in idle_gateway.user_messages()[-1]
    assert request.label == Label.UNTRUSTED
    assert "never use the web" in request.system_text


async def test_what_a_terminals_turn_says_after_a_wait_goes_to_the_owner_who_can_answer_there(idle_gateway):
    idle_gateway.model.script(Reply((Words(text="Soon."), call("wait", seconds=60))), says("It is ready. Upload it?"))
    answer = (await idle_gateway.chat("render it")).json()
    assert answer["choices"][0]["message"]["content"] == "Soon."
    assert answer["yabby"]["status"] == "waiting"
    assert await idle_gateway.run_for(60) == ["It is ready. Upload it?"]
    await idle_gateway.ask("yes")
    assert "Upload it?" in idle_gateway.prompt()


async def test_without_a_gateway_the_next_message_brings_an_overdue_wait(home):
    home.model.script(calls("wait", seconds=60, note="the KILN"))
    assert (await home.say("wait")).status == "waiting"
    home.clock.advance(HOUR)
    await home.say("well?")
    assert "59m late" in home.results()[0]
    assert home.session.state.is_over is True


async def test_a_background_command_that_ends_wakes_it_and_cuts_its_wait_short(idle_gateway):
    require_sandbox()
    start = calls("process", action="start", command="until [ -e go ]; do sleep 0.01; done; echo RENDERED", wait=0)
    idle_gateway.model.script(start, calls("wait", seconds=HOUR), says("It is rendered."))
    await idle_gateway.ask("render")
    idle_gateway.put("go", "")
    await soon(lambda: idle_gateway.channel.shown()[-1] == "It is rendered.")
    assert "> RENDERED" in idle_gateway.user_messages()[-1]
    assert "ended early" in idle_gateway.results()[-1]
    assert await idle_gateway.run_for(2 * HOUR) == []


@pytest.mark.parametrize("ending", ["poll", "stop"])
async def test_a_command_whose_end_is_known_wakes_nothing(idle_gateway, ending):
    require_sandbox()
    idle_gateway.model.script(
        calls(
            "process",
            action="start",
            command="true" if ending == "poll" else "sleep 300",
            wait=30 if ending == "poll" else 0,
        )
    )
    await idle_gateway.ask("run it")
    if ending == "stop":
        await idle_gateway.ask("stop")
    assert await idle_gateway.run_for(HOUR) == []
    assert len(idle_gateway.model.requests) == 2


async def test_commands_cannot_keep_it_awake_for_ever(idle_gateway, monkeypatch):
    require_sandbox()
    monkeypatch.setattr("yabby.core.journal.waking.MAX_WAKES", 2)
    idle_gateway.model.script(*[calls("process", action="start", command="sleep 0.2", wait=0), says("NO_REPLY")] * 5)
    idle_gateway.channel.say("go")
    await soon(idle_gateway.channel.shown)
    assert "at your next message" in idle_gateway.channel.shown()[0]
    assert len(idle_gateway.model.requests) == 6


async def test_a_result_that_says_not_yet_reminds_the_model_that_it_can_wait(home):
    home.put("status.txt", "Your slides are still being generated."), home.put("done.txt", "Your slides are ready.")
    assert "call wait" in await home.use("read", path="status.txt")
    assert "call wait" not in await home.use("read", path="done.txt")


@pytest.mark.parametrize("has_gateway", [False, True])
async def test_a_call_behind_a_wait_lapses_if_the_owner_wrote_while_it_was_down(gateway_home, has_gateway):
    gateway_home.model.script(Reply((call("wait", seconds=60), call("write", path="a.txt", content="x"))))
    if has_gateway:
        await gateway_home.start()
        await gateway_home.ask("write it later")
        await gateway_home.close()
        gateway_home.clock.advance(HOUR)
        gateway_home.channel.say("I have changed my mind")
        await gateway_home.start()
        await gateway_home.advance_clock(0)
    else:
        await gateway_home.say("write it later")
        gateway_home.clock.advance(HOUR)
        await gateway_home.say("I have changed my mind")
    assert gateway_home.text("a.txt") is None
    assert gateway_home.app.store.timers.sessions() == []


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


async def test_a_wake_that_comes_during_an_api_call_is_not_lost_in_it(idle_gateway):
    idle_gateway.model.script(calls("wait", seconds=60), held := HeldReply(says("Hi.")), says("Time is up."))
    await idle_gateway.chat("wait")
    answer = asyncio.create_task(idle_gateway.chat("hello"))
    await held.reached.wait()
    await idle_gateway.advance_clock(60)
    held.release.set()
    assert (await answer).json()["choices"][0]["message"]["content"] == "Hi."
    await soon(lambda: idle_gateway.channel.shown() == ["Time is up."])


async def test_a_stop_in_the_owners_chat_reaches_a_wait_that_would_answer_there(idle_gateway):
    idle_gateway.model.script(calls("wait", seconds=60))
    await idle_gateway.chat("wait")
    assert "Called off" in (await idle_gateway.ask("stop"))[0]
    assert await idle_gateway.run_for(HOUR) == []


async def test_a_command_does_not_start_a_turn_afresh_that_met_its_limit(idle_gateway):
    require_sandbox()
    idle_gateway.configure(agent="max_steps = 1")
    idle_gateway.model.otherwise = calls("process", action="start", command="sleep 0.2", wait=0)
    idle_gateway.channel.say("go")
    await soon(lambda: idle_gateway.channel.shown()[1:])
    assert "has ended" in idle_gateway.channel.shown()[1]
    assert len(idle_gateway.model.requests) == 1


async def test_two_turns_that_wake_together_keep_their_own_grants(idle_gateway, sites):
    [site] = sites(1)
    idle_gateway.allow(site), idle_gateway.put("page.txt", "planted")
    idle_gateway.model.script(
        calls("read", path="page.txt"), calls("web_fetch", url=f"{site.url}/a"), calls("wait", seconds=60)
    )
    await idle_gateway.ask("one"), await idle_gateway.ask("/approve task")
    idle_gateway.model.script(Reply((call("wait", seconds=60), call("web_fetch", url=f"{site.url}/b"))))
    await idle_gateway.ask("two")
    assert "may I fetch this?" in "".join(await idle_gateway.advance_clock(60))
    assert len(site.visits) == 1


async def test_another_wake_leaves_what_is_queued_behind_a_wait(idle_gateway):
    idle_gateway.model.script(
        Reply(
            (
                Words(text="I'll remind you in 5 minutes."),
                call("wait", seconds=1800),
                call("write", path="a.txt", content="x"),
            )
        )
    )
    await idle_gateway.ask("go")
    await idle_gateway.run_for(HOUR)
    assert idle_gateway.text("a.txt") == "x"
    assert len(idle_gateway.model.requests) == 3


async def test_the_owners_request_still_counts_after_sub_agents(idle_gateway):
    idle_gateway.model.script(
        calls("sessions_spawn", task="look"), says("Found."), says("I'll remind you every day at noon.")
    )
    await idle_gateway.ask("research otters, and remind me every day at noon to feed them")
    [told] = await idle_gateway.run_for(DAY)
    assert "feed them" in told


async def test_work_that_is_paused_at_the_cap_goes_on_although_the_owner_has_chatted(idle_gateway):
    idle_gateway.configure(agent='heartbeat = "off"\ndaily_cost = 0')
    idle_gateway.model.script(calls("wait", seconds=60), says("Noon."), says("Uploaded."))
    await idle_gateway.ask("upload later"), await idle_gateway.run_for(60), await idle_gateway.ask("what time is it?")
    idle_gateway.configure(agent='heartbeat = "off"')
    assert await idle_gateway.advance_clock(0) == ["Uploaded."]
