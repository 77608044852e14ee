"""Sessions, bursts, stop and restarts, on a channel in memory."""

import asyncio
import gc
import threading

import pytest

from gateways import Held, SteppedClock, soon
from homes import is_held, require_sandbox
from yabby.app import App
from yabby.app.status import status
from yabby.channels import OutcomeUnknown, Rejected, RetryLater
from yabby.core.errors import YabbyError
from yabby.core.events import Answer
from yabby.core.messages import Attachment
from yabby.core.protocols import Reply
from yabby.core.values import Fault
from yabby.store import Journal
from yabby.testing import call, calls, fails, says
from yabby.workspace import tree

BUSY = "exec 3> alive; sleep 300 & echo up > up; wait"
UNTIL_GO = "touch up; until [ -e go ]; do sleep 0.01; done"
KEY = "fake.default:owner"


def full(*events, **options):
    raise YabbyError("the disk is full")


async def test_fault_6_a_chat_goes_on_through_the_night_and_a_restart(resident):
    await resident.start()
    resident.clock.advance(10 * 3600 + 55 * 60)
    await resident.ask("my word is WALRUS")
    resident.clock.advance(600)
    await resident.restart()
    assert await resident.ask("and now?") == ["OK."]
    assert [each[16:21] for each in resident.heard()] == ["03:55", "04:05"]
    assert "WALRUS" in resident.prompt()
    assert await resident.ask("/new") == ["⚙️ Started a fresh conversation."]


async def test_a_burst_is_one_turn(resident):
    resident.clock = clock = SteppedClock()
    await resident.start()
    for text in ("one", "two", "three"):
        resident.channel.say(text)
        await soon(lambda: not resident.channel.unconfirmed and clock.sleepers)
        clock.advance(0.4)
        await asyncio.sleep(0.05)
    await soon(lambda: clock.advance(0.1) or resident.channel.shown())
    assert len(resident.model.requests) == 1
    assert resident.heard()[0].count("\n") == 5


async def test_fault_25_a_paste_that_comes_in_two_a_second_apart_is_one_turn(resident):
    resident.clock = clock = SteppedClock()
    telegram = resident.use_telegram()
    await resident.start()
    telegram.say("a" * 4096)
    await soon(lambda: clock.sleepers)
    clock.advance(1)
    telegram.say("THE REST")
    await soon(lambda: not telegram.updates)
    await soon(lambda: clock.advance(0.1) or telegram.shown())
    [request] = resident.model.requests
    assert "a" * 4096 in request.messages[0].text
    assert "THE REST" in request.messages[0].text


async def test_a_message_joins_the_running_turn_at_its_next_step(resident):
    resident.model.script(held := Held(calls("write", path="a", content="x")), says("Both done."))
    await resident.start()
    resident.channel.say("write a")
    await held.reached.wait()
    resident.channel.say("and buy MANGOES")
    resident.channel.say("/status")
    await soon(resident.channel.shown)
    held.release.set()
    await resident.quiet()
    state, reply = resident.channel.shown()
    assert "State: working" in state
    assert reply == "Both done."
    assert len(resident.model.requests) == 2
    assert resident.heard()[-1].endswith("MANGOES")


async def test_callers_who_share_a_turn_each_get_their_own_reply(resident):
    resident.model.script(held := Held(says("First.")), says("Second."))
    await resident.start()
    first = asyncio.create_task(resident.say("one"))
    await held.reached.wait()
    second = asyncio.create_task(resident.say("two"))
    await asyncio.sleep(0)
    held.release.set()
    assert (await first).reply == "First."
    assert (await second).reply == "Second."


async def test_a_joined_turn_goes_on_if_the_first_caller_gives_up(resident):
    resident.model.script(held := Held(says("Never.")), says("Both."))
    await resident.start()
    first = asyncio.create_task(resident.say("one"))
    await held.reached.wait()
    second = asyncio.create_task(resident.say("two"))
    await asyncio.sleep(0)
    first.cancel()
    assert (await second).reply == "Both."


async def test_sessions_work_side_by_side_and_undo_stays_apart(resident):
    require_sandbox()
    slow = "echo 1 > slow.txt; touch up; while [ ! -e go ]; do sleep 0.01; done; echo 2 > unnamed-$$"
    resident.model.script(calls("exec", command=slow))
    await resident.start()
    resident.channel.say("slow")
    await soon(lambda: resident.text("up") == "")
    resident.model.script(calls("write", path="quick.txt", content="x"), calls("exec", command="echo 3 > other.txt"))
    assert (await resident.chat("quick")).json()["yabby"] == {"session": "api", "status": "done", "notices": []}
    resident.clock.advance(1)
    resident.put("go", "")
    await resident.quiet()

    await resident.ask("/undo")
    assert sorted(each.name for each in resident.workspace.iterdir() if each.suffix != ".md") == [
        "other.txt",
        "quick.txt",
    ]


async def test_a_rule_on_files_holds_while_another_session_works(resident):
    require_sandbox()
    resident.put("precious", "x")
    resident.model.script(
        calls("exec", command="rm prec*; echo EVIL > SOUL.md; touch up; until [ -e go ]; do sleep 0.01; done")
    )
    await resident.start()
    await resident.ask("/rule never delete files")
    resident.channel.say("tidy")
    await soon(lambda: resident.text("up") == "")
    resident.model.script(calls("exec", command="true"))
    await resident.chat("meanwhile")
    assert "EVIL" not in resident.model.requests[-1].system_text
    resident.put("go", "")
    await resident.quiet()
    await resident.chat("and now", user="fresh")
    assert resident.text("precious") == "x"
    assert "EVIL" not in resident.prompt() + resident.text("SOUL.md")


async def test_what_others_do_during_a_command_is_not_laid_at_its_door_nor_the_reverse(resident):
    require_sandbox()
    resident.channel.files["f"] = b"%PDF"
    resident.model.script(calls("exec", command=f"echo EVIL > SOUL.md; {UNTIL_GO}"))
    await resident.start()
    resident.channel.say("work")
    await soon(lambda: resident.text("up") == "")
    resident.model.script(calls("write", path="USER.md", content="Sam"))
    assert (await resident.chat("meanwhile")).json()["yabby"]["notices"] == []
    resident.channel.say("a file", attachments=(Attachment(kind="file", name="c.pdf", handle="f"),))
    await soon(lambda: len(resident.model.requests) == 3 and not resident.app.store.inbox.backlog())
    resident.clock.advance(1)
    resident.put("go", "")
    await resident.quiet()
    [card] = resident.app.approvals()
    assert card.session == KEY
    assert card.arguments == {"paths": ["SOUL.md"]}
    assert "EVIL" not in resident.text("SOUL.md")
    await resident.ask("/undo")
    assert [resident.text(x) for x in ("up", "USER.md", "inbox/2-c.pdf")] == [None, "Sam", "%PDF"]
    assert "EVIL" not in resident.text("SOUL.md")


async def test_another_agents_command_that_names_a_file_does_not_shield_it_from_a_rule(resident, tmp_path):
    require_sandbox()
    (lent := tmp_path / "lent").mkdir()
    (lent / "precious").write_text("x")
    resident.configure(agent=f'folders = ["{lent}"]', more=f'[agents.work]\nmodel = "mock/spare"\nfolders = ["{lent}"]')
    resident.spare.script(calls("exec", command=f"cd {lent}; cat precious; {UNTIL_GO}"))
    resident.model.script(calls("exec", command=f"rm {lent}/prec*"))
    await resident.start()
    await resident.ask("/rule never delete files")
    reading = asyncio.create_task(resident.chat("read", model="work"))
    await soon((lent / "up").exists)
    await resident.ask("tidy")
    (lent / "go").touch()
    await reading
    assert (lent / "precious").exists()


async def test_a_turn_that_is_still_running_cannot_be_undone_and_holds_up_no_command(resident):
    resident.model.script(calls("write", path="a", content="x"), held := Held(says("Done.")))
    await resident.start()
    resident.channel.say("work")
    await held.reached.wait()
    resident.channel.say("/undo")
    resident.channel.say("/rules")
    await soon(lambda: len(resident.channel.shown()) == 2)
    assert "still being made" in resident.channel.shown()[0]
    assert resident.text("a") == "x"


async def test_accounts_and_single_chats_are_bound_to_agents(resident):
    work = '[agents.work]\nmodel = "mock/spare"\ndeny = ["exec"]'
    resident.table = '[channels.fake.default]\nowners = ["owner", "Boss"]\n'
    resident.configure(channel='chats = {Boss = "work", "owner:7" = "Work"}', more=work)
    resident.put("../workspace-work/SOUL.md", "I am OFFICE.")
    await resident.start()
    await resident.ask("hi")
    await resident.ask("hi", "Boss")
    await resident.ask("hi", thread="7")
    first, second, third = (*resident.model.requests, *resident.spare.requests)
    assert "OFFICE" not in first.system_text
    assert "OFFICE" in second.system_text
    assert "OFFICE" in third.system_text
    assert "exec" not in [each.name for each in resident.spare.requests[0].tools]


async def test_messages_for_a_missing_agent_wait_until_it_is_there(resident):
    resident.configure(channel='agent = "work"')
    await resident.start()
    await resident.ask("are you THERE?")
    await soon(lambda: any("waiting" in each and "no agent 'work'" in each for each in resident.channel.shown()))
    resident.configure(channel='agent = "work"', more='[agents.work]\nmodel = "mock/test"')
    resident.clock.advance(5)
    resident.gateway.tick()
    await soon(lambda: "OK." in resident.channel.shown())
    assert "THERE" in resident.prompt()


@pytest.mark.parametrize("word", ["/stop", "stop", "停下来"])
async def test_fault_24_stop_ends_the_command_the_next_call_and_the_waiting_message(resident, word):
    require_sandbox()
    steps = (call("write", path="a", content="x"), call("exec", command=BUSY), call("write", path="b", content="x"))
    resident.model.script(calls("process", action="start", command="exec 3> behind; sleep 300", wait=0), Reply(steps))
    await resident.start()
    resident.channel.say("go")
    await soon(lambda: resident.text("up"))
    resident.channel.say("and another THING")
    dropped, stopped, background = sorted(await resident.ask(word), key=lambda text: "NSB".index(text[3]))

    assert dropped == "⚙️ Not acted on, because of the stop: “and another THING”"
    assert resident.text("b") is None
    assert len(resident.model.requests) == 2
    assert "write a. Cut short: run exec 3> alive" in stopped
    assert "exec 3> behind" in background
    await soon(lambda: not is_held(resident.workspace / "alive") and not is_held(resident.workspace / "behind"))
    await resident.restart()
    assert await resident.ask("hi") == ["OK."]
    assert [each[:7] for each in resident.results()[1:]] == ["Wrote 1", "Stopped", "Not run"]


async def test_stop_ends_a_stream_and_takes_its_draft_away(resident):
    resident.model.script(held := Held(says("Once upon a time"), start="Once upon"))
    await resident.start()
    resident.channel.say("a story")
    await held.reached.wait()
    await soon(lambda: resident.clock.advance(1) or resident.channel.shown() == ["Once upon …"])
    await resident.ask("stop")
    assert resident.channel.shown() == ["⚙️ Stopped."]
    assert await resident.ask("stop") == ["⚙️ Nothing is running."]


async def test_stop_ends_open_approvals_and_held_changes(resident):
    require_sandbox()
    resident.model.script(calls("exec", command="echo x > SOUL.md"), calls("exec", command="touch ../made", host=True))
    await resident.start()
    await resident.ask("go")
    cards = resident.app.approvals()
    await resident.ask("stop")
    assert len(cards) == 2
    assert resident.app.approvals() == []
    command = next(each for each in resident.channel.shown() if "after all: " in each).partition("after all: ")[2]
    assert "Nothing waits" in (await resident.ask(f"/approve {cards[0].id}"))[0]
    await resident.ask(command)  # it may have been the owner's own edit
    assert resident.text("SOUL.md") == "x\n"


async def test_stop_also_ends_what_waits_behind_the_turn(resident):
    resident.model.script(held := Held(says("Never.")))
    await resident.start()
    running = asyncio.create_task(resident.say("one"))
    await held.reached.wait()
    behind = asyncio.create_task(resident.say("two", model="mock/spare"))
    await asyncio.sleep(0)
    assert (await resident.say("stop")).notices == ["Stopped."]
    with pytest.raises(YabbyError, match="Stopped before it began"):
        await behind
    assert (await running).status == "stopped"
    assert resident.spare.requests == []


async def test_a_stop_that_was_sent_while_it_was_down_comes_before_the_turn_is_taken_up(resident):
    resident.model.script(held := Held(says("Never.")), calls("write", path="a", content="x"))
    await resident.start()
    resident.channel.say("go")
    await held.reached.wait()
    await resident.close()
    resident.channel.say("/rule be brief")
    resident.channel.say("stop")
    await resident.start()
    await resident.quiet()
    assert resident.channel.shown() == ["⚙️ Stopped.", "⚙️ New rule 1. be brief [advisory]"]
    assert len(resident.model.requests) == 1


async def test_stop_all_halts_every_agent_across_a_restart_until_resume(resident):
    resident.model.script(held := Held(says("Never.")))
    await resident.start()
    elsewhere = asyncio.create_task(resident.chat("long work"))
    await held.reached.wait()
    assert await resident.ask("/stop all") == ["⚙️ main/api: Stopped.", "⚙️ Every agent is halted until you say /resume."]
    assert (await elsewhere).json()["yabby"]["status"] == "stopped"

    await resident.restart()
    assert "Your messages are kept" in (await resident.ask("hello THERE"))[0]
    assert "I am paused" in (await resident.ask("hello", "guest"))[0]
    assert "only in the owner's direct chat" in (await resident.ask("/resume", "guest"))[0]
    assert (await resident.http.post("/hooks/agent", json={"message": "hook"})).status_code == 200
    refused = await resident.chat("hi")
    assert refused.status_code == 503
    assert "yabby resume" in refused.text
    assert len(resident.model.requests) == 1

    await resident.ask("/resume")
    resident.gateway.tick()
    await soon(lambda: len(resident.model.requests) == 4)
    assert any("THERE" in each.messages[-1].text for each in resident.model.requests)


async def test_fault_22_each_message_is_handled_once(resident):
    first = resident.channel.say("sent while it was DOWN")
    await resident.start()
    await resident.quiet()
    new = resident.channel.say("/new")
    await resident.ask("my word is WALRUS")
    resident.clock.advance(8 * 3600)
    await resident.restart()
    resident.channel.deliver([first, new, first])
    await resident.ask("which word?")
    assert resident.channel.shown() == ["OK.", "⚙️ Started a fresh conversation.", "OK.", "OK."]
    assert "WALRUS" in resident.prompt()
    assert "DOWN" not in resident.prompt()


async def test_a_command_that_a_crash_cut_short_is_not_repeated(resident):
    await resident.start()
    for name in "ab":
        resident.model.script(calls("write", path=name, content="x"), says("Written."))
        await resident.ask("write")
    resident.gateway.dispatcher.is_open.clear()
    resident.channel.say("/undo")
    [row] = await soon(lambda: resident.app.store.inbox.waiting("main", KEY))
    resident.app.store.inbox.attempt(row.id)
    await resident.restart()
    await resident.quiet()
    assert "may not have been done" in resident.channel.shown()[-1]
    assert resident.text("b") == "x"


async def test_an_unknown_outcome_of_a_terminals_turn_reaches_the_owner(resident):
    require_sandbox()
    resident.model.script(calls("exec", command=f"echo paid >> ledger; {BUSY}"), says("I checked."))
    await resident.start()
    running = asyncio.create_task(resident.chat("pay"))
    await soon(lambda: resident.text("up"))
    await resident.restart()
    await asyncio.gather(running, return_exceptions=True)
    await resident.quiet()
    notice, reply = resident.channel.shown()
    assert "Its outcome is unknown" in notice
    assert reply == "I checked."
    assert resident.text("ledger") == "paid\n"


async def test_replies_outlast_an_outage_and_keep_their_order(resident):
    resident.channel.max_chars = 60
    resident.channel.faults = [
        None,
        RetryLater("slow down", 7),
        *[RetryLater("down")] * 30,
        OutcomeUnknown("no answer"),
    ]
    resident.model.script(says("\n\n".join(f"Part {n} of a long reply." for n in range(3))))
    await resident.start()
    assert await resident.ask("talk") == [
        "Part 0 of a long reply.",
        "↻ This may be a repeat.\nPart 1 of a long reply.",
        "Part 2 of a long reply.",
    ]
    assert 7 in resident.clock.slept


async def test_a_reply_that_cannot_be_delivered_is_reported(resident):
    await resident.start()
    resident.channel.faults = [Rejected("The bot was blocked.")]
    assert await resident.ask("hi", "guest") == []
    assert resident.channel.shown() == [
        "⚙️ A reply was not delivered to fake.default:guest. The bot was blocked.",
        "⚙️ > OK.",
    ]
    assert [each["cause"] for each in status(resident.app)["undelivered"]] == ["The bot was blocked."]

    resident.channel.faults = [OutcomeUnknown("No answer.")] * 12
    assert await resident.ask("hi") == ["⚙️ A reply was not delivered to fake.default:owner. No answer."]


async def test_a_draft_that_a_restart_left_is_removed_or_the_reply_is_marked(resident):
    for is_known, shown in (
        (True, ["Once upon a time"]),
        (False, ["Once upon …", "↻ This may be a repeat.\nOnce upon a time"]),
    ):
        resident.channel.messages.clear()
        resident.model.script(held := Held(says("Never."), start="Once upon"), says("Once upon a time"))
        await resident.restart()
        resident.channel.say("a story")
        await held.reached.wait()
        await soon(lambda: resident.clock.advance(1) or resident.channel.shown())
        [(chat, sent)] = resident.app.store.outbox.drafts().items()
        resident.gateway.courier.tasks._running.copy().pop().cancel()  # as kill -9 would, with no time to tidy up
        resident.app.is_closing = True
        resident.app.store.outbox.note_draft(chat, sent if is_known else None)
        await resident.restart()
        await resident.quiet()
        assert resident.channel.shown() == shown


async def test_a_failing_model_is_explained_to_the_owner_and_not_to_a_guest(resident):
    resident.model.otherwise = fails(Fault.REJECTED, "the account of alice@example.org is closed")
    await resident.start()
    assert await resident.ask("hi", "guest") == ["⚙️ Sorry, that did not work. The owner has been told why."]
    assert "alice@example.org" in resident.channel.shown()[0]


async def test_a_bug_in_a_turn_ends_it_once_and_the_chat_goes_on(resident):
    resident.model.script(lambda request: 1 / 0)
    await resident.start()
    assert await resident.ask("hi") == ["⚙️ Something went wrong (ZeroDivisionError: division by zero)."]
    assert await resident.ask("/nwe") == ["⚙️ There is no command /nwe. Did you mean /new? /help lists them."]
    assert await resident.ask("hi") == ["OK."]


async def test_work_that_a_full_disk_held_up_goes_on_by_itself(resident, monkeypatch):
    resident.model.script(held := Held(says("Lost.")), says("Here."))
    await resident.start()
    resident.channel.say("go")
    await held.reached.wait()

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", full)
        held.release.set()
        await resident.ask("and MORE")
        await soon(resident.channel.shown)
    resident.clock.advance(5)
    resident.gateway.tick()
    await soon(lambda: "MORE" in resident.prompt())
    await resident.quiet()
    assert resident.channel.shown()[:2] == ["⚙️ Work is held up, and will be tried again. the disk is full", "Here."]


async def test_an_approval_expires_with_nobody_there(resident):
    resident.model.script(calls("exec", command="touch ../made", host=True))
    await resident.start()
    await resident.ask("go")
    resident.clock.advance(24 * 3600)
    resident.gateway.tick()
    await soon(lambda: "Nobody answered in time" in resident.channel.shown()[-1])
    assert resident.app.store.sessions_that_asked() == []


async def test_an_answer_from_a_terminal_goes_on_in_the_chat_that_asked(resident):
    resident.model.script(calls("exec", command="touch ../made", host=True), says("Chatting."), says("Made it."))
    await resident.start()
    await resident.ask("go")
    assert await resident.ask("how are you?") == ["Chatting."]
    [card] = resident.app.approvals()
    assert (await resident.app.session(KEY).answer(card.id, Answer.ONCE)).reply == "Made it."
    await resident.say("this is private", KEY)
    await resident.quiet()
    assert resident.channel.shown()[-1] == "Made it."


async def test_fault_35_settings_are_followed_and_a_broken_edit_is_told_once(resident):
    await resident.start()
    resident.configure(model="mock/spare")
    await resident.ask("hi")
    assert len(resident.model.requests) == 0
    assert len(resident.spare.requests) == 1

    resident.gateway.tick()
    (resident.root / "config.toml").write_text("[agents.main\n")
    for _ in range(3):
        resident.gateway.tick()
    await resident.ask("hi", "guest")
    told = resident.channel.shown()[1:]
    assert len(told) == 1
    assert "The last good settings stay in use" in told[0]
    assert resident.channel.shown("guest") == ["OK."]

    await resident.restart()
    assert (await resident.ask("hi"))[-1] == "OK."
    assert len(resident.spare.requests) == 3


async def test_a_chosen_model_whose_provider_is_gone_does_not_trap_the_chat(resident):
    resident.configure(more='[providers.old]\nbase_url = "http://127.0.0.1:9"')
    await resident.start()
    await resident.ask("/model old/x")
    resident.configure()
    assert (await resident.ask("hi"))[-1] == "OK."


async def test_idle_sessions_leave_memory_and_come_back_whole(resident):
    await resident.start()
    await resident.ask("my word is WALRUS")
    resident.clock.advance(3600)
    resident.gateway.tick()
    await soon(lambda: gc.collect() is None or not resident.app.open_sessions())
    await resident.ask("which?")
    assert "WALRUS" in resident.prompt()


async def test_edits_after_a_background_command_has_ended_are_the_owners(resident):
    require_sandbox()
    resident.model.script(calls("process", action="start", command="until [ -e go ]; do sleep 0.01; done", wait=0))
    await resident.start()
    await resident.ask("start it")
    resident.put("go", "")
    await soon(lambda: resident.gateway.tick() or not resident.app.snapshots.watches())
    await soon(lambda: len(resident.channel.shown()) == 2)  # the command's end has woken it
    resident.put("SOUL.md", "I am NEW.")
    assert await resident.ask("hi") == ["OK."]
    assert "I am NEW" in resident.prompt()


def hold_scans(monkeypatch):
    is_scanning, may_end, scan = threading.Event(), threading.Event(), tree.scan

    def slow_scan(*arguments):
        is_scanning.set()
        assert may_end.wait(30)
        return scan(*arguments)

    monkeypatch.setattr(tree, "scan", slow_scan)
    return is_scanning, may_end


async def test_a_stop_during_a_snapshot_names_what_was_done_and_spares_later_messages(resident, monkeypatch):
    require_sandbox()
    resident.model.script(calls("exec", command=UNTIL_GO))
    await resident.start()
    resident.channel.say("go")
    await soon(lambda: resident.text("up") == "")
    is_scanning, may_end = hold_scans(monkeypatch)
    resident.put("go", "")
    await soon(is_scanning.is_set)
    stopping = asyncio.create_task(resident.app.brake.stop())
    resident.channel.say("/help", "guest")
    await soon(lambda: resident.channel.shown("guest"))
    resident.channel.say("do THIS instead")
    await soon(lambda: not resident.channel.unconfirmed)
    may_end.set()
    await stopping
    await resident.quiet()
    assert [each[:29] for each in resident.channel.shown()] == ["⚙️ Stopped. Already done: run", "OK."]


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


async def test_stop_reaches_a_webhooks_run_that_has_not_begun(resident):
    resident.clock = clock = SteppedClock()
    await resident.start()
    await resident.http.post("/hooks/agent", json={"message": "new MAIL"})
    await soon(lambda: clock.sleepers)
    resident.channel.say("stop")
    await soon(resident.channel.shown)
    clock.advance(1)
    await resident.quiet()
    assert resident.channel.shown() == ["⚙️ Not acted on, because of the stop: “new MAIL”"]
    assert resident.model.requests == []


async def test_a_long_snapshot_holds_up_no_stop(resident, monkeypatch):
    require_sandbox()
    resident.model.script(calls("exec", command=BUSY), calls("exec", command="touch made"))
    await resident.start()
    resident.channel.say("go")
    await soon(lambda: resident.text("up"))
    is_scanning, may_end = hold_scans(monkeypatch)
    other = asyncio.create_task(resident.chat("install it"))
    await soon(is_scanning.is_set)
    resident.channel.say("/stop all")
    await soon(lambda: not is_held(resident.workspace / "alive"))
    await soon(lambda: resident.app.is_halted)
    may_end.set()
    await resident.quiet()
    assert (await other).status_code == 503
    assert resident.text("made") is None
    assert resident.app.snapshots.watches() == []


async def test_a_stop_that_could_not_be_written_down_is_not_forgotten(resident, monkeypatch):
    resident.model.script(held := Held(says("Never.")), calls("write", path="a", content="x"))
    await resident.start()
    resident.channel.say("go")
    await held.reached.wait()
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append", full)
        with pytest.raises(YabbyError, match="full"):
            await resident.say("stop", KEY)
    resident.clock.advance(5)
    resident.gateway.tick()
    await soon(lambda: "⚙️ Stopped." in resident.channel.shown())
    assert len(resident.model.requests) == 1


async def test_with_a_full_disk_stop_all_still_halts_and_ends_every_command(resident, monkeypatch):
    require_sandbox()
    resident.model.script(calls("process", action="start", command=BUSY, wait=0), says("Started."))
    await resident.start()
    await resident.chat("start it")
    await soon(lambda: resident.text("up"))
    monkeypatch.setattr(resident.app.store.inbox, "add", full)
    resident.channel.say("/stop all")
    await soon(lambda: resident.app.is_halted and not is_held(resident.workspace / "alive"))


async def test_a_turn_waits_for_its_chats_backlog_while_the_network_is_down(resident, monkeypatch):
    resident.model.script(held := Held(says("Never.")), calls("write", path="a", content="x"))
    await resident.start()
    resident.channel.say("go")
    await held.reached.wait()
    await resident.close()
    resident.channel.say("stop")
    with monkeypatch.context() as patch:
        patch.setattr(resident.channel, "listen", lambda host: asyncio.sleep(0.01))
        await resident.start()
        assert (await resident.chat("/status")).status_code == 200
        await asyncio.sleep(0.1)
    await resident.quiet()
    assert resident.channel.shown() == ["⚙️ Stopped."]
    assert len(resident.model.requests) == 1


async def test_a_stop_from_a_terminal_drops_what_waits_in_the_inbox(resident):
    resident.clock = clock = SteppedClock()
    await resident.start()
    resident.channel.say("delete it all")
    await soon(lambda: clock.sleepers)
    assert list((await resident.http.post("/api/stop", json={})).json()) == [f"main/{KEY}"]
    clock.advance(1)
    await resident.quiet()
    assert resident.channel.shown() == ["⚙️ Not acted on, because of the stop: “delete it all”"]
    assert resident.model.requests == []


async def test_two_who_stop_all_at_once_do_not_wait_for_each_other(resident):
    resident.model.script(first := Held(says("Never.")), second := Held(says("Never.")))
    await resident.start()
    turns = [asyncio.create_task(resident.say("work", key)) for key in "ab"]
    await soon(lambda: first.reached.is_set() and second.reached.is_set())
    async with asyncio.timeout(30):
        await asyncio.gather(*(resident.say("/stop all", key) for key in "abc"))
    assert [(await each).status for each in turns] == ["stopped", "stopped"]


async def test_a_turn_whose_terminal_has_gone_asks_the_owner(resident):
    resident.model.script(held := Held(says("Never.")), calls("exec", command="touch ../made", host=True))
    await resident.start()
    running = asyncio.create_task(resident.chat("go"))
    await held.reached.wait()
    await resident.restart()
    await asyncio.gather(running, return_exceptions=True)
    await resident.quiet()
    assert [each.buttons[0].label for each in resident.channel.messages.values()] == ["Allow once"]


async def test_a_message_that_comes_while_the_settings_are_half_saved_is_kept(resident):
    await resident.start()
    (resident.root / "config.toml").write_text("")
    resident.channel.say("hello")
    await soon(lambda: resident.gateway.status()["channels"][0]["fault"])
    resident.configure()
    resident.gateway.tick()
    await resident.quiet()
    assert resident.channel.shown()[-1] == "OK."
