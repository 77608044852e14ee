"""Nothing is lost, and no side effect happens twice, wherever yabby goes down."""

import itertools
import signal
from typing import ClassVar

import pytest

from support.homes import Home, is_held
from support.model_apis.base import use
from support.polling import until
from support.session_requests import resume_turn
from support.skips import first_by_default, require_sandbox
from yabby.core.events import ToolFinished, TurnEnded
from yabby.core.prompt.request import AssistantMessage, ToolMessage
from yabby.core.protocols import Reply
from yabby.core.tool import CallKey, Tool
from yabby.core.values import Action, Effect, Recovery
from yabby.store.journal import Journal
from yabby.testing import call, calls, says
from yabby.workspace import Workspace


class Crash(BaseException):
    """Passes every `except Exception`, as the end of the process would."""


class Pay(Tool):
    """Stands for a service that ignores a key it has seen."""

    name: ClassVar[str] = "pay"
    recovery: ClassVar[Recovery] = Recovery.KEYED

    def action(self) -> Action:
        return Action(effect=Effect.UNDOABLE, verb="pay")

    async def run(self, key: CallKey, workspace: Workspace) -> str:
        (workspace.root / f"payment-{key}").touch()
        return "Paid."


class Fatal(Tool):
    """Takes the process down."""

    name: ClassVar[str] = "fatal"
    recovery: ClassVar[Recovery] = Recovery.REPEAT

    def action(self) -> Action:
        return Action(effect=Effect.LOOK, verb="look at", target="the sun")

    async def run(self) -> str:
        raise Crash


TASK = [
    Reply((call("read", path="log"), call("exec", command="echo one >> log"), call("pay"))),
    Reply((call("edit", path="count", old_text="0", new_text="10"), call("exec", command="echo two >> log"))),
    calls("write", path="receipt", content="ok"),
    says("All settled."),
]


def follows_the_task(request):
    asked = [
        part.id
        for each in request.messages
        if isinstance(each, AssistantMessage)
        for part in each.parts
        if part.kind == "call"
    ]
    assert asked == [each.call.id for each in request.messages if isinstance(each, ToolMessage)]
    return TASK[sum(isinstance(each, AssistantMessage) for each in request.messages)]


async def run_task(folder, monkeypatch, crash_at):
    """Boundaries are counted just before and just after each commit. Returns the home and how many it passed."""
    home = Home(folder)
    home.tools, home.model.otherwise = [Pay], follows_the_task
    home.put("log", "")
    home.put("count", "0")
    boundaries, append = itertools.count(), Journal.append

    def crashing_append(*arguments, **named):
        if next(boundaries) in crash_at:
            raise Crash
        append(*arguments, **named)
        if next(boundaries) in crash_at:
            raise Crash

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", crashing_append)
        for _ in range(len(crash_at) + 1):
            try:
                # A message that was never stored was never acknowledged either, so its sender sends it again.
                await (resume_turn(home.session) if home.session.journal.events else home.say("settle up"))
            except Crash:
                await home.restart()
    return home, next(boundaries)


@pytest.mark.parametrize("again_after", first_by_default(None, 1, 2, 3))
async def test_a_crash_at_any_boundary_finishes_the_turn_and_repeats_nothing(tmp_path, monkeypatch, again_after):
    require_sandbox()
    home, boundaries = await run_task(tmp_path / "clean", monkeypatch, ())
    await home.close()
    assert boundaries == 2 * (1 + 4 * 2 + 6 * 2 + 1)  # the message, requests and replies, starts and ends, the end

    unknown = 0
    for at in range(boundaries):
        home, _ = await run_task(tmp_path / str(at), monkeypatch, {at, at + (again_after or 0)})
        assert [each.status for each in home.events(TurnEnded)] == ["done"], at
        assert home.session.state.turn.reply.text == "All settled."
        read, one, pay, edit, two, write = [each.outcome for each in home.events(ToolFinished)]
        assert read == "ok"
        assert pay == "ok"
        assert len(list(home.workspace.glob("payment-*"))) == 1
        times = [home.text("log").count("one"), home.text("count").count("1"), home.text("log").count("two")]
        times.append(int(home.text("receipt") == "ok"))
        for outcome, count in zip((one, edit, two, write), times, strict=True):
            assert (outcome, count) in [("ok", 1), ("interrupted", 0), ("interrupted", 1)], at
            unknown += outcome == "interrupted"
        await home.close()
    assert unknown >= 8


async def test_a_step_that_crashes_three_times_is_parked(home):
    home.tools = [Fatal]
    home.model.script(calls("fatal"), says("I could not."))
    for attempt in range(3):
        with pytest.raises(Crash):
            await (resume_turn(home.session) if attempt else home.say("look"))
        await home.restart()
    turn = await resume_turn(home.session)
    assert turn.reply == "I could not."
    assert turn.notices == ["yabby went down 3 times during “look at the sun”, so that step was parked."]


async def test_a_request_that_crashes_three_times_is_parked(home):
    def crash(request):
        raise Crash

    home.model.script(crash, crash, crash)
    for attempt in range(3):
        with pytest.raises(Crash):
            await (resume_turn(home.session) if attempt else home.say("hello"))
        await home.restart()
    turn = await resume_turn(home.session)
    assert turn.status == "failed"
    assert len(home.model.requests) == 3
    assert "parked" in turn.notices[0]
    assert (await home.say("hello?")).reply == "OK."


async def test_advancing_a_finished_session_does_nothing(home):
    await home.say("hello")
    before = home.session.journal.entries()
    await resume_turn(home.session)
    assert home.session.journal.entries() == before


@pytest.mark.parametrize("sandbox", first_by_default("bubblewrap", "landlock"))
def test_fault_1_kill_9_during_a_command(cli_home, sandbox):
    require_sandbox(sandbox)
    cli_home.sandbox = sandbox
    cli_home.configure()
    cli_home.server.script(use("exec", command="exec 3> alive; setsid sleep 300 & echo paid >> ledger; sleep 300"))
    process = cli_home.start("agent", "-m", "pay the bill")
    until(lambda: cli_home.text("ledger"))
    assert is_held(cli_home.workspace / "alive")
    process.send_signal(signal.SIGKILL)
    until(lambda: not is_held(cli_home.workspace / "alive"))

    turn = cli_home.json("agent", "-m", "hi")
    assert turn["reply"] == "OK."
    assert cli_home.text("ledger") == "paid\n"
    assert cli_home.server.refused == []
    assert "outcome is unknown" in turn["notices"][0]
    result, message = cli_home.server.requests[-1]["messages"][-2:]
    assert result["content"].startswith("Interrupted")
    assert message["content"].endswith("hi")
