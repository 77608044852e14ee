"""The gateway recovers from crashes, model failures, bugs and a full disk, and reloads idle sessions."""

import asyncio
import gc

from support.fake_models import HeldReply
from support.polling import soon
from support.skips import require_sandbox
from support.stalls import ENDLESS_COMMAND, raise_disk_full
from yabby.core.values import Fault
from yabby.sessions.registry import Sessions
from yabby.store.journal import Journal
from yabby.testing import calls, fails, says

KEY = "fake.default:owner"


async def test_a_command_that_a_crash_cut_short_is_not_repeated(gateway_home):
    await gateway_home.start()
    for name in "ab":
        gateway_home.model.script(calls("write", path=name, content="x"), says("Written."))
        await gateway_home.ask("write")
    gateway_home.gateway.dispatcher.is_open.clear()
    gateway_home.channel.say("/undo")
    [row] = await soon(lambda: gateway_home.app.store.inbox.waiting("main", KEY))
    gateway_home.app.store.inbox.count_attempt(row.id)
    await gateway_home.restart()
    await gateway_home.wait_until_idle()
    assert "may not have been done" in gateway_home.channel.shown()[-1]
    assert gateway_home.text("b") == "x"


async def test_an_unknown_outcome_of_a_terminals_turn_reaches_the_owner(gateway_home):
    require_sandbox()
    gateway_home.model.script(calls("exec", command=f"echo paid >> ledger; {ENDLESS_COMMAND}"), says("I checked."))
    await gateway_home.start()
    running = asyncio.create_task(gateway_home.chat("pay"))
    await soon(lambda: gateway_home.text("up"))
    await gateway_home.restart()
    await asyncio.gather(running, return_exceptions=True)
    await gateway_home.wait_until_idle()
    notice, reply = gateway_home.channel.shown()
    assert "Its outcome is unknown" in notice
    assert reply == "I checked."
    assert gateway_home.text("ledger") == "paid\n"


async def test_a_failing_model_is_explained_to_the_owner_and_not_to_a_guest(gateway_home):
    gateway_home.model.otherwise = fails(Fault.REJECTED, "the account of alice@example.org is closed")
    await gateway_home.start()
    assert await gateway_home.ask("hi", "guest") == ["⚙️ Sorry, that did not work. The owner has been told why."]
    assert "alice@example.org" in gateway_home.channel.shown()[0]


async def test_a_bug_in_a_turn_ends_it_once_and_the_chat_goes_on(gateway_home):
    gateway_home.model.script(lambda request: 1 / 0)
    await gateway_home.start()
    assert await gateway_home.ask("hi") == ["⚙️ Something went wrong (ZeroDivisionError: division by zero)."]
    assert await gateway_home.ask("/nwe") == ["⚙️ There is no command /nwe. Did you mean /new? /help lists them."]
    assert await gateway_home.ask("hi") == ["OK."]


async def test_work_that_a_full_disk_held_up_goes_on_by_itself(gateway_home, monkeypatch):
    gateway_home.model.script(held := HeldReply(says("Lost.")), says("Here."))
    await gateway_home.start()
    gateway_home.channel.say("go")
    await held.reached.wait()

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", raise_disk_full)
        held.release.set()
        await gateway_home.ask("and MORE")
        await soon(gateway_home.channel.shown)
    gateway_home.clock.advance(5)
    gateway_home.gateway.ticker.tick()
    await soon(lambda: "MORE" in gateway_home.prompt())
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown()[:2] == ["⚙️ Work is held up, and will be tried again. the disk is full", "Here."]


async def test_idle_sessions_leave_memory_and_come_back_whole(gateway_home):
    await gateway_home.start()
    await gateway_home.ask("my word is WALRUS")
    gateway_home.clock.advance(3600)
    gateway_home.gateway.ticker.tick()
    await soon(lambda: gc.collect() is None or not gateway_home.app.services[Sessions].all_loaded())
    await gateway_home.ask("which?")
    assert "WALRUS" in gateway_home.prompt()


async def test_a_turn_waits_for_its_chats_backlog_while_the_network_is_down(gateway_home, monkeypatch):
    gateway_home.model.script(held := HeldReply(says("Never.")), calls("write", path="a", content="x"))
    await gateway_home.start()
    gateway_home.channel.say("go")
    await held.reached.wait()
    await gateway_home.close()
    gateway_home.channel.say("stop")
    with monkeypatch.context() as patch:
        patch.setattr(gateway_home.channel, "listen", lambda host: asyncio.sleep(0.01))
        await gateway_home.start()
        assert (await gateway_home.chat("/status")).status_code == 200
        await asyncio.sleep(0.1)
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown() == ["⚙️ Stopped."]
    assert len(gateway_home.model.requests) == 1
