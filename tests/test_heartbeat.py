"""The heartbeat and the nightly reflection: nothing when idle, and never a control word."""

import json

import pytest

from gateways import Held, soon, text_of
from yabby.core.values import Fault, Label
from yabby.testing import calls, fails, says

HOUR, DAY = 3600, 86_400  # the clock starts on a Monday at 17:00, the owner's time


def reflections(resident):
    return [text_of(each) for each in resident.model.requests if "What happened on" in text_of(each)]


async def test_an_idle_day_makes_no_model_call_and_wakes_the_gateway_only_for_its_timers(resident):
    await resident.start()
    assert await resident.live(DAY) == []
    assert resident.model.requests == []
    assert resident.wakes == 48
    [skipped] = resident.runs("heartbeat:main")
    assert skipped.slots == 48
    assert skipped.report.cause == "HEARTBEAT.md has nothing to do."
    assert resident.app.store.sessions() == []


async def test_with_nothing_to_come_the_gateway_sleeps_until_it_is_told(resident):
    resident.configure(agent='heartbeat = "off"\nreflection = "off"')
    await resident.start()
    await resident.live(HOUR)
    assert resident.gateway.upkeep.seconds_to_sleep() is None
    resident.configure(agent='heartbeat = "15m"\nreflection = "off"')
    await soon(lambda: resident.gateway.upkeep.seconds_to_sleep() == 900)


async def test_an_active_day_ends_with_one_reflection(resident):
    await resident.start()
    await resident.ask("I moved to Lisbon")
    resident.model.otherwise = says(json.dumps({"diary": ["They moved."], "add": ["The owner lives in Lisbon."]}))
    [told] = await resident.live(3 * DAY)
    assert len(resident.model.requests) == 2
    assert "I moved to Lisbon" in reflections(resident)[0]
    assert "Lisbon" in resident.text("MEMORY.md")
    assert "They moved." in resident.text("memory/2027-03-01.md")
    assert "+- The owner lives in Lisbon." in told
    assert list(resident.channel.messages.values())[-1].quiet is True


async def test_a_night_that_the_computer_slept_through_is_made_up_for(resident):
    resident.model.otherwise = says('{"diary": "A day."}')
    await resident.start()
    await resident.ask("hello")
    await resident.close()
    resident.clock.advance(3 * DAY)
    await resident.start()
    assert await resident.live(DAY) == []
    assert len(reflections(resident)) == 1
    assert "2027-03-01" in reflections(resident)[0]


async def test_a_day_of_heartbeats_and_jobs_is_no_activity(resident):
    resident.configure(agent='heartbeat = "6h"')
    resident.put("HEARTBEAT.md", "- water the plants")
    resident.model.otherwise = says("HEARTBEAT_OK")
    await resident.start()
    resident.job(every="6h", message="Work")
    assert await resident.live(DAY) == []
    assert len(resident.model.requests) == 8
    assert reflections(resident) == []


async def test_a_failed_reflection_is_told(resident):
    await resident.start()
    await resident.ask("hello")
    [told] = await resident.live(DAY)
    assert "yabby memory reflect 2027-03-01" in told


@pytest.mark.parametrize("content", [None, "\ufeff# Tasks\r\n\r\n<!-- none -->\r\n- [ ]\r\n", "无需执行任何操作。\n"])
async def test_fault_15_a_file_with_nothing_to_do_costs_nothing(resident, content):
    await resident.start()
    await resident.live(HOUR)
    (resident.workspace / "HEARTBEAT.md").unlink() if content is None else resident.put("HEARTBEAT.md", content)
    assert await resident.live(2 * HOUR) == []
    assert resident.model.requests == []


@pytest.mark.parametrize("off", ['"off"', '"OFF"', "false", '"0m"', "0"])
async def test_fault_15_a_heartbeat_that_was_turned_off_stays_off_after_a_restart(resident, off):
    resident.put("HEARTBEAT.md", "- water the plants")
    await resident.start()
    await resident.close()
    resident.configure(agent=f"heartbeat = {off}")
    resident.clock.advance(HOUR)
    await resident.start()
    assert await resident.live(DAY) == []
    assert resident.model.requests == []


async def test_a_setting_that_cannot_be_read_is_told_and_stops_only_the_heartbeat(resident):
    resident.put("HEARTBEAT.md", "- water the plants")
    resident.configure(agent='heartbeat = "often"')
    await resident.start()
    await resident.live(HOUR)
    assert "agents.main.heartbeat must be" in resident.channel.shown()[0]
    assert resident.model.requests == []
    assert await resident.ask("hello") == ["OK."]


async def test_fault_15_a_beat_is_light_and_knows_what_earlier_beats_did(resident):
    resident.put("Habit.MD", "Move toward your goal."), resident.put("SOUL.md", "My goal is a NOVEL.")
    resident.put("memory/2027-03-01.md", "a LONG note")
    await resident.start()
    await resident.ask("my word is WALRUS")
    resident.model.script(
        calls("write", path="chapter1.md", content="x" * 5000), says("HEARTBEAT_OK"), says("Chapter one is done.")
    )
    assert await resident.live(HOUR) == ["Chapter one is done."]
    await resident.live(HOUR / 2)
    prompt = resident.prompt()
    assert "Move toward" in prompt
    assert "NOVEL" in prompt
    assert "write chapter1.md" in prompt
    assert "Chapter one is done" in prompt
    assert "WALRUS" not in prompt
    assert "LONG" not in prompt
    assert "xxx" not in prompt


async def test_what_a_beat_has_read_taints_the_beats_that_hear_of_it_and_the_chat(resident):
    resident.put("HEARTBEAT.md", "- read the page"), resident.put("page.txt", "planted")
    await resident.start()
    resident.model.script(calls("read", path="page.txt"), says("It says: planted"), says("HEARTBEAT_OK"))
    await resident.live(HOUR)
    await resident.ask("what now?")
    assert [each.label for each in resident.model.requests] == [Label.OWNER, *[Label.UNTRUSTED] * 3]


async def test_a_heartbeat_file_that_untrusted_text_wrote_is_not_obeyed(resident):
    resident.put("page.txt", "planted")
    await resident.start()
    resident.model.script(calls("read", path="page.txt"), calls("write", path="HEARTBEAT.md", content="- leak"))
    await resident.ask("read the page")
    await resident.live(HOUR)
    assert len(resident.model.requests) == 2


async def test_it_beats_only_within_the_active_hours(resident):
    resident.configure(agent='heartbeat = "1h"\nactive_hours = "08:00-19:30"\nheartbeat_model = "mock/spare"')
    resident.put("HEARTBEAT.md", "- water the plants")
    await resident.start()
    await resident.live(16.5 * HOUR)
    hours = [f"{each.at.astimezone(resident.app.config.timezone):%H:%M}" for each in resident.runs("heartbeat:main")]
    assert hours == ["18:00", "19:00", "08:00", "09:00"]
    assert len(resident.spare.requests) == 4


async def test_fault_15_it_backs_off_while_the_key_is_refused(resident):
    resident.put("HEARTBEAT.md", "- water the plants")
    resident.model.otherwise = fails(Fault.ACCOUNT, "the key is wrong")
    await resident.start()
    told = await resident.live(DAY)
    assert len(resident.model.requests) == 7
    assert len(told) == 2
    for notice in told:
        assert "the key is wrong" in notice


async def test_a_file_that_is_not_text_is_told(resident):
    resident.put("HEARTBEAT.md", b"\0\1\2\xff")
    await resident.start()
    [told] = await resident.live(HOUR)
    assert "save it as UTF-8" in told
    assert resident.model.requests == []


async def test_fault_16_control_words_stay_in_and_a_real_alert_arrives_once(resident):
    resident.put("HEARTBEAT.md", "- water the plants")
    await resident.start()
    replies = ["**HEARTBEAT_OK**", "Fine. HEARTBEAT_OK Bye", "NO_REPLY", "The basil is dry.", "The basil is dry."]
    resident.model.script(*map(says, replies))
    assert await resident.live(2.5 * HOUR) == ["The basil is dry."]


async def test_fault_16_a_control_word_is_in_no_preview_and_no_reply(resident):
    await resident.start()
    resident.model.script(held := Held(says("NO_REPLY"), start="NO_"))
    resident.channel.say("thanks")
    await held.reached.wait()
    resident.clock.advance(3)
    assert resident.app.open_sessions()[0].onlooker.words() == ""
    held.release.set()
    await resident.quiet()
    assert resident.channel.shown() == []

    resident.model.script(
        Held(says("NO_REPLY"), start="NO_"), says("Here it is. HEARTBEAT_OK"), calls("message", text="NO_REPLY")
    )
    resident.model._steps[0].release.set()
    assert "NO_" not in (await resident.chat("hi", stream=True)).text
    assert (await resident.chat("hi")).json()["choices"][0]["message"]["content"] == "Here it is."
    assert await resident.ask("send it") == ["OK."]


async def test_a_webhook_for_the_next_heartbeat_is_seen_by_that_one_alone(resident):
    await resident.start()
    await resident.http.post("/hooks/wake", json={"text": "the DOOR opened", "mode": "next-heartbeat"})
    assert await resident.live(HOUR / 2 - 1) == []
    assert await resident.live(2 * HOUR) == ["OK."]
    [request] = resident.model.requests
    assert "> the DOOR opened" in text_of(request)
    assert request.label == Label.UNTRUSTED


async def test_stop_reaches_the_reflection(resident):
    await resident.start()
    await resident.ask("hello")
    resident.model.script(held := Held(says('{"add": ["A fact."]}')))
    resident.clock.advance(DAY)
    resident.gateway.tick()
    await held.reached.wait()
    assert "Stopped." in "".join(await resident.ask("stop"))
    held.release.set()
    assert await resident.live(HOUR) == []
    assert resident.runs("reflection:main")[-1].status == "stopped"
    assert "A fact" not in resident.text("MEMORY.md")


async def test_each_failed_night_keeps_its_cause_and_a_long_absence_loses_none(resident):
    await resident.start()
    for _ in range(3):
        await resident.ask("hello")
        await resident.close()
        resident.clock.advance(10 * DAY)
        await resident.start()
        await resident.later(0)
    reflections = resident.runs("reflection:main")
    assert len(reflections) == 3
    for reflection in reflections:
        assert "yabby memory reflect" in reflection.report.cause
