"""Limits, fallbacks and stop, with a model that does not know when to give up."""

import asyncio
import itertools
from typing import ClassVar

import pytest

from support.homes import is_held
from support.polling import eventually
from support.skips import require_sandbox
from yabby.core.errors import UsageError
from yabby.core.events import ModelReplied, ToolStarted
from yabby.core.protocols import Reply
from yabby.core.tool import Tool
from yabby.core.values import Action, Call, Effect, Fault, Usage, Words
from yabby.runtime.observer import TurnObserver
from yabby.testing import call, calls, fails, says


def forever(*replies):
    turns = itertools.cycle(replies)
    return lambda request: next(turns)


def always_new(usage=None):
    numbers = itertools.count()
    return lambda request: Reply((call("read", path=f"{next(numbers)}.txt"),), usage or Usage())


RESPELLED = [
    Reply((Call(name="read", arguments=each),)) for each in ('{"path":".","limit":1}', '{"limit": 1, "path": "."}')
]


@pytest.mark.parametrize(
    ("replies", "requests"),
    [
        ([calls("read", path="SOUL.md")], 5),
        ([calls("no_such_tool")], 5),
        (RESPELLED, 5),
        ([calls("read", path="SOUL.md"), calls("write", path="a", content="x")], 9),
        ([calls("read", path=name) for name in "abcde"], 21),
    ],
)
async def test_fault_13_a_model_that_repeats_itself_is_ended(home, replies, requests):
    home.model.otherwise = forever(*replies)
    turn = await home.say("go")
    assert turn.status == "failed"
    assert len(home.model.requests) == requests
    assert "kept repeating" in turn.notices[-1]

    home.model.script(replies[0], says("Fine."))
    assert (await home.say("once more")).reply == "Fine."


async def test_fault_13_polling_goes_on_while_the_output_changes(home):
    def poll(request):
        home.put("progress", f"{len(home.model.requests) // 3}%")
        return calls("read", path="progress")

    home.model.script(*[poll] * 30, says("Finished."))
    assert (await home.say("wait for it")).reply == "Finished."


async def test_the_same_test_run_after_each_new_edit_is_no_loop(home):
    steps = [step for n in range(10) for step in (calls("write", path="a", content=f"{n}"), calls("read", path="b"))]
    home.model.script(*steps, says("Finished."))
    assert (await home.say("fix it")).reply == "Finished."


@pytest.mark.parametrize(
    ("setting", "usage", "requests", "named"),
    [
        ("", None, 100, "100 steps (max_steps)"),
        ("max_steps = 3", None, 3, "3 steps"),
        ("", Usage(cost=2), 3, "$5.00 (max_cost)"),
        ("max_cost = 0.25", Usage(cost=0.125), 2, "$0.25"),
        ("", Usage(input_tokens=900_000, cached_tokens=400_000), 4, "2,000,000 uncached tokens (max_tokens)"),
    ],
)
async def test_each_turn_has_limits(home, setting, usage, requests, named):
    home.configure(agent=setting)
    home.model.otherwise = always_new(usage)
    for turns in (1, 2):
        turn = await home.say("continue")
        assert turn.status == "failed"
        assert len(home.model.requests) == turns * requests
        assert named in turn.notices[-1]


async def test_one_reply_cannot_hold_endless_calls(home):
    home.model.script(Reply(tuple(call("find_tools", query=f"{n}") for n in range(210))))
    await home.say("go")
    assert len(home.events(ToolStarted)) == 200
    assert len(home.results()) == 210


async def test_fault_12_when_all_fail_each_true_cause_is_named_and_none_is_stored_as_a_reply(home):
    home.configure(agent='fallbacks = ["mock/spare"]')
    home.model.script(fails(Fault.ACCOUNT, "the budget is spent"))
    home.spare.script(*[fails(Fault.PASSING, "it is overloaded")] * 5)
    turn = await home.say("go")
    assert turn.status == "failed"
    assert turn.reply == ""
    assert home.events(ModelReplied) == []
    assert turn.notices[-1] == "mock/test failed: the budget is spent\nmock/spare failed: it is overloaded"

    assert (await home.say("I topped it up")).reply == "OK."
    assert "overloaded" not in home.prompt()


async def test_a_long_wait_is_not_sat_out_and_a_lone_model_never_rests(home):
    home.model.script(fails(Fault.PASSING, "come back later", retry_after=1800))
    assert (await home.say("go")).status == "failed"
    assert home.clock.slept == []
    assert (await home.say("now?")).reply == "OK."


async def test_one_hiccup_does_not_switch_models(home):
    home.configure(agent='fallbacks = ["mock/spare"]')
    home.model.script(fails(Fault.PASSING), calls("find_tools"), says("Here."))
    turn = await home.say("go")
    assert turn.reply == "Here."
    assert turn.notices == []
    assert home.spare.requests == []


async def test_a_reply_cut_at_the_output_limit_says_so(home):
    home.model.script(Reply((Words(text="Once upon a"),), cut=True))
    turn = await home.say("go")
    assert turn.reply == "Once upon a"
    assert "cut off" in turn.notices[0]


class Buggy(Tool):
    """Fails."""

    name: ClassVar[str] = "buggy"

    def action(self) -> Action:
        return Action(effect=Effect.LOOK, verb="fail")

    async def run(self) -> str:
        raise KeyError("oops")


async def test_a_bug_in_a_tool_fails_only_its_call(home):
    home.tools = [Buggy]
    assert "KeyError: 'oops'" in await home.use("buggy")


@pytest.mark.parametrize("word", ["/stop", "STOP!", "stop it, please", "停", "停止。", "停下來！"])
async def test_stop_ends_the_command_and_the_calls_after_it(home, word):
    require_sandbox()
    busy = call("exec", command="exec 3> alive; sleep 300 & echo up > up; wait")
    home.model.script(Reply((call("write", path="a", content="x"), busy, call("write", path="b", content="x"))))
    running = asyncio.create_task(home.say("go"))
    await eventually(lambda: home.text("up"))
    await home.say(word)

    turn = await running
    assert turn.status == "stopped"
    assert home.text("b") is None
    assert len(home.model.requests) == 1
    assert turn.notices[0].startswith("Stopped. Already done: write a. Cut short: run exec 3>")
    await eventually(lambda: not is_held(home.workspace / "alive"))
    await home.say("hi")
    assert [each[:7] for each in home.results()] == ["Wrote 1", "Stopped", "Not run"]
    assert home.text("b") is None


@pytest.mark.parametrize(
    "text", ["stop the music at nine", "停车场在哪里", "/tmp is full", "/etc/hosts", "雨停了", "停了"]
)
async def test_ordinary_messages_are_not_commands(home, text):
    assert (await home.say(text)).reply == "OK."


@pytest.mark.parametrize("text", ["停一下", "请停止", "快停下来吧！", "停 停", "別做了", "先暂停"])
async def test_stop_is_understood_as_people_say_it(home, text):
    assert (await home.say(text)).notices == ["Nothing is running."]
    assert home.model.requests == []


async def test_commands_are_answered_by_code(home):
    assert "/new" in (await home.say("/HELP")).notices[0]
    assert "mock/test" in (await home.say("/status")).notices[0]
    with pytest.raises(UsageError, match="Did you mean /status"):
        await home.say("/statsu")
    with pytest.raises(UsageError, match="no known provider"):
        await home.say("/model nope/x")
    assert home.model.requests == []

    await home.say("/model mock/spare")
    await home.restart()
    await home.say("hi")
    await home.say("/model default")
    await home.say("hi")
    assert len(home.model.requests) == 1
    assert len(home.spare.requests) == 1


async def test_stop_gets_in_between_tools_that_never_wait(home):
    class StopAtFirst(TurnObserver):
        def event(self, event):
            if isinstance(event, ToolStarted):
                asyncio.get_running_loop().call_soon(home.session.interrupt)

    home.model.script(Reply(tuple(call("write", path=f"f{n}", content="x") for n in range(50))))
    assert (await home.say("go", observer=StopAtFirst())).status == "stopped"
    assert [each.name for each in home.workspace.glob("f*")] == ["f0"]
