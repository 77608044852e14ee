"""state.db: what it keeps apart, what it survives, and what later releases must still read."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from support.homes import Home
from support.paths import FORMATS
from support.session_requests import answer_approval
from yabby.core.errors import YabbyError
from yabby.core.events import Answer, NoticeGiven, ToolFinished, Unreadable
from yabby.core.values import Label
from yabby.features.jobs.service import JobService
from yabby.shared.open_approvals import OpenApprovals
from yabby.store import codec
from yabby.store.migrations import MIGRATIONS, SNAPSHOT_MIGRATIONS
from yabby.store.store import Store
from yabby.testing import FakeClock, calls, says


def sql(home, script, name="state"):
    with closing(sqlite3.connect(home.root / f"{name}.db")) as database:
        database.executescript(script)


async def test_fault_3_keys_that_look_alike_stay_apart(home):
    keys = ["tg:x_y", "tg:x:y", "TG:x_y", "tg:x%y", "../x", "群", "'; DROP TABLE events; --"]
    for number, key in enumerate(keys):
        await home.say(f"word{number}", session=key)
    await home.restart()
    for number, key in enumerate(keys):
        await home.say("again", session=key)
        assert home.prompt().count("\nword") == 1
        assert f"word{number}" in home.prompt()


@pytest.mark.parametrize("seq", range(1, 10))
async def test_fault_3_a_record_cut_in_half_loses_only_itself(home, seq):
    home.put("count", "0")
    home.model.script(calls("edit", path="count", old_text="0", new_text="10"), says("Counted."))
    await home.say("first")
    await home.say("second")
    await home.restart()
    sql(home, f"UPDATE events SET payload = substr(payload, 1, length(payload) / 2) WHERE seq = {seq}")

    turn = await home.say("third")
    assert turn.reply == "OK."
    assert home.text("count") == "10"
    assert len(home.events(Unreadable)) == 1
    assert "second" in home.prompt()
    assert "personal agent" in home.prompt()


async def test_fault_3_a_write_cut_off_by_a_power_failure_loses_only_itself(home, tmp_path):
    await home.say("first")
    await home.say("second")
    after = Home(tmp_path / "after")
    shutil.copy(home.root / "state.db", after.root)
    (after.root / "state.db-wal").write_bytes((home.root / "state.db-wal").read_bytes()[:-1000])

    assert (await after.say("third")).reply == "OK."
    assert "first" in after.prompt()
    assert "second" in after.prompt()
    await after.close()


async def test_fault_1_a_result_without_a_call_is_left_out(home):
    await home.say("first")
    orphan = ToolFinished(call_id="nobody", outcome="ok", text="ORPHAN", label=Label.OWNER)
    home.session.journal.append(home.clock.now(), orphan)
    assert (await home.say("hi")).reply == "OK."
    assert "ORPHAN" not in home.prompt()


async def test_a_writer_that_missed_an_event_is_refused(home):
    one, other = home.app.store.journal("main", "k"), home.app.store.journal("main", "k")
    one.append(home.clock.now(), NoticeGiven(text="one"))
    with pytest.raises(YabbyError, match="Another process"):
        other.append(home.clock.now(), NoticeGiven(text="other"))
    other.refresh()
    assert other.events == [NoticeGiven(text="one")]


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "state.db"
    path.write_text("not a database, but somebody's notes\n" * 50)
    with pytest.raises(YabbyError, match=r"state\.db cannot be used: file is not a database"):
        Store(path, FakeClock())
    assert path.read_text() == "not a database, but somebody's notes\n" * 50


async def test_what_a_newer_yabby_wrote_is_refused(home):
    await home.say("hello")
    await home.restart()
    sql(home, "PRAGMA user_version = 99")
    with pytest.raises(YabbyError, match="newer yabby"):
        await home.say("hello")


async def test_migrations_run_in_order_and_a_failed_one_changes_nothing(home, monkeypatch):
    await home.say("kept")
    await home.restart()
    later = [["CREATE TABLE a (x)"], ["INSERT INTO a VALUES (1)", "not sql"]]
    monkeypatch.setattr("yabby.store.store.MIGRATIONS", [*MIGRATIONS, *later])
    with pytest.raises(YabbyError, match="syntax error"):
        await home.say("hello")
    later[1].pop()
    await home.say("hello")
    assert "kept" in home.prompt()
    with closing(sqlite3.connect(home.root / "state.db")) as database:
        assert database.execute("SELECT x FROM a").fetchall() == [(1,)]


def test_an_older_event_is_upgraded_as_it_is_read(monkeypatch):
    monkeypatch.setattr(NoticeGiven, "version", 2)
    monkeypatch.setitem(codec.UPGRADES, ("notice_given", 1), lambda old: {"text": old["words"]})
    assert codec.decode("notice_given", 1, "owner", '{"words": "hi"}') == NoticeGiven(text="hi")


def test_every_older_version_of_an_event_has_an_upgrade():
    needed = {(kind, older) for kind, each in codec.EVENT_TYPES.items() for older in range(1, each.version)}
    assert needed == set(codec.UPGRADES)


@pytest.mark.parametrize("number", range(1, len(MIGRATIONS) + 1))
async def test_every_released_format_opens_whole_and_goes_on(home, number):
    assert (FORMATS / f"snapshots-{len(SNAPSHOT_MIGRATIONS)}.sql").exists()
    sql(home, (FORMATS / f"state-{number}.sql").read_text("utf-8"))
    snapshots_format = {1: 1, 2: 1, 3: 1, 4: 2, 5: 2, 6: 3, 7: 4}[number]
    sql(home, (FORMATS / f"snapshots-{snapshots_format}.sql").read_text("utf-8"), "snapshots")
    with closing(sqlite3.connect(home.root / "state.db")) as database:
        kinds = [kind for (kind,) in database.execute("SELECT kind FROM events WHERE session = 1 ORDER BY seq")]
    assert [each.event.kind for each in home.session.journal.entries()] == kinds
    if number == len(MIGRATIONS):
        assert set(kinds) == codec.EVENT_TYPES.keys() - {"unreadable"}
    assert [str(each.predicate) for each in home.app.store.rules("main").all()] == ["ask: mail, delete"]
    assert home.app.store.bindings.all()["TOKEN"].sites == ("example.org",)
    assert len(home.app.store.grants.all()) == 5

    asked, held = home.app.services[OpenApprovals].all()
    assert (await answer_approval(home.session, asked.id, Answer.ONCE)).reply == "OK."
    assert "我叫小林" in home.prompt()
    await answer_approval(home.session, held.id, Answer.ONCE)
    await home.say("/undo 1")
    assert [home.text(name) for name in ("SOUL.md", "TOOLS.md", "a.txt")] == ["Be brief.", "held\n", "six times seven"]


async def test_format_2_keeps_its_inbox_outbox_and_audience(gateway_home):
    sql(gateway_home, (FORMATS / "state-2.sql").read_text("utf-8"))
    gateway_home.put("MEMORY.md", "locker 7731")
    gateway_home.channel.say("taken before", "guest", id="seen")
    await gateway_home.start()
    await gateway_home.wait_until_idle()
    assert gateway_home.channel.shown("guest") == ["↻ This may be a repeat.\n你好", "OK."]
    assert "still waiting" in gateway_home.prompt()
    assert "7731" not in gateway_home.prompt()
    assert [each.person for each in gateway_home.app.store.pairings.all()] == ["stranger"]


async def test_format_3_keeps_its_jobs_runs_and_sub_agents(gateway_home):
    sql(gateway_home, (FORMATS / "state-3.sql").read_text("utf-8"))
    gateway_home.model.on("count the otters", says("Seven."))
    gateway_home.model.on("delegate", says("There are seven."))
    gateway_home.model.on("read the news", says("No news."))
    await gateway_home.start()
    await gateway_home.advance_clock(0)
    assert {"There are seven.", "No news."} <= set(gateway_home.channel.shown())
    assert await gateway_home.advance_clock(3600) == ["喝茶"]
    assert [(x.job.name, x.state) for x in gateway_home.app.services[JobService].own()] == [
        ("news", "active"),
        ("disk", "paused"),
    ]
    assert [each.status for each in gateway_home.runs("0000000b")] == ["missed", "ok"]


def test_calls_from_before_format_3_count_in_the_usage(cli_home):
    sql(cli_home, (FORMATS / "state-2.sql").read_text("utf-8"))
    sql(cli_home, "UPDATE events SET at = strftime('%s', 'now') - 1")
    with closing(sqlite3.connect(cli_home.root / "state.db")) as database:
        rows = database.execute("SELECT payload FROM events WHERE kind IN ('model_replied', 'model_consulted')")
        tokens = [json.loads(payload)["usage"]["input_tokens"] for (payload,) in rows]
    [total] = cli_home.json("usage", "--by", "agent")
    assert total["calls"] == len(tokens)
    assert total["input_tokens"] == sum(tokens)
