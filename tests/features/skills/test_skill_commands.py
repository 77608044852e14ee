"""A skill's command that goes straight to a tool is run, or the owner is told that it was not."""

import asyncio

import pytest

from support.fake_models import HeldReply, HoldableModel
from support.model_apis.providers import connect
from support.session_requests import resume_turn
from support.skill_files import put_skill
from yabby.testing import calls, says


def put_command(home):
    put_skill(home.root / "skills", "sh", head="command-dispatch: tool\ncommand-tool: exec")


async def test_commands_run_in_order_when_other_messages_follow_at_once(gateway_home):
    put_command(gateway_home)
    await gateway_home.start()
    for text in ("/sh echo one >> it", "/sh echo two >> it"):
        gateway_home.channel.say(text)
    await gateway_home.ask("thanks")
    assert gateway_home.text("it") == "one\ntwo\n"


@pytest.fixture
async def queued_command(home):
    """A command has come in while the model is replying."""
    put_command(home)
    home.model = HoldableModel()
    home.model.script(held := HeldReply(says("Thinking done.")))
    turns = [asyncio.create_task(home.say("think"))]
    await held.reached.wait()
    turns.append(asyncio.create_task(home.say("/sh echo ran >> it")))
    while not home.session.lock.followers:
        await asyncio.sleep(0.01)
    return held, turns


async def test_a_command_runs_when_it_joins_a_turn(home, queued_command):
    held, turns = queued_command
    held.release.set()
    await asyncio.gather(*turns)
    assert home.text("it") == "ran\n"


async def test_a_command_that_has_joined_a_turn_runs_once_after_a_restart(home, queued_command):
    for each in reversed(turns := queued_command[1]):
        each.cancel()
    await asyncio.wait(turns)
    await home.restart()
    await resume_turn(home.session)
    assert home.text("it") == "ran\n"


async def test_a_stop_names_the_command_that_it_drops(home, queued_command):
    stopped = await home.say("/stop")
    await asyncio.gather(*queued_command[1])
    assert "Not run: /sh echo ran >> it" in "\n".join(stopped.notices)
    await home.say("hello")
    assert home.text("it") is None


async def test_a_command_runs_while_another_call_waits_for_approval(home):
    put_command(home)
    home.model.script(calls("exec", command="true", host=True))
    assert (await home.say("go")).status == "needs_approval"
    await home.say("/sh echo ran > it")
    assert home.text("it") == "ran\n"
    assert len(home.session.approvals()) == 1


async def test_the_model_sees_a_command_before_its_call(home, serve):
    put_command(home)
    [server] = connect(home, serve, "anthropic/claude-sonnet-5-5")
    assert (await home.say("/sh echo ran")).reply == "OK."
    assert server.refused == []
