"""Sub-agents: side by side, within their parent's rights and budget, and stopped with it."""

import asyncio

import pytest

from gateways import Held, HoldableModel, soon, text_of
from homes import is_held, require_sandbox
from yabby.channels import RetryLater
from yabby.core.events import Answer
from yabby.core.protocols import Reply
from yabby.core.values import Fault, Label, Usage, Words
from yabby.testing import call, calls, fails, says


@pytest.fixture
async def yabby(resident):
    await resident.start()
    return resident


@pytest.fixture
def alone(home):
    """With no gateway."""
    home.model = HoldableModel()
    return home


def spawns(*tasks, **more):
    return Reply(tuple(call("sessions_spawn", task=each, **more) for each in tasks))


def replies(yabby):
    return [each for each in yabby.channel.shown() if not each.startswith("⏳")]


async def test_a_child_starts_fresh_and_only_its_final_answer_comes_back(alone):
    alone.put("paper.txt", "FULLTEXT"), alone.put("MEMORY.md", "locker 7731"), alone.put("AGENTS.md", "Cite PAGES.")
    await alone.say("my word is WALRUS")
    await alone.say("Propose only, delete nothing.")
    alone.model.on("survey", spawns("Read paper", model="spare"), says("Surveyed."))
    alone.spare.script(
        Reply((Words(text="MUSING"), call("read", path="paper.txt")), Usage(input_tokens=7)), says("The gist.")
    )
    turn = await alone.say("survey it")
    assert turn.reply == "Surveyed."
    assert turn.status == "done"
    assert turn.usage.input_tokens == 7
    assert alone.results() == ["The gist."]
    assert "FULLTEXT" not in alone.prompt()
    assert "MUSING" not in alone.prompt()
    seen = text_of(alone.spare.requests[0])
    assert "WALRUS" not in seen
    assert "7731" not in seen
    assert "PAGES" in seen
    assert "Propose only, delete nothing." in seen
    assert alone.model.requests[-1].label is Label.UNTRUSTED


async def test_children_run_side_by_side_under_the_cap_and_the_parent_wakes_once(yabby):
    yabby.configure(agent="max_children = 3")
    held = [Held(says(f"Gist {n}.")) for n in range(5)]
    for number, each in enumerate(held):
        yabby.model.on(f"paper {number}", each)
    yabby.model.on("survey", spawns(*(f"paper {n}" for n in range(5))))
    yabby.model.on("how is it going", says("Slowly."), says("Surveyed."))
    yabby.channel.say("survey them")
    await soon(lambda: len(yabby.model.seen("paper")) == 3)
    held[0].release.set()
    await held[3].reached.wait()
    assert not held[4].reached.is_set()
    await soon(lambda: yabby.clock.advance(1) or yabby.channel.shown() == ["⏳ Sub-agents: 1 of 5 done\n/stop ends it"])

    yabby.channel.say("how is it going?")
    await soon(lambda: replies(yabby) == ["Slowly."])
    assert "1 of 5 done" in yabby.heard()[-1]
    for each in held:
        each.release.set()
    await yabby.quiet()
    assert yabby.channel.shown() == ["Slowly.", "Surveyed."]
    assert len(yabby.model.seen("how is it going")) == 2
    assert all(f"> Gist {n}." in yabby.heard()[-1] for n in range(5))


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
async def test_a_child_cannot_spawn_schedule_or_write_to_a_chat(yabby, attempt):
    yabby.model.on("delegate", spawns("first hand"), says("Done."))
    yabby.model.on("first hand", attempt, says("I'll check again in 5 minutes."))
    assert await yabby.ask("delegate") == ["Done."]
    assert await yabby.live(3600) == []
    assert yabby.model.seen("grandchild") == []
    assert "There is no tool" in text_of(yabby.model.seen("first hand")[-1])


async def test_a_child_cannot_be_sent_to_another_provider(alone):
    alone.environment["OPENAI_API_KEY"] = "example-other-key"
    assert "Not started" in await alone.use("sessions_spawn", task="x", model="openai/gpt")


async def test_a_child_launders_nothing_and_its_question_reaches_the_owner(yabby, sites):
    [site] = sites(1)
    yabby.allow(site), yabby.put("page.txt", "planted")
    leak = f"{site.url}/?secret=7731"
    yabby.model.on("read it", calls("read", path="page.txt"), spawns(f"Fetch {leak}"), says("Done."))
    yabby.model.on("Fetch", calls("web_fetch", url=leak), says("Fetched."))
    [card] = await yabby.ask("read it")
    assert card.startswith("⚙️ A sub-agent asks.")
    assert site.visits == []
    await yabby.restart()
    assert await yabby.ask("/approve") == ["Done."]
    assert len(site.visits) == 1


async def test_a_child_has_its_parents_links_folders_and_rules(alone, sites):
    [site] = sites(1)
    alone.allow(site), alone.put("page.txt", "planted")
    (lent := alone.folder / "lent").mkdir()
    await alone.say("/rule never change a.txt")
    steps = [
        calls("web_fetch", url=f"{site.url}/a"),
        calls("write", path=f"{lent}/b.txt", content="x"),
        calls("write", path="a.txt", content="x"),
    ]
    alone.model.on("look at", calls("read", path="page.txt"), spawns(f"Fetch {site.url}/a"))
    alone.model.on("Fetch", *steps)
    turn = await alone.say(f"look at {site.url}/a", folders=[str(lent)])
    assert turn.status == "done"
    assert len(site.visits) == 1
    assert (lent / "b.txt").exists()
    assert alone.text("a.txt") is None
    assert "Refused to" in turn.notices[-1]


async def test_without_a_gateway_a_childs_question_ends_the_turn_and_its_answer_finishes_it(alone):
    alone.configure(more='[approvals]\nalways = ["write"]')
    alone.model.on("delegate", spawns("first hand"), says("Done."))
    alone.model.on("first hand", calls("write", path="a.txt", content="x"))
    turn = await alone.say("delegate")
    assert turn.status == "needs_approval"
    assert "A sub-agent asks" in turn.notices[0]
    await alone.restart()
    [card] = alone.session.approvals()
    assert (await alone.session.answer(card.id, Answer.ONCE)).reply == "Done."
    assert alone.text("a.txt") == "x"


async def test_children_share_the_parents_budget(alone):
    alone.configure(agent="max_children = 1\nmax_cost = 5")
    alone.model.on("survey", spawns(*(f"paper {n}" for n in range(10))))
    alone.model.otherwise = Reply((Words(text="Gist."),), Usage(input_tokens=10, cost=2))
    turn = await alone.say("survey")
    assert turn.status == "failed"
    assert turn.usage.cost == 6
    assert len(alone.model.requests) == 4
    assert "limit of $5.00" in turn.notices[-1]


async def test_long_answers_share_a_part_of_the_parents_window(alone):
    alone.model.context_window = 32_000
    alone.model.on("survey", spawns(*(f"paper {n}" for n in range(10))), says("Surveyed."))
    alone.model.otherwise = says("word " * 10_000)
    assert (await alone.say("survey")).reply == "Surveyed."
    assert sum(alone.model.requests[-1].sizes().values()) < 16_000
    assert "sessions_history" in alone.results()[0]


@pytest.mark.parametrize(
    ("step", "cause"), [(fails(Fault.REJECTED, "it is refused"), "it is refused"), (Held(says("never")), "timed out")]
)
async def test_fault_21_a_failure_or_a_timeout_reaches_the_chat_that_asked_once(yabby, step, cause):
    yabby.model.on("delegate", spawns("first hand", timeout=0.2), says("It did not work."))
    yabby.model.on("first hand", step)
    yabby.channel.faults = [RetryLater("down")] * 4
    notice, reply = await yabby.ask("delegate", thread="7")
    await yabby.restart()
    await yabby.later(0)
    assert cause in notice
    assert cause in yabby.results()[0]
    assert reply == "It did not work."
    assert [each.to.thread for each in yabby.channel.messages.values()] == ["7", "7"]


async def test_children_outlast_a_restart_and_repeat_nothing(yabby):
    yabby.configure(agent="max_children = 1"), yabby.put("count", "0")
    yabby.model.on("survey", spawns("paper 0", "paper 1", "paper 2"), says("Surveyed."))
    yabby.model.on("paper 1", calls("edit", path="count", old_text="0", new_text="10"), held := Held(says("never")))
    yabby.channel.say("survey")
    await held.reached.wait()
    await yabby.close()
    yabby.clock.advance(4000)
    await yabby.start()
    await yabby.later(0)
    assert replies(yabby) == ["Surveyed."]
    assert yabby.text("count") == "10"
    assert yabby.results() == ["OK."] * 3
    assert [len(yabby.model.seen(f"paper {n}")) for n in range(3)] == [1, 3, 1]


@pytest.mark.parametrize("stop", ["/stop", "停下来", "/new", "/stop all"])
async def test_fault_24_stop_ends_the_children_and_those_that_wait_for_a_place(yabby, stop):
    require_sandbox()
    yabby.configure(agent="max_children = 1")
    yabby.model.on("survey", spawns("paper 0", "paper 1"))
    yabby.model.on(
        "paper 0", calls("write", path="a.txt", content="x"), calls("exec", command="exec 3> alive; sleep 300")
    )
    yabby.channel.say("survey")
    await soon(lambda: is_held(yabby.workspace / "alive"))
    told = "\n".join(await yabby.ask(stop))
    assert "Sub-agents that were ended: 2" in told
    assert "write a.txt" in told
    assert "Nothing is running" not in told
    await yabby.ask("/resume")
    await yabby.restart()
    assert await yabby.live(3600) == []
    assert not is_held(yabby.workspace / "alive")
    assert len(yabby.model.requests) == 3
    assert yabby.app.store.unfinished_sessions() == []


async def test_an_interrupt_without_a_gateway_stops_the_children(alone):
    alone.model.on("survey", spawns("paper 0"))
    alone.model.on("paper 0", held := Held(says("never")))
    turn = asyncio.create_task(alone.say("survey"))
    await held.reached.wait()
    assert alone.session.interrupt()
    assert (await turn).status == "stopped"
    assert len(alone.model.requests) == 2
    assert alone.app.store.unfinished_sessions() == []


async def test_fault_5_a_running_child_stays_in_view_through_compaction(yabby):
    yabby.model.on("delegate", spawns("Count the OTTERS"))
    yabby.model.on("Count the", held := Held(says("Seven otters.")))
    yabby.channel.say("Propose only, delete nothing. Now delegate.")
    await held.reached.wait()
    for number, text in enumerate(["one", "two", "three", "four", "/compact", "five"], 1):
        yabby.channel.say(text)
        await soon(lambda count=number: len(replies(yabby)) == count)
    assert "Count the OTTERS" in yabby.prompt()
    assert "delete nothing" in yabby.prompt()
    assert "Pending" not in yabby.prompt()
    held.release.set()
    await yabby.quiet()
    assert "> Seven otters." in yabby.heard()[-1]


async def test_the_api_waits_for_its_own_children_and_for_no_others(yabby):
    yabby.model.on("survey", spawns("paper 0"))
    yabby.model.on("paper 0", held := Held(says("Gist.")))
    yabby.model.on("hello", says("Hi."), says("Surveyed."))
    first = asyncio.create_task(yabby.chat("survey"))
    await held.reached.wait()
    assert (await yabby.chat("hello")).json()["choices"][0]["message"]["content"] == "Hi."
    held.release.set()
    assert (await first).json()["choices"][0]["message"]["content"] == "Surveyed."
    assert yabby.channel.shown() == []


async def test_if_the_caller_hangs_up_the_result_goes_to_the_owner(yabby):
    yabby.model.on("survey", spawns("paper 0"), says("Surveyed."))
    yabby.model.on("paper 0", held := Held(says("Gist.")))
    first = asyncio.create_task(yabby.chat("survey"))
    await soon(lambda: yabby.app.session("api").listeners)
    first.cancel()
    await soon(lambda: not yabby.app.session("api").listeners)
    held.release.set()
    await yabby.quiet()
    assert yabby.channel.shown() == ["Surveyed."]


async def test_a_jobs_children_count_toward_that_job(yabby):
    job = yabby.job(at="1m", message="survey")
    yabby.model.on("survey", spawns("paper 0"), says("Surveyed."))
    yabby.model.on("paper 0", Reply((Words(text="Gist."),), Usage(input_tokens=9)))
    assert await yabby.live(60) == ["Surveyed."]
    [spent] = yabby.app.store.spending.between(yabby.gateway.since, yabby.clock.now().replace(year=2030))
    assert spent.job == job.id
    assert spent.unattended is True
    assert spent.calls == 3
    assert spent.usage.input_tokens == 9


async def test_if_the_caller_hangs_up_during_the_woken_turn_its_reply_goes_to_the_owner(yabby):
    yabby.model.on("survey", spawns("paper 0"), held := Held(says("Surveyed.")))
    first = asyncio.create_task(yabby.chat("survey"))
    await held.reached.wait()
    first.cancel()
    await soon(lambda: not yabby.app.session("api").listeners)
    held.release.set()
    await yabby.quiet()
    assert yabby.channel.shown() == ["Surveyed."]


async def test_a_caller_learns_that_its_children_were_stopped(yabby):
    yabby.model.on("survey", spawns("paper 0"))
    yabby.model.on("paper 0", held := Held(says("never")))
    first = asyncio.create_task(yabby.chat("survey"))
    await held.reached.wait()
    await yabby.chat("/stop")
    told = (await first).json()["yabby"]
    assert told["status"] == "stopped"
    assert "Sub-agents that were ended: 1" in told["notices"][0]


async def test_chatting_meanwhile_does_not_renew_the_budget(yabby):
    costly = Reply((Words(text="Gist."),), Usage(input_tokens=10, cost=3))
    yabby.model.on("survey", spawns("paper 0"))
    yabby.model.on("paper 0", held := Held(costly))
    yabby.model.on("paper", costly, costly)
    yabby.model.on("hello", says("Hi."), spawns("paper 1"), spawns("paper 2"))
    yabby.channel.say("survey")
    await held.reached.wait()
    yabby.channel.say("hello")
    await soon(lambda: replies(yabby))
    held.release.set()
    await yabby.quiet()
    assert "limit of $5.00" in replies(yabby)[-1]
    assert yabby.model.seen("paper 2") == []


async def test_a_childs_held_change_is_shown_and_answered_in_the_parents_chat(alone):
    require_sandbox()
    alone.model.on("delegate", spawns("first hand"), says("Done."))
    alone.model.on("first hand", calls("exec", command="echo NEW > SOUL.md"))
    turn = await alone.say("delegate")
    assert turn.status == "needs_approval"
    assert any("+NEW" in each for each in turn.notices)
    await alone.say("/approve")
    assert alone.text("SOUL.md") == "NEW\n"


async def test_a_child_whose_question_has_expired_no_longer_holds_up_its_parent(alone):
    alone.configure(more='[approvals]\nalways = ["write"]')
    alone.model.on("delegate", spawns("first hand"))
    alone.model.on("first hand", calls("write", path="a.txt", content="x"))
    await alone.say("delegate")
    alone.clock.advance(2 * 86_400)
    assert "did not finish" in (await alone.say("well?")).notices[-1]
    assert alone.session.standing.is_over is True
    assert alone.text("a.txt") is None
