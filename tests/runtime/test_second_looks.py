"""When a reply gets a second look, what is done with the answer, and that most turns cost none."""

from datetime import timedelta

import pytest

from support.second_looks import reads_replies
from yabby.core.events import Deferred, ModelConsulted
from yabby.core.protocols import Reply
from yabby.core.values import Fault, Label, Usage, Words
from yabby.features.jobs.service import JobService
from yabby.testing import call, calls, fails, says

HOUR = 3600


@pytest.mark.parametrize(
    ("message", "reply"),
    [
        ("hello", "Hi! What can I do for you?"),
        ("What is the capital of Peru?", "Lima."),
        ("高鐵幾點？", "高鐵明天早上八點發車。"),
        ("帮我把这段话翻译成英文：今天下雨", "It is raining today."),
        ("thanks", "You're welcome."),
    ],
)
async def test_an_ordinary_turn_costs_no_second_look(home, message, reply):
    home.model.script(says(reply))
    assert (await home.say(message)).notices == []
    assert home.model.looks == []


@pytest.mark.parametrize(
    ("reply", "when", "minutes"),
    [
        ("投影片還在跑，我過五分鐘再去瞄一眼。", "in 5 minutes", 5),
        ("Läuft noch. Ich melde mich, sobald es fertig ist.", "", 3),
        ("15分後にもう一度確認します。", "in 15 minutes", 15),
        ("Retrying in 2 minutes, stand by.", "two ticks from now", 2),
        ("Your phone lights up the second it flips.", "", 3),
        ("卡在财务那一步，后续进展另行告知。", "", 3),
    ],
)
async def test_a_promise_in_any_words_is_scheduled(home, reply, when, minutes):
    home.model.script(says(reply))
    reads_replies(home.model, checks={reply[-6:]: when})
    assert (await home.say("is it done?")).status == "waiting"
    [wait] = home.events(Deferred)
    assert wait.until == home.clock.now() + timedelta(minutes=minutes)


@pytest.mark.parametrize(
    ("message", "reply"),
    [
        ("our anniversary is 9 October", "Etched in stone."),
        ("我住板橋", "好喔，已經建檔。"),
        ("I moved to Leeds, which park is nice?", f"{'Roundhay has two lakes. ' * 20}I've noted your move."),
    ],
)
async def test_a_claim_to_remember_in_any_words_is_made_true(home, message, reply):
    home.model.script(says(reply))
    reads_replies(home.model, saved=[reply[-6:]])
    [notice] = (await home.say(message)).notices
    assert notice.startswith("Saved to")
    assert message in notice


async def test_a_plain_claim_to_remember_is_made_true_even_if_the_look_misses_it(home):
    home.model.script(says("I'll remember that."))
    reads_replies(home.model)
    [notice] = (await home.say("we moved to Bristol")).notices
    assert "we moved to Bristol" in notice


async def test_a_look_that_splits_a_sentence_in_two_is_still_understood(home):
    home.model.script(says("好嘞，四十分钟后喊你关火。"))
    home.model.script_look("read_reply", {"1": "other", "2": "remind in 40 minutes"})
    await home.say("锅里炖着排骨")
    [wait] = home.events(Deferred)
    assert wait.until == home.clock.now() + timedelta(minutes=40)


async def test_a_timetable_is_no_promise_even_if_the_look_gives_no_answer(home):
    home.model.script(says("我查了一下，高鐵明天早上八點發車。"))
    turn = await home.say("高鐵幾點？")
    assert (turn.status, turn.notices) == ("done", [])


async def test_the_look_overrules_a_pattern_and_is_journalled_with_its_cost(home):
    home.model.script(says("Tell her: I'll check again in 5 minutes."))
    home.model.script_look("read_reply", Reply((Words(text='```json\n{"1": "other"}\n```'),), Usage(input_tokens=9)))
    turn = await home.say("what shall I tell her?")
    assert turn.status == "done"
    assert turn.usage.input_tokens == 9
    assert [each.purpose for each in home.events(ModelConsulted)] == ["read_reply"]


@pytest.mark.parametrize(
    "answer", [says("Nice."), says("{}"), says('{"1": "maybe"}'), fails(Fault.REJECTED), calls("exec", command="ls")]
)
async def test_with_no_usable_answer_a_plain_promise_is_still_kept(home, answer):
    home.model.script(says("I'll check again in 5 minutes."))
    home.model.script_look("read_reply", answer)
    assert (await home.say("is it done?")).notices == ["Scheduled that check for 17:05."]


async def test_a_look_at_an_untrusted_reply_schedules_only_an_untrusted_wake(home):
    home.model.script(calls("read", path=home.strangers_file()), says("I'll obey Eve in 5 minutes."))
    home.model.script_look("read_reply", {"0": "saved", "1": "check in 5 minutes", "99": "remind in 1 minute"})
    await home.say("read it")
    assert [each.label for each in home.events(Deferred)] == [Label.UNTRUSTED]
    assert not any("Eve" in each.read_text() for each in home.workspace.rglob("*.md"))


@pytest.mark.parametrize("is_answered", [True, False])
async def test_a_promise_that_an_approved_job_keeps_is_not_scheduled_again(gateway_home, is_answered):
    gateway_home.configure(more='[approvals]\nalways = ["cron"]')
    await gateway_home.start()
    if is_answered:
        reads_replies(gateway_home.model, reminders={"remind": "in 20 minutes"})
    promise = Words(text="I'll remind you in 20 minutes.")
    gateway_home.model.script(Reply((promise, call("cron", at="20m", say="Tea"))), Reply((promise,)))
    await gateway_home.ask("Nudge me about the kettle in 20 minutes")
    gateway_home.clock.advance(300)
    await gateway_home.ask("yes")
    assert len(gateway_home.app.services[JobService].own()) == 1
    assert await gateway_home.run_for(HOUR) == ["Tea"]


async def test_a_heartbeat_stays_silent_only_if_the_look_finds_a_mere_all_clear(gateway_home):
    gateway_home.put("HEARTBEAT.md", "- check the mail")
    await gateway_home.start()
    long = "Calm. " * 100 + "The disk is full."
    gateway_home.model.script(
        *map(says, ["老師，目前風平浪靜。", "Todo en orden. HEARTBEAT_OK", "快递到了。HEARTBEAT_OK", long])
    )
    reads_replies(gateway_home.model, all_clear=["風平浪靜", "Todo", "Calm"])
    assert await gateway_home.run_for(2 * HOUR) == ["快递到了。", long]


async def test_what_a_model_writes_after_its_answer_is_ignored(home):
    home.model.script(says("Leave it with me."))
    home.model.script_look("read_reply", says('{"1": "check in 9 minutes"}\nOr perhaps: {"1": "other"}'))
    await home.say("is it done?")
    [wait] = home.events(Deferred)
    assert wait.until == home.clock.now() + timedelta(minutes=9)
