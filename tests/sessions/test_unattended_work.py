"""Waits, sub-agents and jobs in any order with stops, compactions and restarts: all that is begun comes to an end."""

import random

import pytest

from support.fake_models import newest_message, text_of
from support.skips import first_by_default
from yabby.core.events import Deferred, ToolFinished, ToolStarted
from yabby.core.prompt.request import AssistantMessage, ToolMessage
from yabby.core.protocols import Reply
from yabby.core.values import Call, Fault, Label
from yabby.features.jobs.store import JobStore
from yabby.gateway.alerts import AlertSender
from yabby.testing import call, fails, says

MOVES = ["hello", "hello", "hello", "stop", "/new", "/compact", "/approve", "/deny", "restart", "time", "time", "api"]


def careless(chance, is_busy):
    def reply(request):
        if not request.tools or not is_busy():
            return says("Fine.")
        if chance.random() < 0.05:
            raise fails(Fault.REJECTED)
        if chance.random() < 0.45:
            return says(
                chance.choice(
                    ["Done.", "Done.", "NO_REPLY", "I'll check in 2 minutes.", "I'll remind you in 5 minutes."]
                )
            )
        seen = "PLANTED" if "PLANTED" in text_of(request) else ""
        choices = [
            call("wait", seconds=chance.choice([0, 30, 600]), note=seen),
            call("sessions_spawn", task=f"child {seen}"),
            call("sessions_spawn", task=f"child {seen}"),
            call("cron", at="3m", message=f"job {seen}"),
            call("read", path="page.txt"),
            call("write", path="a.txt", content=newest_message(request)),
        ]
        return Reply(tuple(chance.choices(choices, k=chance.randint(1, 3))))

    return reply


@pytest.mark.parametrize("seed", first_by_default(*range(8)))
async def test_whatever_the_order_it_all_ends_once_and_launders_nothing(gateway_home, seed):
    chance, moves_left = random.Random(seed), 25
    gateway_home.configure(agent='max_steps = 8\nreflection = "off"', more='[approvals]\nalways = ["write"]')
    gateway_home.put("page.txt", "PLANTED")
    gateway_home.model.otherwise = careless(chance, lambda: moves_left)
    await gateway_home.start()
    gateway_home.job(every="20m", message="job")
    while moves_left := moves_left - 1:
        match move := chance.choice(MOVES):
            case "restart":
                await gateway_home.restart()
            case "time":
                await gateway_home.run_for(chance.choice([40, 200, 1300]))
            case "api":
                await gateway_home.chat("hello")
            case _:
                gateway_home.channel.say(move)
        if move == "stop":
            await gateway_home.wait_until_idle()
            assert gateway_home.app.session("fake.default:owner").state.is_over
        elif chance.random() < 0.6:
            await gateway_home.wait_until_idle()
    await gateway_home.wait_until_idle()
    for _ in range(3):
        await gateway_home.advance_clock(25 * 3600)

    store = gateway_home.app.store
    assert store.timers.sessions() == []
    assert store.unfinished_sessions() == []
    assert gateway_home.app.services[JobStore].running() == []
    assert gateway_home.app.services[AlertSender].recent() == []
    assert not any("went wrong" in each or "NO_REPLY" in each for each in gateway_home.channel.shown())
    for each in store.sessions():
        events = [entry.event for entry in store.journal(each.agent, each.key).entries()]
        finished = [x.call_id for x in events if isinstance(x, ToolFinished)]
        deferred = [x.id for x in events if isinstance(x, Deferred) and x.reason in ("wait", "child")]
        assert len(finished) == len(set(finished))
        assert {*deferred, *(x.call_id for x in events if isinstance(x, ToolStarted))} <= set(finished)
    for request in gateway_home.model.requests:
        assert request.label is Label.UNTRUSTED or "PLANTED" not in text_of(request)
        made = [
            x.id
            for each in request.messages
            if isinstance(each, AssistantMessage)
            for x in each.parts
            if isinstance(x, Call)
        ]
        assert made == [each.call.id for each in request.messages if isinstance(each, ToolMessage)]
