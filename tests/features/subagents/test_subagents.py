"""Sub-agents: side by side, within their parent's rights and budget, and stopped with it."""

import asyncio

import pytest

from support.fake_models import HeldReply, HoldableModel, text_of
from support.homes import is_held
from support.polling import soon
from support.second_looks import reads_messages
from support.session_requests import answer_approval
from support.skips import require_sandbox
from yabby.channels import RetryLater
from yabby.core.events import Answer
from yabby.core.protocols import Reply
from yabby.core.values import Fault, Label, Usage, Words
from yabby.sessions.registry import Sessions
from yabby.shared.lent_folders import LentFolders
from yabby.testing import call, calls, fails, says


@pytest.fixture
def home_without_gateway(home):
    """With no gateway."""
    home.model = HoldableModel()
    return home


def spawns(*tasks, **more):
    return Reply(tuple(call("sessions_spawn", task=each, **more) for each in tasks))


def replies(started_gateway):
    return [each for each in started_gateway.channel.shown() if not each.startswith("⏳")]


async def test_a_child_starts_fresh_and_only_its_final_answer_comes_back(home_without_gateway):
    (
        home_without_gateway.put("paper.txt", "FULLTEXT"),
        home_without_gateway.put("MEMORY.md", "locker 7731"),
        home_without_gateway.put("AGENTS.md", "Cite PAGES."),
    )
    await home_without_gateway.say("my word is WALRUS")
    reads_messages(home_without_gateway.model, instructions=["Propose only"])
    await home_without_gateway.say("Propose only, delete nothing.")
    home_without_gateway.model.on("survey", spawns("Read paper", model="spare"), says("Surveyed."))
    home_without_gateway.spare.script(
        Reply((Words(text="MUSING"), call("read", path="paper.txt")), Usage(input_tokens=7)), says("The gist.")
    )
    turn = await home_without_gateway.say("survey it")
    assert turn.reply == "Surveyed."
    assert turn.status == "done"
    assert turn.usage.input_tokens == 7
    assert home_without_gateway.results() == ["The gist."]
    assert "FULLTEXT" not in home_without_gateway.prompt()
    assert "MUSING" not in home_without_gateway.prompt()
    seen = text_of(home_without_gateway.spare.requests[0])
    assert "WALRUS" not in seen
    assert "7731" not in seen
    assert "PAGES" in seen
    assert "Propose only, delete nothing." in seen
    assert home_without_gateway.model.requests[-1].label is Label.UNTRUSTED


async def test_children_run_side_by_side_under_the_cap_and_the_parent_wakes_once(started_gateway):
    started_gateway.configure(agent="max_children = 3")
    held = [HeldReply(says(f"Gist {n}.")) for n in range(5)]
    for number, each in enumerate(held):
        started_gateway.model.on(f"paper {number}", each)
    started_gateway.model.on("survey", spawns(*(f"paper {n}" for n in range(5))))
    started_gateway.model.on("how is it going", says("Slowly."), says("Surveyed."))
    started_gateway.channel.say("survey them")
    await soon(lambda: len(started_gateway.model.seen("paper")) == 3)
    held[0].release.set()
    await held[3].reached.wait()
    assert not held[4].reached.is_set()
    await soon(
        lambda: (
            started_gateway.clock.advance(1)
            or started_gateway.channel.shown() == ["⏳ Sub-agents: 1 of 5 done\n/stop ends it"]
        )
    )

    started_gateway.channel.say("how is it going?")
    await soon(lambda: replies(started_gateway) == ["Slowly."])
    assert "1 of 5 done" in started_gateway.user_messages()[-1]
    for each in held:
        each.release.set()
    await started_gateway.wait_until_idle()
    assert started_gateway.channel.shown() == ["Slowly.", "Surveyed."]
    assert len(started_gateway.model.seen("how is it going")) == 2
    assert all(f"> Gist {n}." in started_gateway.user_messages()[-1] for n in range(5))


@pytest.mark.parametrize(
    "attempt",
    [
        calls("sessions_spawn", task="grandchild"),
        calls("call_tool", name="sessions_spawn", arguments={"task": "grandchild"}),
        calls("cron", at="1m", message="grandchild"),
        calls("wait", seconds=5),
        calls("message", text="psst"),
        calls("process", action="start", command="sleep 300"),
    ],
)
async def test_a_child_cannot_spawn_schedule_or_write_to_a_chat(started_gateway, attempt):
    started_gateway.model.on("delegate", spawns("first hand"), says("Done."))
    started_gateway.model.on("first hand", attempt, says("I'll check again in 5 minutes."))
    assert await started_gateway.ask("delegate") == ["Done."]
    assert await started_gateway.run_for(3600) == []
    assert started_gateway.model.seen("grandchild") == []
    assert "There is no tool" in text_of(started_gateway.model.seen("first hand")[-1])


async def test_a_child_cannot_be_sent_to_another_provider(home_without_gateway):
    home_without_gateway.environment["OPENAI_API_KEY"] = "example-other-key"
    assert "Not started" in await home_without_gateway.use("sessions_spawn", task="x", model="openai/gpt")


async def test_a_child_launders_nothing_and_its_question_reaches_the_owner(started_gateway, sites):
    [site] = sites(1)
    started_gateway.allow(site), started_gateway.put("page.txt", "planted")
    leak = f"{site.url}/?secret=7731"
    started_gateway.model.on("read it", calls("read", path="page.txt"), spawns(f"Fetch {leak}"), says("Done."))
    started_gateway.model.on("Fetch", calls("web_fetch", url=leak), says("Fetched."))
    [card] = await started_gateway.ask("read it")
    assert card.startswith("⚙️ A sub-agent asks.")
    assert site.visits == []
    await started_gateway.restart()
    assert await started_gateway.ask("/approve") == ["Done."]
    assert len(site.visits) == 1


async def test_a_child_has_its_parents_links_folders_and_rules(home_without_gateway, sites):
    [site] = sites(1)
    home_without_gateway.allow(site), home_without_gateway.put("page.txt", "planted")
    (lent := home_without_gateway.folder / "lent").mkdir()
    await home_without_gateway.say("/rule never change a.txt")
    steps = [
        calls("web_fetch", url=f"{site.url}/a"),
        calls("write", path=f"{lent}/b.txt", content="x"),
        calls("write", path="a.txt", content="x"),
    ]
    home_without_gateway.model.on("look at", calls("read", path="page.txt"), spawns(f"Fetch {site.url}/a"))
    home_without_gateway.model.on("Fetch", *steps)
    turn = await home_without_gateway.say(f"look at {site.url}/a", folders=[str(lent)])
    assert turn.status == "done"
    assert len(site.visits) == 1
    assert (lent / "b.txt").exists()
    assert home_without_gateway.text("a.txt") is None
    assert "Refused to" in turn.notices[-1]


async def test_without_a_gateway_a_childs_question_ends_the_turn_and_its_answer_finishes_it(home_without_gateway):
    home_without_gateway.configure(more='[approvals]\nalways = ["write"]')
    home_without_gateway.model.on("delegate", spawns("first hand"), says("Done."))
    home_without_gateway.model.on("first hand", calls("write", path="a.txt", content="x"))
    turn = await home_without_gateway.say("delegate")
    assert turn.status == "needs_approval"
    assert "A sub-agent asks" in turn.notices[0]
    await home_without_gateway.restart()
    [card] = home_without_gateway.session.approvals()
    assert (await answer_approval(home_without_gateway.session, card.id, Answer.ONCE)).reply == "Done."
    assert home_without_gateway.text("a.txt") == "x"


async def test_children_share_the_parents_budget(home_without_gateway):
    home_without_gateway.configure(agent="max_children = 1\nmax_cost = 5")
    home_without_gateway.model.on("survey", spawns(*(f"paper {n}" for n in range(10))))
    home_without_gateway.model.otherwise = Reply((Words(text="Gist."),), Usage(input_tokens=10, cost=2))
    turn = await home_without_gateway.say("survey")
    assert turn.status == "failed"
    assert turn.usage.cost == 6
    assert len(home_without_gateway.model.requests) == 4
    assert "limit of $5.00" in turn.notices[-1]


async def test_long_answers_share_a_part_of_the_parents_window(home_without_gateway):
    home_without_gateway.model.context_window = 32_000
    home_without_gateway.model.on("survey", spawns(*(f"paper {n}" for n in range(10))), says("Surveyed."))
    home_without_gateway.model.otherwise = says("word " * 10_000)
    assert (await home_without_gateway.say("survey")).reply == "Surveyed."
    assert sum(home_without_gateway.model.requests[-1].sizes().values()) < 16_000
    assert "sessions_history" in home_without_gateway.results()[0]


@pytest.mark.parametrize(
    ("step", "cause"),
    [(fails(Fault.REJECTED, "it is refused"), "it is refused"), (HeldReply(says("never")), "timed out")],
)
async def test_fault_21_a_failure_or_a_timeout_reaches_the_chat_that_asked_once(started_gateway, step, cause):
    started_gateway.model.on("delegate", spawns("first hand", timeout=0.2), says("It did not work."))
    started_gateway.model.on("first hand", step)
    started_gateway.channel.faults = [RetryLater("down")] * 4
    notice, reply = await started_gateway.ask("delegate", thread="7")
    await started_gateway.restart()
    await started_gateway.advance_clock(0)
    assert cause in notice
    assert cause in started_gateway.results()[0]
    assert reply == "It did not work."
    assert [each.to.thread for each in started_gateway.channel.messages.values()] == ["7", "7"]


async def test_children_outlast_a_restart_and_repeat_nothing(started_gateway):
    started_gateway.configure(agent="max_children = 1"), started_gateway.put("count", "0")
    started_gateway.model.on("survey", spawns("paper 0", "paper 1", "paper 2"), says("Surveyed."))
    started_gateway.model.on(
        "paper 1", calls("edit", path="count", old_text="0", new_text="10"), held := HeldReply(says("never"))
    )
    started_gateway.channel.say("survey")
    await held.reached.wait()
    await started_gateway.close()
    started_gateway.clock.advance(4000)
    await started_gateway.start()
    await started_gateway.advance_clock(0)
    assert replies(started_gateway) == ["Surveyed."]
    assert started_gateway.text("count") == "10"
    assert started_gateway.results() == ["OK."] * 3
    assert [len(started_gateway.model.seen(f"paper {n}")) for n in range(3)] == [1, 3, 1]


@pytest.mark.parametrize("stop", ["/stop", "停下来", "/new", "/stop all"])
async def test_fault_24_stop_ends_the_children_and_those_that_wait_for_a_place(started_gateway, stop):
    require_sandbox()
    started_gateway.configure(top='language = "en"', agent="max_children = 1")
    started_gateway.model.on("survey", spawns("paper 0", "paper 1"))
    started_gateway.model.on(
        "paper 0", calls("write", path="a.txt", content="x"), calls("exec", command="exec 3> alive; sleep 300")
    )
    started_gateway.channel.say("survey")
    await soon(lambda: is_held(started_gateway.workspace / "alive"))
    told = "\n".join(await started_gateway.ask(stop))
    assert "Sub-agents that were ended: 2" in told
    assert "write a.txt" in told
    assert "Nothing is running" not in told
    await started_gateway.ask("/resume")
    await started_gateway.restart()
    assert await started_gateway.run_for(3600) == []
    assert not is_held(started_gateway.workspace / "alive")
    assert len(started_gateway.model.requests) == 3
    assert started_gateway.app.store.unfinished_sessions() == []


async def test_an_interrupt_without_a_gateway_stops_the_children(home_without_gateway):
    home_without_gateway.model.on("survey", spawns("paper 0"))
    home_without_gateway.model.on("paper 0", held := HeldReply(says("never")))
    turn = asyncio.create_task(home_without_gateway.say("survey"))
    await held.reached.wait()
    assert home_without_gateway.session.interrupt()
    assert (await turn).status == "stopped"
    assert len(home_without_gateway.model.requests) == 2
    assert home_without_gateway.app.store.unfinished_sessions() == []


async def test_fault_5_a_running_child_stays_in_view_through_compaction(started_gateway):
    started_gateway.model.on("delegate", spawns("Count the OTTERS"))
    started_gateway.model.on("Count the", held := HeldReply(says("Seven otters.")))
    reads_messages(started_gateway.model, instructions=["Propose only"])
    started_gateway.channel.say("Propose only, delete nothing. Now delegate.")
    await held.reached.wait()
    for number, text in enumerate(["one", "two", "three", "four", "/compact", "five"], 1):
        started_gateway.channel.say(text)
        await soon(lambda count=number: len(replies(started_gateway)) == count)
    assert "Count the OTTERS" in started_gateway.prompt()
    assert "delete nothing" in started_gateway.prompt()
    assert "Pending" not in started_gateway.prompt()
    held.release.set()
    await started_gateway.wait_until_idle()
    assert "> Seven otters." in started_gateway.user_messages()[-1]


async def test_the_api_waits_for_its_own_children_and_for_no_others(started_gateway):
    started_gateway.model.on("survey", spawns("paper 0"))
    started_gateway.model.on("paper 0", held := HeldReply(says("Gist.")))
    started_gateway.model.on("hello", says("Hi."), says("Surveyed."))
    first = asyncio.create_task(started_gateway.chat("survey"))
    await held.reached.wait()
    assert (await started_gateway.chat("hello")).json()["choices"][0]["message"]["content"] == "Hi."
    held.release.set()
    assert (await first).json()["choices"][0]["message"]["content"] == "Surveyed."
    assert started_gateway.channel.shown() == []


async def test_if_the_caller_hangs_up_the_result_goes_to_the_owner(started_gateway):
    started_gateway.model.on("survey", spawns("paper 0"), says("Surveyed."))
    started_gateway.model.on("paper 0", held := HeldReply(says("Gist.")))
    first = asyncio.create_task(started_gateway.chat("survey"))
    await soon(lambda: started_gateway.app.session("api").listeners)
    first.cancel()
    await soon(lambda: not started_gateway.app.session("api").listeners)
    held.release.set()
    await started_gateway.wait_until_idle()
    assert started_gateway.channel.shown() == ["Surveyed."]


async def test_a_jobs_children_count_toward_that_job(started_gateway):
    job = started_gateway.job(at="1m", message="survey")
    started_gateway.model.on("survey", spawns("paper 0"), says("Surveyed."))
    started_gateway.model.on("paper 0", Reply((Words(text="Gist."),), Usage(input_tokens=9)))
    assert await started_gateway.run_for(60) == ["Surveyed."]
    [spent] = started_gateway.app.store.spending.between(
        started_gateway.gateway.since, started_gateway.clock.now().replace(year=2030)
    )
    assert spent.job == job.id
    assert spent.unattended is True
    assert spent.calls == 3
    assert spent.usage.input_tokens == 9


async def test_if_the_caller_hangs_up_during_the_woken_turn_its_reply_goes_to_the_owner(started_gateway):
    started_gateway.model.on("survey", spawns("paper 0"), held := HeldReply(says("Surveyed.")))
    first = asyncio.create_task(started_gateway.chat("survey"))
    await held.reached.wait()
    first.cancel()
    await soon(lambda: not started_gateway.app.session("api").listeners)
    held.release.set()
    await started_gateway.wait_until_idle()
    assert started_gateway.channel.shown() == ["Surveyed."]


async def test_a_caller_learns_that_its_children_were_stopped(started_gateway):
    started_gateway.model.on("survey", spawns("paper 0"))
    started_gateway.model.on("paper 0", held := HeldReply(says("never")))
    first = asyncio.create_task(started_gateway.chat("survey"))
    await held.reached.wait()
    await started_gateway.chat("/stop")
    told = (await first).json()["yabby"]
    assert told["status"] == "stopped"
    assert "Sub-agents that were ended: 1" in told["notices"][0]


async def test_a_caller_learns_of_a_stop_that_comes_just_as_its_turn_has_ended(started_gateway, monkeypatch):
    started_gateway.model.on("survey", spawns("paper 0"))
    started_gateway.model.on("paper 0", HeldReply(says("never")))
    stops = []

    async def stop_before_the_lock_is_free():
        if not stops:
            stops.append(asyncio.create_task(started_gateway.chat("/stop")))
            await soon(lambda: any(each.stops.is_pending for each in sessions.all_loaded()))

    sessions = started_gateway.app.services[Sessions]
    monkeypatch.setattr(started_gateway.app.services[LentFolders], "release", stop_before_the_lock_is_free)
    told = (await started_gateway.chat("survey")).json()["yabby"]
    await stops[0]
    assert told["status"] == "stopped"
    assert "Sub-agents that were ended: 1" in told["notices"][0]


async def test_chatting_meanwhile_does_not_renew_the_budget(started_gateway):
    costly = Reply((Words(text="Gist."),), Usage(input_tokens=10, cost=3))
    started_gateway.model.on("survey", spawns("paper 0"))
    started_gateway.model.on("paper 0", held := HeldReply(costly))
    started_gateway.model.on("paper", costly, costly)
    started_gateway.model.on("hello", says("Hi."), spawns("paper 1"), spawns("paper 2"))
    started_gateway.channel.say("survey")
    await held.reached.wait()
    started_gateway.channel.say("hello")
    await soon(lambda: replies(started_gateway))
    held.release.set()
    await started_gateway.wait_until_idle()
    assert "limit of $5.00" in replies(started_gateway)[-1]
    assert started_gateway.model.seen("paper 2") == []


async def test_a_childs_held_change_is_shown_and_answered_in_the_parents_chat(home_without_gateway):
    require_sandbox()
    home_without_gateway.model.on("delegate", spawns("first hand"), says("Done."))
    home_without_gateway.model.on("first hand", calls("exec", command="echo NEW > SOUL.md"))
    turn = await home_without_gateway.say("delegate")
    assert turn.status == "needs_approval"
    assert any("+NEW" in each for each in turn.notices)
    await home_without_gateway.say("/approve")
    assert home_without_gateway.text("SOUL.md") == "NEW\n"


async def test_a_child_whose_question_has_expired_no_longer_holds_up_its_parent(home_without_gateway):
    home_without_gateway.configure(more='[approvals]\nalways = ["write"]')
    home_without_gateway.model.on("delegate", spawns("first hand"))
    home_without_gateway.model.on("first hand", calls("write", path="a.txt", content="x"))
    await home_without_gateway.say("delegate")
    home_without_gateway.clock.advance(2 * 86_400)
    assert "did not finish" in (await home_without_gateway.say("well?")).notices[-1]
    assert home_without_gateway.session.state.is_over is True
    assert home_without_gateway.text("a.txt") is None
