"""Any message from the owner holds the work until it has been read, whatever the agent's own model would do."""

import asyncio
import json

import psutil
import pytest

from support.fake_models import HeldReply
from support.model_apis.base import use
from support.polling import soon, until
from support.skips import require_sandbox
from yabby.core.errors import YabbyError
from yabby.core.events import HoldEnded, ModelConsulted, WorkHeld
from yabby.core.protocols import Reply
from yabby.core.values import Fault
from yabby.features.interruptions import hold
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.inbox import Inbox
from yabby.testing import call, calls, fails, says

UNTIL_TOLD = "touch began; until [ -e go ]; do sleep 0.02; done; touch ended"
SESSION = "fake.default:owner"
NONSENSE = says("We talked about a few things.")


def wants(wish):
    return says(f'{{"wants": "{wish}"}}')


def shells():
    """Return the states of the shells that run `UNTIL_TOLD` below this process."""
    found = []
    for each in psutil.Process().children(recursive=True):
        try:
            if each.cmdline()[1:] == ["--norc", "-c", UNTIL_TOLD]:
                found.append(each.status())
        except psutil.Error:
            continue
    return found


def is_suspended():
    return psutil.STATUS_STOPPED in shells()


def events(home, kind):
    return [each for each in home.app.session(SESSION).journal.events if isinstance(each, kind)]


def cards(home):
    return home.app.services[OpenApprovals].all()


@pytest.fixture
async def at_work(gateway_home):
    """A gateway whose agent runs a command until the file `go` exists, and then wants to write a file."""
    require_sandbox()
    await gateway_home.start()
    both = Reply((call("exec", command=UNTIL_TOLD), call("write", path="after.txt", content="x")))
    gateway_home.model.script(both, says("Sorted."))
    gateway_home.channel.say("sort the mail")
    await soon(lambda: gateway_home.text("began") is not None)
    return gateway_home


async def interrupt(home, text, answer, **facts):
    """Send a message, and return its look once the work is seen to wait for it."""
    home.model.script_look("read_interruption", look := HeldReply(answer))
    home.channel.say(text, **facts)
    await look.reached.wait()
    await soon(is_suspended)
    return look


async def test_a_command_is_suspended_before_any_model_has_read_the_message(at_work):
    look = await interrupt(at_work, "thanks!", wants("continue"))
    at_work.put("go", "")
    assert is_suspended()
    assert at_work.text("ended") is None

    look.release.set()
    await at_work.wait_until_idle()
    assert at_work.text("ended") == ""
    assert at_work.text("after.txt") == "x"
    assert at_work.channel.shown() == ["Sorted."]
    [asked] = events(at_work, ModelConsulted)
    assert "sort the mail" in asked.asked
    assert "thanks!" in asked.asked
    assert "touch" not in asked.asked


async def test_a_stop_in_any_words_ends_the_work_and_a_careless_model_cannot_take_it_up(at_work):
    at_work.model.forget()
    at_work.model.script(calls("write", path="after.txt", content="x"))
    (await interrupt(at_work, "欸等等，先不要動！", wants("stop"))).release.set()
    await at_work.wait_until_idle()
    assert shells() == []
    assert at_work.text("after.txt") is None
    assert "欸等等" in at_work.prompt()
    [card] = cards(at_work)
    assert card.reason == "you have just asked it to stop"


async def test_a_change_ends_the_work_and_is_then_acted_on(at_work):
    at_work.model.forget()
    at_work.model.script(calls("write", path="other.txt", content="x"), says("Switched."))
    (await interrupt(at_work, "no, the other folder", wants("change"))).release.set()
    await at_work.wait_until_idle()
    assert shells() == []
    assert at_work.text("after.txt") is None
    assert at_work.text("other.txt") == "x"
    stopped, reply = at_work.channel.shown()
    assert "Cut short" in stopped
    assert reply == "Switched."


@pytest.mark.parametrize("answer", [NONSENSE, says('{"wants": "cake"}'), fails(Fault.REJECTED)], ids=range(3))
async def test_if_no_model_can_tell_the_work_waits_for_the_owners_button(at_work, answer):
    (await interrupt(at_work, "hmm", answer)).release.set()
    await soon(at_work.channel.shown)
    [message] = at_work.channel.messages.values()
    assert [each.label for each in message.buttons] == ["Continue", "Stop"]
    at_work.put("go", "")
    assert is_suspended()

    assert "⚙️ The work goes on." in await at_work.ask(message.buttons[0].command)
    assert at_work.text("after.txt") == "x"
    assert cards(at_work) == []


@pytest.mark.parametrize(("typed", "goes_on"), [("继续", True), ("yes", True), ("不要", False), ("/deny", False)])
async def test_that_question_takes_words_too(at_work, typed, goes_on):
    (await interrupt(at_work, "hmm", NONSENSE)).release.set()
    await soon(at_work.channel.shown)
    at_work.put("go", "")
    await at_work.ask(typed)
    assert (at_work.text("after.txt") == "x") is goes_on
    assert shells() == []
    assert cards(at_work) == []


async def test_a_model_that_never_answers_counts_as_one_that_cannot_tell(at_work, monkeypatch):
    monkeypatch.setattr(hold, "MAX_SECONDS", 0.05)
    await interrupt(at_work, "hmm", wants("continue"))
    await soon(lambda: cards(at_work))
    assert is_suspended()


async def test_a_second_message_keeps_the_work_on_hold_until_it_is_read_too(at_work):
    first = await interrupt(at_work, "thanks", wants("continue"))
    at_work.model.script_look("read_interruption", second := HeldReply(wants("stop")))
    at_work.channel.say("actually leave it")
    await soon(lambda: len(at_work.app.store.inbox.waiting("main", SESSION)) == 2)
    at_work.put("go", "")
    first.release.set()
    await second.reached.wait()
    assert is_suspended()
    second.release.set()
    await at_work.wait_until_idle()
    assert at_work.text("ended") is None


async def test_a_bare_stop_does_not_wait_for_the_look(at_work):
    await interrupt(at_work, "hmm", wants("continue"))
    assert any("Stopped." in each for each in await at_work.ask("stop"))
    assert shells() == []


async def test_a_message_from_the_api_holds_the_work_too_and_gets_the_question(at_work):
    at_work.model.script_look("read_interruption", NONSENSE)
    answered = (await at_work.chat("hmm", user=SESSION)).json()
    assert "Shall it go on?" in str(answered)
    await soon(is_suspended)
    at_work.put("go", "")
    await at_work.chat("/continue", user=SESSION)
    await at_work.wait_until_idle()
    assert at_work.text("after.txt") == "x"


async def test_commands_guests_and_forwards_hold_nothing(at_work):
    at_work.channel.say("/status")
    at_work.channel.say("stop everything right away", "guest")
    at_work.channel.say("stop everything right away", forwarded_from="Eve")
    await soon(lambda: at_work.channel.shown() and not at_work.app.store.inbox.backlog())
    assert at_work.model.looks == []
    assert not is_suspended()


async def test_the_time_on_hold_does_not_count_toward_a_commands_timeout(gateway_home):
    require_sandbox()
    await gateway_home.start()
    gateway_home.model.script(calls("exec", command=UNTIL_TOLD, timeout=3), says("Sorted."))
    gateway_home.channel.say("sort the mail")
    await soon(lambda: gateway_home.text("began") is not None)
    look = await interrupt(gateway_home, "thanks", wants("continue"))
    gateway_home.put("go", "")
    await asyncio.sleep(3)
    look.release.set()
    await gateway_home.wait_until_idle()
    assert gateway_home.text("ended") == ""


async def test_a_call_that_the_model_was_still_writing_does_not_start(gateway_home):
    await gateway_home.start()
    gateway_home.model.script(thinking := HeldReply(calls("write", path="a.txt", content="x")))
    gateway_home.model.script_look("read_interruption", NONSENSE)
    gateway_home.channel.say("write it")
    await thinking.reached.wait()
    gateway_home.channel.say("hmm, is that wise")
    await soon(lambda: not gateway_home.app.store.inbox.backlog() and gateway_home.model.looks)
    assert cards(gateway_home) == []  # nothing is being kept waiting yet
    thinking.release.set()
    await soon(lambda: cards(gateway_home))
    assert gateway_home.text("a.txt") is None


async def test_a_turn_that_only_talks_ends_without_a_question(gateway_home):
    await gateway_home.start()
    gateway_home.model.script(thinking := HeldReply(says("One.")), says("Two."), calls("write", path="a", content="x"))
    gateway_home.model.script_look("read_interruption", NONSENSE)
    gateway_home.channel.say("one")
    await thinking.reached.wait()
    gateway_home.channel.say("two")
    await soon(lambda: not gateway_home.app.store.inbox.backlog() and gateway_home.model.looks)
    thinking.release.set()
    await gateway_home.wait_until_idle()
    await gateway_home.ask("three")
    assert events(gateway_home, WorkHeld) == []
    assert gateway_home.text("a") == "x"


@pytest.mark.parametrize("wish", ["continue", "stop"])
async def test_sub_agents_are_held_too(gateway_home, wish):
    require_sandbox()
    await gateway_home.start()
    model = gateway_home.model
    model.on("delegate", Reply((call("sessions_spawn", task="first part"), call("sessions_spawn", task="second part"))))
    model.on("first part", calls("exec", command=UNTIL_TOLD))
    model.on("second part", writing := HeldReply(calls("write", path="second.txt", content="x")))
    gateway_home.channel.say("delegate")
    await writing.reached.wait()
    await soon(lambda: gateway_home.text("began") is not None)
    look = await interrupt(gateway_home, "one moment", wants(wish))
    writing.release.set()
    gateway_home.put("go", "")
    await soon(lambda: gateway_home.app.session(SESSION).services[hold.SessionHold]._waiting_calls)
    assert gateway_home.text("second.txt") is None

    look.release.set()
    await gateway_home.wait_until_idle()
    assert (gateway_home.text("second.txt") is not None) is (wish == "continue")
    assert (gateway_home.text("ended") is not None) is (wish == "continue")


@pytest.mark.parametrize(("message", "is_asked"), [("what is the weather like", False), ("wait, wrong folder", True)])
async def test_with_no_model_a_background_command_waits_only_for_a_likely_objection(gateway_home, message, is_asked):
    require_sandbox()
    await gateway_home.start()
    gateway_home.model.script(calls("process", action="start", command=UNTIL_TOLD, wait=0), says("Started."))
    await gateway_home.ask("start the server")
    await soon(lambda: gateway_home.text("began") is not None)
    (await interrupt(gateway_home, message, NONSENSE)).release.set()
    await gateway_home.wait_until_idle()
    assert len(cards(gateway_home)) == is_asked
    await soon(lambda: is_suspended() is is_asked)
    assert gateway_home.channel.shown()[-1] == "OK."


@pytest.mark.parametrize(("message", "goes_on"), [("and buy mangoes", True), ("those are mum's photos", False)])
async def test_after_a_restart_the_question_is_settled_on_the_safe_side(gateway_home, message, goes_on):
    await gateway_home.start()
    gateway_home.model.script(thinking := HeldReply(calls("write", path="a.txt", content="x")))
    gateway_home.model.script_look("read_interruption", NONSENSE)
    gateway_home.channel.say("write it")
    await thinking.reached.wait()
    gateway_home.channel.say(message)
    await soon(lambda: not gateway_home.app.store.inbox.backlog() and gateway_home.model.looks)
    thinking.release.set()
    await soon(lambda: cards(gateway_home))
    await gateway_home.restart()
    await soon(lambda: events(gateway_home, HoldEnded))
    await gateway_home.wait_until_idle()
    assert (gateway_home.text("a.txt") is not None) is goes_on
    assert cards(gateway_home) == []


async def about_to_write(home):
    home.model.script(thinking := HeldReply(calls("write", path="a.txt", content="x")))
    home.channel.say("write it")
    await thinking.reached.wait()
    return thinking


async def test_two_stop_messages_stop_it_as_well_as_one(gateway_home):
    await gateway_home.start()
    await about_to_write(gateway_home)
    gateway_home.model.script(calls("write", path="a.txt", content="x"))
    gateway_home.model.script_look("read_interruption", wants("stop"))
    gateway_home.channel.say("欸等等")
    await gateway_home.ask("先不要動！")
    assert gateway_home.text("a.txt") is None


async def test_a_no_is_for_the_work_under_way_and_not_for_an_old_card(gateway_home):
    gateway_home.configure(more='[approvals]\nalways = ["cron"]')
    await gateway_home.start()
    gateway_home.model.script(calls("cron", at="2h", say="x"))
    await gateway_home.ask("set it up")
    await about_to_write(gateway_home)
    gateway_home.model.script_look("read_interruption", wants("stop"))
    assert any("Stopped." in each or "已停止" in each for each in await gateway_home.ask("不要！"))


@pytest.mark.parametrize("wish", ["continue", "stop"])
async def test_a_job_that_reports_to_the_chat_is_held_too(gateway_home, wish):
    await gateway_home.start()
    gateway_home.job(name="tidy", every="1h", message="tidy up")
    gateway_home.model.on("tidy up", thinking := HeldReply(calls("write", path="a.txt", content="x")))
    gateway_home.model.script_look("read_interruption", look := HeldReply(wants(wish)))
    gateway_home.clock.advance(3600)
    gateway_home.gateway.ticker.tick()
    await thinking.reached.wait()
    gateway_home.channel.say("one moment")
    await look.reached.wait()
    thinking.release.set()
    await soon(gateway_home.channel.shown)
    assert gateway_home.text("a.txt") is None
    look.release.set()
    await gateway_home.wait_until_idle()
    assert (gateway_home.text("a.txt") is not None) is (wish == "continue")


async def test_a_message_that_cannot_be_stored_holds_the_work_all_the_same(at_work, monkeypatch):
    def refuse(*_):
        raise YabbyError("The disk is full.")

    monkeypatch.setattr(Inbox, "add", refuse)
    await interrupt(at_work, "wait, it is filling the disk", wants("stop"))
    assert is_suspended()


@pytest.mark.slow
def test_with_no_gateway_a_message_from_a_second_terminal_stops_the_first(cli_home):
    require_sandbox()
    cli_home.server.script(use("exec", command=UNTIL_TOLD), "I have stopped.")
    cli_home.server.look_steps.append('{"wants": "stop"}')
    first = cli_home.start("agent", "-m", "sort the mail", "--json")
    until(lambda: cli_home.text("began") is not None)
    assert cli_home.json("agent", "-m", "hold on a second")["reply"] == "I have stopped."
    assert json.loads(first.communicate()[0])["status"] == "stopped"
    assert list(cli_home.root.glob("message-*")) == []
