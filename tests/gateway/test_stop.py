"""/stop and /stop all end the work that they should, also across restarts, snapshots and a full disk."""

import asyncio
import threading

import pytest

from support.fake_models import HeldReply
from support.gateway_homes import SteppedClock
from support.homes import is_held
from support.polling import soon
from support.skips import require_sandbox
from support.stalls import COMMAND_UNTIL_GO, ENDLESS_COMMAND, raise_disk_full
from yabby.app import App
from yabby.core.errors import YabbyError
from yabby.core.protocols import Reply
from yabby.features.stop.controller import StopController
from yabby.shared.halt import HaltSwitch
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.journal import Journal
from yabby.store.snapshots.store import Snapshots
from yabby.testing import call, calls, says
from yabby.workspace import tree

KEY = "fake.default:owner"


def hold_scans(monkeypatch):
    is_scanning, may_end, scan = threading.Event(), threading.Event(), tree.scan

    def slow_scan(*arguments):
        is_scanning.set()
        assert may_end.wait(30)
        return scan(*arguments)

    monkeypatch.setattr(tree, "scan", slow_scan)
    return is_scanning, may_end


@pytest.mark.parametrize("word", ["/stop", "stop", "停下来"])
async def test_fault_24_stop_ends_the_command_the_next_call_and_the_waiting_message(gateway_home, word):
    require_sandbox()
    steps = (
        call("write", path="a", content="x"),
        call("exec", command=ENDLESS_COMMAND),
        call("write", path="b", content="x"),
    )
    gateway_home.model.script(
        calls("process", action="start", command="exec 3> behind; sleep 300", wait=0), Reply(steps)
    )
    gateway_home.configure(top='language = "en"')
    await gateway_home.start()
    gateway_home.channel.say("go")
    await soon(lambda: gateway_home.text("up"))
    gateway_home.channel.say("and another THING")
    dropped, stopped, background = sorted(await gateway_home.ask(word), key=lambda text: "NSB".index(text[3]))

    assert dropped == "⚙️ Not acted on, because of the stop: “and another THING”"
    assert gateway_home.text("b") is None
    assert len(gateway_home.model.requests) == 2
    assert "write a. Cut short: run exec 3> alive" in stopped
    assert "exec 3> behind" in background
    await soon(lambda: not is_held(gateway_home.workspace / "alive") and not is_held(gateway_home.workspace / "behind"))
    await gateway_home.restart()
    assert await gateway_home.ask("hi") == ["OK."]
    assert [each[:7] for each in gateway_home.results()[1:]] == ["Wrote 1", "Stopped", "Not run"]


async def test_stop_ends_a_stream_and_takes_its_draft_away(gateway_home):
    gateway_home.model.script(held := HeldReply(says("Once upon a time"), start="Once upon"))
    await gateway_home.start()
    gateway_home.channel.say("a story")
    await held.reached.wait()
    await soon(lambda: gateway_home.clock.advance(1) or gateway_home.channel.shown() == ["Once upon …"])
    await gateway_home.ask("stop")
    assert gateway_home.channel.shown() == ["⚙️ Stopped."]
    assert await gateway_home.ask("stop") == ["⚙️ Nothing is running."]


async def test_stop_ends_open_approvals_and_held_changes(gateway_home):
    require_sandbox()
    gateway_home.model.script(
        calls("exec", command="echo x > SOUL.md"), calls("exec", command="touch ../made", host=True)
    )
    await gateway_home.start()
    await gateway_home.ask("go")
    cards = gateway_home.app.services[OpenApprovals].all()
    await gateway_home.ask("stop")
    assert len(cards) == 2
    assert gateway_home.app.services[OpenApprovals].all() == []
    command = next(each for each in gateway_home.channel.shown() if "after all: " in each).partition("after all: ")[2]
    assert "Nothing waits" in (await gateway_home.ask(f"/approve {cards[0].id}"))[0]
    await gateway_home.ask(command)  # it may have been the owner's own edit
    assert gateway_home.text("SOUL.md") == "x\n"


async def test_stop_also_ends_what_waits_behind_the_turn(gateway_home):
    gateway_home.model.script(held := HeldReply(says("Never.")))
    await gateway_home.start()
    running = asyncio.create_task(gateway_home.say("one"))
    await held.reached.wait()
    behind = asyncio.create_task(gateway_home.say("two", model="mock/spare"))
    await asyncio.sleep(0)
    assert (await gateway_home.say("stop")).notices == ["Stopped."]
    with pytest.raises(YabbyError, match="Stopped before it began"):
        await behind
    assert (await running).status == "stopped"
    assert gateway_home.spare.requests == []


async def test_a_stop_that_was_sent_while_it_was_down_comes_before_the_turn_is_taken_up(gateway_home):
    gateway_home.model.script(held := HeldReply(says("Never.")), calls("write", path="a", content="x"))
    await gateway_home.start()
    gateway_home.channel.say("go")
    await held.reached.wait()
    await gateway_home.close()
    gateway_home.channel.say("/rule be brief")
    gateway_home.channel.say("stop")
    await gateway_home.start()
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown() == [
        "⚙️ Stopped.",
        "⚙️ New rule 1. be brief [advisory]\nTo remove it: /rules rm 1",
    ]
    assert len(gateway_home.model.requests) == 1


async def test_stop_all_halts_every_agent_across_a_restart_until_resume(gateway_home):
    gateway_home.model.script(held := HeldReply(says("Never.")))
    await gateway_home.start()
    elsewhere = asyncio.create_task(gateway_home.chat("long work"))
    await held.reached.wait()
    assert await gateway_home.ask("/stop all") == [
        "⚙️ main/api: Stopped.",
        "⚙️ Every agent is halted until you say /resume.",
    ]
    assert (await elsewhere).json()["yabby"]["status"] == "stopped"

    await gateway_home.restart()
    assert "Your messages are kept" in (await gateway_home.ask("hello THERE"))[0]
    assert "I am paused" in (await gateway_home.ask("hello", "guest"))[0]
    assert "only in the owner's direct chat" in (await gateway_home.ask("/resume", "guest"))[0]
    assert (await gateway_home.http.post("/hooks/agent", json={"message": "hook"})).status_code == 200
    refused = await gateway_home.chat("hi")
    assert refused.status_code == 503
    assert "yabby resume" in refused.text
    assert len(gateway_home.model.requests) == 1

    await gateway_home.ask("/resume")
    gateway_home.gateway.ticker.tick()
    await soon(lambda: len(gateway_home.model.requests) == 4)
    assert any("THERE" in each.messages[-1].text for each in gateway_home.model.requests)


async def test_a_stop_during_a_snapshot_names_what_was_done_and_spares_later_messages(gateway_home, monkeypatch):
    require_sandbox()
    gateway_home.model.script(calls("exec", command=COMMAND_UNTIL_GO))
    await gateway_home.start()
    gateway_home.channel.say("go")
    await soon(lambda: gateway_home.text("up") == "")
    is_scanning, may_end = hold_scans(monkeypatch)
    gateway_home.put("go", "")
    await soon(is_scanning.is_set)
    stopping = asyncio.create_task(gateway_home.app.services[StopController].stop())
    gateway_home.channel.say("/help", "guest")
    await soon(lambda: gateway_home.channel.shown("guest"))
    gateway_home.channel.say("do THIS instead")
    await soon(lambda: not gateway_home.channel.unconfirmed)
    may_end.set()
    await stopping
    await gateway_home.wait_until_idle()
    assert [each[:29] for each in gateway_home.channel.shown()] == ["⚙️ Stopped. Already done: run", "OK."]


async def test_a_stop_from_another_process_during_the_first_scan_is_obeyed(home, monkeypatch):
    is_scanning, may_end = hold_scans(monkeypatch)
    turn = asyncio.create_task(home.say("go"))
    await soon(is_scanning.is_set)
    other = App(home.environment)
    stop = asyncio.create_task(other.session().say("/stop"))
    await asyncio.sleep(0)
    may_end.set()
    assert (await turn).status == "stopped"
    assert (await stop).notices[-1] == "Stopped."
    assert home.model.requests == []
    await other.close()


async def test_stop_reaches_a_webhooks_run_that_has_not_begun(gateway_home):
    gateway_home.clock = clock = SteppedClock()
    await gateway_home.start()
    await gateway_home.http.post("/hooks/agent", json={"message": "new MAIL"})
    await soon(lambda: clock.sleepers)
    gateway_home.channel.say("stop")
    await soon(gateway_home.channel.shown)
    clock.advance(1)
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown() == ["⚙️ Not acted on, because of the stop: “new MAIL”"]
    assert gateway_home.model.requests == []


async def test_a_long_snapshot_holds_up_no_stop(gateway_home, monkeypatch):
    require_sandbox()
    gateway_home.model.script(calls("exec", command=ENDLESS_COMMAND), calls("exec", command="touch made"))
    await gateway_home.start()
    gateway_home.channel.say("go")
    await soon(lambda: gateway_home.text("up"))
    is_scanning, may_end = hold_scans(monkeypatch)
    other = asyncio.create_task(gateway_home.chat("install it"))
    await soon(is_scanning.is_set)
    gateway_home.channel.say("/stop all")
    await soon(lambda: not is_held(gateway_home.workspace / "alive"))
    await soon(lambda: gateway_home.app.services[HaltSwitch].is_on)
    may_end.set()
    await gateway_home.wait_until_idle()
    assert (await other).status_code == 503
    assert gateway_home.text("made") is None
    assert gateway_home.app.services[Snapshots].watches() == []


async def test_a_stop_that_could_not_be_written_down_is_not_forgotten(gateway_home, monkeypatch):
    gateway_home.model.script(held := HeldReply(says("Never.")), calls("write", path="a", content="x"))
    await gateway_home.start()
    gateway_home.channel.say("go")
    await held.reached.wait()
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", raise_disk_full)
        with pytest.raises(YabbyError, match="full"):
            await gateway_home.say("stop", KEY)
    gateway_home.clock.advance(5)
    gateway_home.gateway.ticker.tick()
    await soon(lambda: "⚙️ Stopped." in gateway_home.channel.shown())
    assert len(gateway_home.model.requests) == 1


async def test_with_a_full_disk_stop_all_still_halts_and_ends_every_command(gateway_home, monkeypatch):
    require_sandbox()
    gateway_home.model.script(calls("process", action="start", command=ENDLESS_COMMAND, wait=0), says("Started."))
    await gateway_home.start()
    await gateway_home.chat("start it")
    await soon(lambda: gateway_home.text("up"))
    monkeypatch.setattr(gateway_home.app.store.inbox, "add", raise_disk_full)
    gateway_home.channel.say("/stop all")
    await soon(lambda: gateway_home.app.services[HaltSwitch].is_on and not is_held(gateway_home.workspace / "alive"))


async def test_a_stop_from_a_terminal_drops_what_waits_in_the_inbox(gateway_home):
    gateway_home.clock = clock = SteppedClock()
    await gateway_home.start()
    gateway_home.channel.say("delete it all")
    await soon(lambda: clock.sleepers)
    assert list((await gateway_home.http.post("/api/stop", json={})).json()) == [f"main/{KEY}"]
    clock.advance(1)
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown() == ["⚙️ Not acted on, because of the stop: “delete it all”"]
    assert gateway_home.model.requests == []


async def test_two_who_stop_all_at_once_do_not_wait_for_each_other(gateway_home):
    gateway_home.model.script(first := HeldReply(says("Never.")), second := HeldReply(says("Never.")))
    await gateway_home.start()
    turns = [asyncio.create_task(gateway_home.say("work", key)) for key in "ab"]
    await soon(lambda: first.reached.is_set() and second.reached.is_set())
    async with asyncio.timeout(30):
        await asyncio.gather(*(gateway_home.say("/stop all", key) for key in "abc"))
    assert [(await each).status for each in turns] == ["stopped", "stopped"]
