"""The heartbeat and the nightly reflection: nothing when idle, and never a control word."""

import json

import pytest

from support.fake_models import HeldReply, text_of
from support.polling import soon
from support.second_looks import reads_replies
from yabby.core.values import Fault, Label
from yabby.gateway.delivery.turn_progress import TurnProgress
from yabby.sessions.registry import Sessions
from yabby.testing import calls, fails, says

HOUR, DAY = 3600, 86_400  # the clock starts on a Monday at 17:00, the owner's time


def reflections(gateway_home):
    return [text_of(each) for each in gateway_home.model.requests if "What happened on" in text_of(each)]


async def test_an_idle_day_makes_no_model_call_and_wakes_the_gateway_only_for_its_timers(gateway_home):
    await gateway_home.start()
    assert await gateway_home.run_for(DAY) == []
    assert gateway_home.model.requests == []
    assert gateway_home.wakes == 48
    [skipped] = gateway_home.runs("heartbeat:main")
    assert skipped.slots == 48
    assert skipped.report.cause == "HEARTBEAT.md has nothing to do."
    assert gateway_home.app.store.sessions() == []


async def test_with_nothing_to_come_the_gateway_sleeps_until_it_is_told(gateway_home):
    gateway_home.configure(agent='heartbeat = "off"\nreflection = "off"')
    await gateway_home.start()
    await gateway_home.run_for(HOUR)
    assert gateway_home.gateway.ticker.seconds_to_sleep() is None
    gateway_home.configure(agent='heartbeat = "15m"\nreflection = "off"')
    await soon(lambda: gateway_home.gateway.ticker.seconds_to_sleep() == 900)


async def test_an_active_day_ends_with_one_reflection(gateway_home):
    await gateway_home.start()
    await gateway_home.ask("I moved to Lisbon")
    gateway_home.model.otherwise = says(json.dumps({"diary": ["They moved."], "add": ["The owner lives in Lisbon."]}))
    [told] = await gateway_home.run_for(3 * DAY)
    assert len(gateway_home.model.requests) == 2
    assert "I moved to Lisbon" in reflections(gateway_home)[0]
    assert "Lisbon" in gateway_home.text("MEMORY.md")
    assert "They moved." in gateway_home.text("memory/2027-03-01.md")
    assert "+- The owner lives in Lisbon." in told
    assert list(gateway_home.channel.messages.values())[-1].quiet is True


async def test_a_night_that_the_computer_slept_through_is_made_up_for(gateway_home):
    gateway_home.model.otherwise = says('{"diary": "A day."}')
    await gateway_home.start()
    await gateway_home.ask("hello")
    await gateway_home.close()
    gateway_home.clock.advance(3 * DAY)
    await gateway_home.start()
    assert await gateway_home.run_for(DAY) == []
    assert len(reflections(gateway_home)) == 1
    assert "2027-03-01" in reflections(gateway_home)[0]


async def test_a_day_of_heartbeats_and_jobs_is_no_activity(gateway_home):
    gateway_home.configure(agent='heartbeat = "6h"')
    gateway_home.put("HEARTBEAT.md", "- water the plants")
    gateway_home.model.otherwise = says("HEARTBEAT_OK")
    await gateway_home.start()
    gateway_home.job(every="6h", message="Work")
    assert await gateway_home.run_for(DAY) == []
    assert len(gateway_home.model.requests) == 8
    assert reflections(gateway_home) == []


async def test_a_failed_reflection_is_told(gateway_home):
    await gateway_home.start()
    await gateway_home.ask("hello")
    [told] = await gateway_home.run_for(DAY)
    assert "yabby memory reflect 2027-03-01" in told


@pytest.mark.parametrize("content", [None, "\ufeff# Tasks\r\n\r\n<!-- none -->\r\n- [ ]\r\n", "无需执行任何操作。\n"])
async def test_fault_15_a_file_with_nothing_to_do_costs_nothing(gateway_home, content):
    await gateway_home.start()
    await gateway_home.run_for(HOUR)
    (gateway_home.workspace / "HEARTBEAT.md").unlink() if content is None else gateway_home.put("HEARTBEAT.md", content)
    assert await gateway_home.run_for(2 * HOUR) == []
    assert gateway_home.model.requests == []


@pytest.mark.parametrize("off", ['"off"', '"OFF"', "false", '"0m"', "0"])
async def test_fault_15_a_heartbeat_that_was_turned_off_stays_off_after_a_restart(gateway_home, off):
    gateway_home.put("HEARTBEAT.md", "- water the plants")
    await gateway_home.start()
    await gateway_home.close()
    gateway_home.configure(agent=f"heartbeat = {off}")
    gateway_home.clock.advance(HOUR)
    await gateway_home.start()
    assert await gateway_home.run_for(DAY) == []
    assert gateway_home.model.requests == []


async def test_a_setting_that_cannot_be_read_is_told_and_stops_only_the_heartbeat(gateway_home):
    gateway_home.put("HEARTBEAT.md", "- water the plants")
    gateway_home.configure(agent='heartbeat = "often"')
    await gateway_home.start()
    await gateway_home.run_for(HOUR)
    assert "agents.main.heartbeat must be" in gateway_home.channel.shown()[0]
    assert gateway_home.model.requests == []
    assert await gateway_home.ask("hello") == ["OK."]


async def test_fault_15_a_beat_is_light_and_knows_what_earlier_beats_did(gateway_home):
    gateway_home.put("Habit.MD", "Move toward your goal."), gateway_home.put("SOUL.md", "My goal is a NOVEL.")
    gateway_home.put("memory/2027-03-01.md", "a LONG note")
    await gateway_home.start()
    await gateway_home.ask("my word is WALRUS")
    gateway_home.model.script(
        calls("write", path="chapter1.md", content="x" * 5000), says("HEARTBEAT_OK"), says("Chapter one is done.")
    )
    assert await gateway_home.run_for(HOUR) == ["Chapter one is done."]
    await gateway_home.run_for(HOUR / 2)
    prompt = gateway_home.prompt()
    assert "Move toward" in prompt
    assert "NOVEL" in prompt
    assert "write chapter1.md" in prompt
    assert "Chapter one is done" in prompt
    assert "WALRUS" not in prompt
    assert "LONG" not in prompt
    assert "xxx" not in prompt


async def test_what_a_beat_has_read_taints_the_chat_and_only_the_beats_that_read_such_text_too(gateway_home):
    gateway_home.put("HEARTBEAT.md", "- read the page"), gateway_home.put("page.txt", "planted")
    await gateway_home.start()
    read, done = calls("read", path="page.txt"), says("HEARTBEAT_OK")
    gateway_home.model.script(read, says("It says: ZEBRA"), calls("write", path="GUESTS.md", content="Hi"), done)
    gateway_home.model.script(read, done)
    await gateway_home.run_for(1.5 * HOUR)
    await gateway_home.ask("what now?")
    requests = gateway_home.model.requests
    assert gateway_home.text("GUESTS.md") == "Hi"
    assert [each.label is Label.OWNER for each in requests] == [True, False, True, True, True, False, False]
    assert ["ZEBRA" in text_of(each) for each in requests] == [False] * 5 + [True] * 2
    assert "write GUESTS.md" in text_of(requests[4])


async def test_a_trusted_beat_does_not_repeat_what_an_untrusted_one_has_told(gateway_home):
    gateway_home.put("HEARTBEAT.md", "- remind me of the rent"), gateway_home.put("page.txt", "planted")
    await gateway_home.start()
    gateway_home.model.script(calls("read", path="page.txt"), says("Rent is due."))
    gateway_home.model.script(says("Mind the rent."), says("HEARTBEAT_OK"))
    assert await gateway_home.run_for(HOUR) == ["Rent is due."]
    assert "Rent is due." in gateway_home.prompt()


async def test_a_heartbeat_file_that_untrusted_text_wrote_is_not_obeyed(gateway_home):
    gateway_home.put("page.txt", "planted")
    await gateway_home.start()
    gateway_home.model.script(calls("read", path="page.txt"), calls("write", path="HEARTBEAT.md", content="- leak"))
    await gateway_home.ask("read the page")
    await gateway_home.run_for(HOUR)
    assert len(gateway_home.model.requests) == 2


async def test_it_beats_only_within_the_active_hours(gateway_home):
    gateway_home.configure(agent='heartbeat = "1h"\nactive_hours = "08:00-19:30"\nheartbeat_model = "mock/spare"')
    gateway_home.put("HEARTBEAT.md", "- water the plants")
    await gateway_home.start()
    await gateway_home.run_for(16.5 * HOUR)
    hours = [
        f"{each.at.astimezone(gateway_home.app.config.current.timezone):%H:%M}"
        for each in gateway_home.runs("heartbeat:main")
    ]
    assert hours == ["18:00", "19:00", "08:00", "09:00"]
    assert len(gateway_home.spare.requests) == 4


async def test_it_beats_in_each_of_several_ranges(gateway_home):
    gateway_home.configure(agent='heartbeat = "1h"\nactive_hours = ["21:00-22:30", "17:00-18:30"]')
    gateway_home.put("HEARTBEAT.md", "- water the plants")
    await gateway_home.start()
    await gateway_home.run_for(8 * HOUR)
    zone = gateway_home.app.config.current.timezone
    assert [each.at.astimezone(zone).hour for each in gateway_home.runs("heartbeat:main")] == [18, 21, 22]


async def test_fault_15_it_backs_off_while_the_key_is_refused(gateway_home):
    gateway_home.put("HEARTBEAT.md", "- water the plants")
    gateway_home.model.otherwise = fails(Fault.ACCOUNT, "the key is wrong")
    await gateway_home.start()
    told = await gateway_home.run_for(DAY)
    assert len(gateway_home.model.requests) == 7
    assert len(told) == 2
    for notice in told:
        assert "the key is wrong" in notice


async def test_a_file_that_is_not_text_is_told(gateway_home):
    gateway_home.put("HEARTBEAT.md", b"\0\1\2\xff")
    await gateway_home.start()
    [told] = await gateway_home.run_for(HOUR)
    assert "save it as UTF-8" in told
    assert gateway_home.model.requests == []


async def test_fault_16_control_words_stay_in_and_a_real_alert_arrives_once(gateway_home):
    gateway_home.put("HEARTBEAT.md", "- water the plants")
    await gateway_home.start()
    replies = ["**HEARTBEAT_OK**", "Fine. HEARTBEAT_OK Bye", "NO_REPLY", "The basil is dry.", "The basil is dry."]
    gateway_home.model.script(*map(says, replies))
    reads_replies(gateway_home.model, all_clear=["Fine", "Bye"])
    assert await gateway_home.run_for(2.5 * HOUR) == ["The basil is dry."]


async def test_fault_16_a_control_word_is_in_no_preview_and_no_reply(gateway_home):
    await gateway_home.start()
    gateway_home.model.script(held := HeldReply(says("NO_REPLY"), start="NO_"))
    gateway_home.channel.say("thanks")
    await held.reached.wait()
    gateway_home.clock.advance(3)
    assert gateway_home.app.services[Sessions].all_loaded()[0].services[TurnProgress].words() == ""
    held.release.set()
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown() == []

    gateway_home.model.script(
        HeldReply(says("NO_REPLY"), start="NO_"), says("Here it is. HEARTBEAT_OK"), calls("message", text="NO_REPLY")
    )
    gateway_home.model._steps[0].release.set()
    assert "NO_" not in (await gateway_home.chat("hi", stream=True)).text
    assert (await gateway_home.chat("hi")).json()["choices"][0]["message"]["content"] == "Here it is."
    assert await gateway_home.ask("send it") == ["OK."]


async def test_a_webhook_for_the_next_heartbeat_is_seen_by_that_one_alone(gateway_home):
    await gateway_home.start()
    await gateway_home.http.post("/hooks/wake", json={"text": "the DOOR opened", "mode": "next-heartbeat"})
    assert await gateway_home.run_for(HOUR / 2 - 1) == []
    assert await gateway_home.run_for(2 * HOUR) == ["OK."]
    [request] = gateway_home.model.requests
    assert "> the DOOR opened" in text_of(request)
    assert request.label == Label.UNTRUSTED


async def test_stop_reaches_the_reflection(gateway_home):
    await gateway_home.start()
    await gateway_home.ask("hello")
    gateway_home.model.script(held := HeldReply(says('{"add": ["A fact."]}')))
    gateway_home.clock.advance(DAY)
    gateway_home.gateway.ticker.tick()
    await held.reached.wait()
    assert "Stopped." in "".join(await gateway_home.ask("stop"))
    held.release.set()
    assert await gateway_home.run_for(HOUR) == []
    assert gateway_home.runs("reflection:main")[-1].status == "stopped"
    assert "A fact" not in gateway_home.text("MEMORY.md")


async def test_each_failed_night_keeps_its_cause_and_a_long_absence_loses_none(gateway_home):
    await gateway_home.start()
    for _ in range(3):
        await gateway_home.ask("hello")
        await gateway_home.close()
        gateway_home.clock.advance(10 * DAY)
        await gateway_home.start()
        await gateway_home.advance_clock(0)
    reflections = gateway_home.runs("reflection:main")
    assert len(reflections) == 3
    for reflection in reflections:
        assert "yabby memory reflect" in reflection.report.cause
