"""Old runs leave the home, except for what undo, the usage totals and the owner still need."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest

from support.scheduling import DAY, HOUR
from support.session_requests import undo_changes
from support.skips import require_sandbox
from yabby.core.values import Usage
from yabby.features.activity.items import ActivityReader
from yabby.features.jobs.store import JobStore
from yabby.features.memory.forget import Forget
from yabby.store.event_reader import END
from yabby.store.snapshots.store import Snapshots
from yabby.testing import calls, says

EVERY = 10 * DAY
KEPT = 4
"""The runs of the last 30 days."""


@pytest.fixture(autouse=True)
def _few_records(monkeypatch):
    require_sandbox()
    monkeypatch.setattr("yabby.features.jobs.store.ALWAYS_KEPT", 2)


async def run_times(gateway, count, *replies):
    for _ in range(count):
        gateway.model.script(*replies)
        await gateway.advance_clock(EVERY)


def checks(command="df -h", reply="NO_REPLY"):
    return calls("exec", command=command), says(reply)


def events(gateway, key, kind):
    return [each.event for each in gateway.app.store.journal("main", key).entries() if each.event.kind == kind]


def rows(gateway, table, database="state"):
    with closing(sqlite3.connect(gateway.root / f"{database}.db")) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize("command", ["df -h", "date +%N > state.txt", "seq 500 > state.txt; date +%N >> state.txt"])
async def test_heartbeats_that_run_a_command_stop_adding_rows(gateway_home, command, monkeypatch):
    complete = gateway_home.model.complete

    async def taking_a_second(*arguments):  # so that a run's two writes are not at the same moment
        gateway_home.clock.advance(1)
        return await complete(*arguments)

    monkeypatch.setattr(gateway_home.model, "complete", taking_a_second)
    gateway_home.configure(agent='heartbeat = "10d"\nactive_hours = "00:00-24:00"\nreflection = "off"')
    gateway_home.put("HEARTBEAT.md", "- Look at the disk.\n")
    await gateway_home.start()
    await gateway_home.advance_clock(0)

    def counts():
        in_snapshots = {x: rows(gateway_home, x, "snapshots") for x in ("change_sets", "changes", "copies", "replaced")}
        return in_snapshots | {each: rows(gateway_home, each) for each in ("events", "runs", "acts")}

    twice = calls("exec", command=command), *checks(command, "HEARTBEAT_OK")
    await run_times(gateway_home, 9, *twice)
    before = counts()
    await run_times(gateway_home, 3, *twice)
    assert counts() == before
    assert len(gateway_home.runs("heartbeat:main")) == KEPT - 1  # by those seconds, the oldest is over 30 days old
    assert gateway_home.channel.shown() == []


async def test_a_silent_script_leaves_nothing_and_neither_does_one_that_wakes_a_silent_model(idle_gateway, monkeypatch):
    monkeypatch.setattr("yabby.features.jobs.pruning.CONVERSATIONS_AT_A_TIME", 3)
    silent, waking = (
        idle_gateway.job(every="10d", command="true"),
        idle_gateway.job(every="10d", command="echo 7", message="Is it news?"),
    )
    with monkeypatch.context() as patch:
        patch.setattr("yabby.features.jobs.store.ALWAYS_KEPT", 100)
        await run_times(idle_gateway, 7, says("NO_REPLY"))
    await idle_gateway.advance_clock(DAY)
    for job in (silent, waking):
        assert len(events(idle_gateway, job.key, "tool_started")) == len(idle_gateway.runs(job)) == KEPT - 1


async def test_a_run_that_spoke_keeps_its_words_and_calls_but_not_its_prompt_or_long_results(idle_gateway):
    job = idle_gateway.job(every="10d", message="Look")
    await run_times(idle_gateway, 1, *checks("seq 1000", "The disk is full."))
    await run_times(idle_gateway, 6, *checks())
    assert len(events(idle_gateway, job.key, "prompt_frozen")) == KEPT
    result = events(idle_gateway, job.key, "tool_finished")[0].text
    assert result.startswith("1\n2\n3\n")
    assert len(result) == 301
    assert result.endswith("…")
    [*_, oldest], _ = await idle_gateway.app.services.call(ActivityReader).items(END, None)
    assert oldest.reply == "The disk is full."
    assert [each.action.target for each in oldest.calls] == ["seq 1000"]
    assert idle_gateway.app.store.audit.latest(100, key=job.key)[0].outcome == "ok"
    for page in ("/", "/xray"):
        response = await idle_gateway.http.get(page, params={"agent": "main", "session": job.key})
        assert response.status_code == 200
    assert "The disk is full." in (await idle_gateway.http.get("/", params={"agent": "main", "session": job.key})).text

    await idle_gateway.session.run(Forget("disk is full"))
    assert "disk is full" not in idle_gateway.everything_stored()


async def test_what_a_script_reported_stays_whole(idle_gateway):
    job = idle_gateway.job(every="10d", command="seq 200")
    await run_times(idle_gateway, 6)
    assert [each.text.split()[-1] for each in events(idle_gateway, job.key, "tool_finished")] == ["200"] * 6


async def test_a_silent_run_that_did_more_than_run_commands_stays(idle_gateway):
    job = idle_gateway.job(every="10d", message="Look")
    await run_times(idle_gateway, 1, calls("remember", text="The disk is new."), says("NO_REPLY"))
    await run_times(idle_gateway, 6, *checks())
    assert [each.tool for each in events(idle_gateway, job.key, "tool_started")] == ["remember", *["exec"] * KEPT]


async def test_a_run_in_which_the_owner_wrote_stays_whole(idle_gateway):
    job = idle_gateway.job(every="10d", message="Look")
    await run_times(idle_gateway, 1, *checks())
    await idle_gateway.say("What did you find?", session=job.key)
    before = idle_gateway.app.store.journal("main", job.key).entries()
    await run_times(idle_gateway, 6, *checks())
    assert idle_gateway.app.store.journal("main", job.key).entries()[: len(before)] == before


async def test_undo_still_leads_back_to_what_the_owner_wrote_and_to_a_change_that_was_made_once(idle_gateway):
    idle_gateway.put("log.txt", "by the owner\n"), idle_gateway.put("once.txt", "as it was\n")
    job = idle_gateway.job(every="10d", message="Look")
    await run_times(idle_gateway, 3, *checks("echo run >> log.txt"))
    await run_times(idle_gateway, 1, *checks("echo run >> log.txt; echo more >> once.txt"))
    await run_times(idle_gateway, 6, *checks("echo run >> log.txt"))
    sets = idle_gateway.app.services[Snapshots].change_sets()
    assert len(sets) == len(events(idle_gateway, job.key, "tool_started")) == KEPT + 2
    lengths = []
    for _ in sets:
        await undo_changes(idle_gateway.session)
        lengths.append(idle_gateway.text("log.txt").count("run"))
    assert lengths == [9, 8, 7, 6, 3, 0]
    assert idle_gateway.text("log.txt") == "by the owner\n"
    assert idle_gateway.text("once.txt") == "as it was\n"


async def test_what_the_owner_wrote_between_two_runs_can_still_be_restored(idle_gateway):
    idle_gateway.job(every="10d", message="Look")
    overwrites = checks("date +%N > state.txt")
    await run_times(idle_gateway, 2, *overwrites)
    idle_gateway.put("state.txt", "by the owner\n")
    await run_times(idle_gateway, 7, *overwrites)
    await idle_gateway.ask("/undo 3 all")
    assert idle_gateway.text("state.txt") == "by the owner\n"


async def test_the_usage_of_each_day_stays_the_same_in_fewer_rows(idle_gateway):
    job, start = idle_gateway.job(every="6h", message="Look"), idle_gateway.clock.now().replace(hour=16, minute=0)
    idle_gateway.model.otherwise = replace(says("NO_REPLY"), usage=Usage(input_tokens=100, output_tokens=5, cost=0.125))
    await idle_gateway.run_for(2 * DAY + HOUR)
    await idle_gateway.ask(f"/jobs pause {job.id}")

    def days():
        spending = idle_gateway.app.store.spending
        return [spending.between(start + timedelta(back - 1), start + timedelta(back)) for back in range(3)]

    before = days()
    assert [each.calls for [each] in before] == [1, 4, 3]
    await idle_gateway.advance_clock(40 * DAY)
    assert days() == before
    assert rows(idle_gateway, "spending") == 3


async def test_runs_whose_records_an_earlier_release_deleted_are_pruned_too(idle_gateway, monkeypatch):
    job = idle_gateway.job(every="10d", message="Look")
    with monkeypatch.context() as patch:
        patch.setattr("yabby.features.jobs.store.ALWAYS_KEPT", 100)
        await run_times(idle_gateway, 7, *checks())
    for each in idle_gateway.runs(job)[:3]:
        idle_gateway.app.services[JobStore].drop_run(each.id)
    assert len(events(idle_gateway, job.key, "tool_started")) == 7
    await idle_gateway.restart()
    await idle_gateway.advance_clock(0)
    assert len(events(idle_gateway, job.key, "tool_started")) == KEPT
