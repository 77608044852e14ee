"""Approvals in a running gateway: expiry, and answers that cross between a terminal and a chat."""

import asyncio

from support.fake_models import HeldReply
from support.polling import soon
from support.session_requests import answer_approval
from yabby.core.events import Answer
from yabby.shared.open_approvals import OpenApprovals
from yabby.testing import calls, says

KEY = "fake.default:owner"


async def test_an_approval_expires_with_nobody_there(gateway_home):
    gateway_home.model.script(calls("exec", command="touch ../made", host=True))
    await gateway_home.start()
    await gateway_home.ask("go")
    gateway_home.clock.advance(24 * 3600)
    gateway_home.gateway.ticker.tick()
    await soon(lambda: "Nobody answered in time" in gateway_home.channel.shown()[-1])
    assert gateway_home.app.store.sessions_awaiting_approval() == []


async def test_an_answer_from_a_terminal_goes_on_in_the_chat_that_asked(gateway_home):
    gateway_home.model.script(calls("exec", command="touch ../made", host=True), says("Chatting."), says("Made it."))
    await gateway_home.start()
    await gateway_home.ask("go")
    assert await gateway_home.ask("how are you?") == ["Chatting."]
    [card] = gateway_home.app.services[OpenApprovals].all()
    assert (await answer_approval(gateway_home.app.session(KEY), card.id, Answer.ONCE)).reply == "Made it."
    await gateway_home.say("this is private", KEY)
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown()[-1] == "Made it."


async def test_a_turn_whose_terminal_has_gone_asks_the_owner(gateway_home):
    gateway_home.model.script(held := HeldReply(says("Never.")), calls("exec", command="touch ../made", host=True))
    await gateway_home.start()
    running = asyncio.create_task(gateway_home.chat("go"))
    await held.reached.wait()
    await gateway_home.restart()
    await asyncio.gather(running, return_exceptions=True)
    await gateway_home.wait_until_idle()
    assert [each.buttons[0].label for each in gateway_home.channel.messages.values()] == ["Allow once"]
