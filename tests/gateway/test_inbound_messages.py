"""How incoming messages become turns: bursts, joining a running turn, routing and duplicates."""

import asyncio

from support.fake_models import HeldReply
from support.gateway_homes import SteppedClock
from support.polling import soon
from yabby.testing import calls, says


async def test_fault_6_a_chat_goes_on_through_the_night_and_a_restart(gateway_home):
    await gateway_home.start()
    gateway_home.clock.advance(10 * 3600 + 55 * 60)
    await gateway_home.ask("my word is WALRUS")
    gateway_home.clock.advance(600)
    await gateway_home.restart()
    assert await gateway_home.ask("and now?") == ["OK."]
    assert [each[16:21] for each in gateway_home.user_messages()] == ["03:55", "04:05"]
    assert "WALRUS" in gateway_home.prompt()
    assert await gateway_home.ask("/new") == ["⚙️ Started a fresh conversation."]


async def test_a_burst_is_one_turn(gateway_home):
    gateway_home.clock = clock = SteppedClock()
    await gateway_home.start()
    for text in ("one", "two", "three"):
        gateway_home.channel.say(text)
        await soon(lambda: not gateway_home.channel.unconfirmed and clock.sleepers)
        clock.advance(0.4)
        await asyncio.sleep(0.05)
    await soon(lambda: clock.advance(0.1) or gateway_home.channel.shown())
    assert len(gateway_home.model.requests) == 1
    assert gateway_home.user_messages()[0].count("\n") == 5


async def test_fault_25_a_paste_that_comes_in_two_a_second_apart_is_one_turn(gateway_home):
    gateway_home.clock = clock = SteppedClock()
    telegram = gateway_home.use_telegram()
    await gateway_home.start()
    telegram.say("a" * 4096)
    await soon(lambda: clock.sleepers)
    clock.advance(1)
    telegram.say("THE REST")
    await soon(lambda: not telegram.updates)
    await soon(lambda: clock.advance(0.1) or telegram.shown())
    [request] = gateway_home.model.requests
    assert "a" * 4096 in request.messages[0].text
    assert "THE REST" in request.messages[0].text


async def test_a_message_joins_the_running_turn_at_its_next_step(gateway_home):
    gateway_home.model.script(held := HeldReply(calls("write", path="a", content="x")), says("Both done."))
    await gateway_home.start()
    gateway_home.channel.say("write a")
    await held.reached.wait()
    gateway_home.channel.say("and buy MANGOES")
    gateway_home.channel.say("/status")
    await soon(gateway_home.channel.shown)
    held.release.set()
    await gateway_home.wait_until_idle()
    state, reply = gateway_home.channel.shown()
    assert "State: working" in state
    assert reply == "Both done."
    assert len(gateway_home.model.requests) == 2
    assert gateway_home.user_messages()[-1].endswith("MANGOES")


async def test_callers_who_share_a_turn_each_get_their_own_reply(gateway_home):
    gateway_home.model.script(held := HeldReply(says("First.")), says("Second."))
    await gateway_home.start()
    first = asyncio.create_task(gateway_home.say("one"))
    await held.reached.wait()
    second = asyncio.create_task(gateway_home.say("two"))
    await asyncio.sleep(0)
    held.release.set()
    assert (await first).reply == "First."
    assert (await second).reply == "Second."


async def test_a_joined_turn_goes_on_if_the_first_caller_gives_up(gateway_home):
    gateway_home.model.script(held := HeldReply(says("Never.")), says("Both."))
    await gateway_home.start()
    first = asyncio.create_task(gateway_home.say("one"))
    await held.reached.wait()
    second = asyncio.create_task(gateway_home.say("two"))
    await asyncio.sleep(0)
    first.cancel()
    assert (await second).reply == "Both."


async def test_accounts_and_single_chats_are_bound_to_agents(gateway_home):
    work = '[agents.work]\nmodel = "mock/spare"\ndeny = ["exec"]'
    gateway_home.table = '[channels.fake.default]\nowners = ["owner", "Boss"]\n'
    gateway_home.configure(channel='chats = {Boss = "work", "owner:7" = "Work"}', more=work)
    gateway_home.put("../workspace-work/SOUL.md", "I am OFFICE.")
    await gateway_home.start()
    await gateway_home.ask("hi")
    await gateway_home.ask("hi", "Boss")
    await gateway_home.ask("hi", thread="7")
    first, second, third = (*gateway_home.model.requests, *gateway_home.spare.requests)
    assert "OFFICE" not in first.system_text
    assert "OFFICE" in second.system_text
    assert "OFFICE" in third.system_text
    assert "exec" not in [each.name for each in gateway_home.spare.requests[0].tools]


async def test_messages_for_a_missing_agent_wait_until_it_is_there(gateway_home):
    gateway_home.configure(channel='agent = "work"')
    await gateway_home.start()
    await gateway_home.ask("are you THERE?")
    await soon(lambda: any("waiting" in each and "no agent 'work'" in each for each in gateway_home.channel.shown()))
    gateway_home.configure(channel='agent = "work"', more='[agents.work]\nmodel = "mock/test"')
    gateway_home.clock.advance(5)
    gateway_home.gateway.ticker.tick()
    await soon(lambda: "OK." in gateway_home.channel.shown())
    assert "THERE" in gateway_home.prompt()


async def test_fault_22_each_message_is_handled_once(gateway_home):
    first = gateway_home.channel.say("sent while it was DOWN")
    await gateway_home.start()
    await gateway_home.wait_until_idle()
    new = gateway_home.channel.say("/new")
    await gateway_home.ask("my word is WALRUS")
    gateway_home.clock.advance(8 * 3600)
    await gateway_home.restart()
    gateway_home.channel.deliver([first, new, first])
    await gateway_home.ask("which word?")
    assert gateway_home.channel.shown() == ["OK.", "⚙️ Started a fresh conversation.", "OK.", "OK."]
    assert "WALRUS" in gateway_home.prompt()
    assert "DOWN" not in gateway_home.prompt()
