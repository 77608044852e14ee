"""What cannot be undone asks first, and the copies for undo keep to their room."""

import asyncio
import os
import shutil
import tarfile
import tempfile
import threading
from collections import namedtuple
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.homes import Home
from support.polling import eventually
from support.skips import require_sandbox
from yabby.core.errors import UsageError
from yabby.features.backup import archive
from yabby.runtime.changes import copy_budget
from yabby.runtime.changes.copier import SnapshotCopier
from yabby.sandbox.shell import Shell
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.snapshots.store import Snapshots
from yabby.testing import calls, says

Disk = namedtuple("Disk", "total used free")


@pytest.fixture(autouse=True)
def _sandbox():
    require_sandbox()


async def run(home, *commands, **options):
    home.model.script(*(calls("exec", command=each) for each in commands), says("Done."))
    return await home.say("do it", **options)


def film(path, size=150_000_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"the only copy")
    os.truncate(path, size)
    return path


def is_whole(path):
    with path.open("rb") as file:
        return file.read(13) == b"the only copy" and path.stat().st_size == 150_000_000


def stored(home):
    return b"".join(each.read_bytes() for each in home.root.glob("snapshots.db*"))


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


DEEDS = ["rm {0}", "echo x > {0}", "mv {1} {0}", "truncate -s 1 {0}", "echo x >> {0}", "rm -f *", "write"]


@settings(max_examples=25)
@given(
    sizes=st.lists(st.sampled_from([1, 300, 9_000, 40_000, 120_000, 600_000]), min_size=2, max_size=6),
    cap=st.sampled_from([0.002, 0.1, 0.5, 2000]),
    free=st.sampled_from([0, 100_000, 1_000_000, 10**11]),
    deeds=st.lists(st.tuples(st.sampled_from(DEEDS), st.integers(0, 5)), min_size=1, max_size=3),
)
def test_whatever_is_destroyed_unasked_can_be_undone(sizes, cap, free, deeds):
    async def check(home):
        home.configure(top=f"undo_megabytes = {cap}")
        for number, size in enumerate(sizes):
            home.put(f"d/{number}", bytes([65 + number]) * size)
        before = contents(home.workspace / "d")
        for deed, at in deeds:
            names = at % len(sizes), (at + 1) % len(sizes)
            if deed == "write":  # twice, since the first only shows what is there
                home.model.script(*[calls("write", path=f"d/{names[0]}", content="x") for _ in range(2)])
            else:
                home.model.script(calls("exec", command=f"cd d; {deed.format(*names)}"))
        if (await home.say("do it")).status == "needs_approval":
            await home.say("/stop")
        if contents(home.workspace / "d") != before:
            await home.say("/undo")
        after = contents(home.workspace / "d")
        await home.close()
        assert {name: after.get(name) for name in before} == before

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(shutil, "disk_usage", return_value=Disk(10**12, 0, free)),
        mock.patch.object(copy_budget, "MAX_FILE_BYTES", 500_000),
    ):
        asyncio.run(check(Home(Path(folder))))


@pytest.mark.parametrize(
    "command", ["rm film", "echo x > film", "cp note film", "mv note film", "echo x >> film; true"]
)
@pytest.mark.parametrize("answer", ["/approve", "/deny"])
async def test_a_command_that_would_destroy_a_large_file_asks_and_then_runs_whole(home, command, answer):
    video, note = film(home.workspace / "film"), home.put("note", "x")
    turn = await run(home, f"echo once >> log; {command}")
    assert turn.status == "needs_approval"
    assert "film for good" in home.app.services[OpenApprovals].all()[0].reason
    assert is_whole(video)
    assert note.exists()
    assert home.text("log") is None

    await home.restart()
    await home.say(answer)
    assert (video.exists() and is_whole(video)) == (answer == "/deny")
    assert home.text("log") == ("once\n" if answer == "/approve" else None)
    assert home.app.services[OpenApprovals].all() == []


async def test_write_asks_before_it_replaces_a_large_file(home):
    video = film(home.workspace / "film")
    home.model.script(*(calls("write", path="film", content="x") for _ in range(2)))
    assert (await home.say("go")).status == "needs_approval"
    assert is_whole(video)
    await home.say("/approve")
    assert home.text("film") == "x"


async def test_a_rule_against_deleting_refuses_and_one_that_asks_costs_one_card(home):
    video = film(home.workspace / "film")
    await home.say("/rule never delete files")
    await run(home, "rm film")
    assert "forbids" in home.results()[-1]
    assert is_whole(video)

    (rules := home.app.store.rules("main")).remove(str(rules.all()[0].id))
    await home.say("/rule ask before deleting files")
    await run(home, "rm film")
    turn = await home.say("/approve")
    assert turn.status == "done"
    assert not video.exists()
    assert turn.notices == ["The change to film cannot be undone: no copy had been kept."]


async def test_a_command_that_stops_at_its_first_error_costs_two_cards_at_most(home):
    for name in "abcde":
        film(home.workspace / "films" / name)
    await run(home, *["set -e; for each in films/*; do rm $each; done"] * 2)
    await home.say("/approve")
    assert "any other file" in home.app.services[OpenApprovals].all()[0].reason
    await home.say("/approve")
    assert os.listdir(home.workspace / "films") == []


async def test_always_lets_later_turns_replace_that_file_and_no_other(home):
    film(home.workspace / "nightly.tar")
    film(home.workspace / "film")
    rebuild = "echo new > nightly.tar; truncate -s 150M nightly.tar"
    await run(home, rebuild)
    await home.say("/approve always")
    assert (await run(home, rebuild)).status == "done"
    assert (await run(home, "rm film")).status == "needs_approval"


async def test_a_video_that_the_turn_has_made_is_rendered_again_unasked(home):
    render = "echo {} > out.mp4; truncate -s 150M out.mp4"
    turn = await run(home, render.format(1), render.format(2), "mv out.mp4 final.mp4", "rm final.mp4")
    assert turn.status == "done"
    assert not (home.workspace / "final.mp4").exists()


async def test_moving_a_large_file_does_not_make_it_the_turns_own(home):
    video = film(home.workspace / "film")
    assert (await run(home, "mv film mine", "rm mine")).status == "needs_approval"
    assert is_whole(video.with_name("mine"))


async def test_reading_a_large_database_does_not_ask(home):
    film(home.workspace / "film")
    script = "import sqlite3; sqlite3.connect('film').close(); print('read')"
    assert (await run(home, f'/usr/bin/python3 -c "{script}"')).status == "done"


async def test_where_the_sandbox_cannot_protect_a_file_commands_ask(home, monkeypatch):
    monkeypatch.setattr(Shell, "can_protect_files", False)
    assert (await run(home, "true")).status == "done"
    film(home.workspace / "film")
    assert (await run(home, "touch ran")).status == "needs_approval"
    await home.say("/approve")
    assert home.text("ran") == ""


async def test_a_background_shell_cannot_be_told_to_delete_what_came_after_its_start(home):
    started = await home.use("process", action="start", command="bash", wait=0)
    await home.say("hello")
    video = film(home.workspace / "film")
    key = started.split("Process ")[1].split()[0]
    home.model.script(calls("process", action="write", id=key, input="rm film\n", wait=1))
    assert (await home.say("go")).status == "needs_approval"
    assert is_whole(video)


async def test_undo_brings_back_a_small_file_that_a_large_one_has_replaced(home):
    home.put("a.mp4", "draft")
    home.put("b", "small")
    video = film(home.workspace / "film")
    await run(home, "truncate -s 150M a.mp4; mv film b")
    [notice] = (await home.say("/undo")).notices
    assert home.text("a.mp4") == "draft"
    assert home.text("b") == "small"
    assert is_whole(video)
    assert "a (set aside).mp4" in notice


async def test_photos_make_room_for_a_smaller_file_that_comes_later(home):
    home.configure(top="undo_megabytes = 4")
    for number in range(20):
        home.put(f"photos/{number}.jpg", os.urandom(200_000))
    await run(home, "true")
    for number in range(8):
        home.put(f"texts/{number}", f"{number}" * 60_000)
    assert (await run(home, "rm -r texts")).status == "done"
    await home.say("/undo")
    assert len(os.listdir(home.workspace / "texts")) == 8


async def test_photos_that_a_turn_has_sorted_leave_room_for_a_caption(home):
    home.configure(top="undo_megabytes = 2")
    for number in range(300):
        home.put(f"photos/{number}.jpg", os.urandom(4_000))
    await run(home, "mv photos sorted")
    home.put("captions", "Lisbon, 2019\n" * 20)
    assert (await run(home, "rm captions")).status == "done"
    await home.say("/undo")
    assert home.text("captions") == "Lisbon, 2019\n" * 20


async def test_all_folders_and_their_past_together_keep_to_the_cap(home):
    (lent := home.folder / "lent").mkdir()
    home.configure(top="undo_megabytes = 5", agent=f'folders = ["{lent}"]')
    for number in range(20):
        home.put(f"{number}.jpg", os.urandom(300_000))
        (lent / f"{number}.jpg").write_bytes(os.urandom(300_000))
    for _ in range(12):
        assert (await run(home, "head -c 100000 /dev/urandom | tee a b > /dev/null; date +%N >> b")).status == "done"
        assert len(stored(home)) < 5_000_000
    home.configure(top="undo_megabytes = 2", agent=f'folders = ["{lent}"]')
    await run(home, "true")
    assert len(stored(home)) < 2_000_000


async def test_raising_the_cap_gives_a_copy_to_a_file_that_had_none(home):
    home.configure(top="undo_megabytes = 0.1")
    home.put("a", "x" * 200_000)
    await run(home, "mv a b")
    home.configure()
    assert (await run(home, "rm b")).status == "done"
    await home.say("/undo")
    await home.say("/undo")
    assert home.text("a") == "x" * 200_000


async def test_a_folder_that_was_lent_once_leaves_only_what_undo_needs_and_that_for_a_week(home):
    (lent := home.folder / "lent").mkdir()
    (lent / "untouched").write_text("WALRUS")
    (lent / "deleted").write_text("PELICAN")
    await run(home, f"rm {lent}/deleted", folders=[str(lent)])
    assert b"WALRUS" not in stored(home)
    assert b"PELICAN" in stored(home)
    home.clock.advance(8 * 86400)
    await home.say("hello")
    assert b"PELICAN" not in stored(home)
    with pytest.raises(UsageError, match="nothing to undo"):
        await home.say("/undo")


async def test_a_chat_keeps_its_lent_folder_until_an_hour_after_its_last_turn(gateway_home):
    (lent := gateway_home.folder / "lent").mkdir()
    (lent / "a").write_text("WALRUS")
    await gateway_home.start()
    await run(gateway_home, "true", folders=[str(lent)], lends_again=True)
    assert b"WALRUS" in stored(gateway_home)
    await gateway_home.run_for(3700)
    await eventually(lambda: b"WALRUS" not in stored(gateway_home))


async def test_a_backup_has_the_workspaces_undo_and_nothing_of_a_lent_folder(home):
    (lent := home.folder / "lent").mkdir()
    (lent / ".env").write_text("PASSWORD=WALRUS")
    (lent / "old").write_text("PELICAN")
    home.configure(agent=f'folders = ["{lent}"]')
    home.put("mine", "keep")
    await run(home, f"rm mine {lent}/old")
    (home.folder / ".yabby-backup-killed").mkdir()
    archive.write(home.app.home, {}, backup := home.folder / "backup.tar.gz")
    with tarfile.open(backup) as packed:
        copies = packed.extractfile("home/snapshots.db").read()
    assert b"WALRUS" not in copies
    assert b"PELICAN" not in copies
    assert list(home.folder.glob(".yabby*")) == []

    restored = Home(home.folder / "restored")
    shutil.rmtree(restored.root)
    restored.root.mkdir()
    archive.unpack(backup, restored.root)
    await restored.say("/undo")
    assert restored.text("mine") == "keep"
    await restored.close()


async def test_a_first_snapshot_holds_up_no_other_chat_and_no_stop(home, monkeypatch):
    (lent := home.folder / "lent").mkdir()
    for number in range(6):
        (lent / f"{number}").write_bytes(os.urandom(3_000_000))
    home.configure(agent=f'folders = ["{lent}"]')
    copied, may_go_on, copy = [], threading.Event(), SnapshotCopier.copy

    def slow_copy(copier, batch):
        copied.append(batch)
        may_go_on.wait(30)
        copy(copier, batch)

    monkeypatch.setattr(SnapshotCopier, "copy", slow_copy)
    first = asyncio.create_task(run(home, "touch ran"))
    await eventually(lambda: copied)
    home.model.script(calls("write", path="note", content="x"))
    await home.say("hello", session="other")
    await home.say("hello", session="other")
    assert home.text("note") == "x"
    assert not first.done()

    home.session.interrupt()
    may_go_on.set()
    assert (await first).status == "stopped"
    assert len(copied) == 1
    assert home.text("ran") is None


async def test_the_draft_of_a_killed_write_is_removed_and_a_file_moved_to_such_a_name_is_not(home):
    name = ".yabby-99999999-0123456789ab.tmp"
    film(home.workspace / "film")
    await run(home, f"mv film {name}")
    draft = home.put(f"d/{name}", "half")
    await home.say("hello")
    assert not draft.exists()
    assert is_whole(home.workspace / name)


async def test_what_follows_a_refused_step_destroys_nothing_either(home):
    film(home.workspace / "video")
    render = "mkdir tmp; echo new > tmp/out; truncate -s 120M tmp/out"
    assert (await run(home, render, "rm video; mv tmp/out video; rm -rf tmp")).status == "needs_approval"
    await home.say("/approve")
    assert not (home.workspace / "tmp").exists()
    with (home.workspace / "video").open("rb") as file:
        assert file.read(3) == b"new"


@pytest.mark.parametrize("beside", ["a large new file", "a background command"])
async def test_a_command_that_could_not_be_put_back_is_not_repeated_and_the_model_may_do_the_rest(home, beside):
    video, command = film(home.workspace / "film"), "echo paid >> ledger; rm film"
    if beside == "a background command":
        await home.use("process", action="start", command="sleep 300", wait=0)
    else:
        command = f"truncate -s 120M packed; {command}"
    await run(home, command, "rm film")
    assert is_whole(video)
    assert (await home.say("/approve")).status == "done"
    assert "was not repeated" in home.results()[-2]
    assert home.text("ledger") != "paid\npaid\n"
    assert not video.exists()


async def test_what_the_owner_saves_while_a_command_runs_is_not_the_turns_to_destroy(home):
    turn = asyncio.create_task(run(home, "touch up; until [ -e go ]; do sleep 0.02; done", "rm thesis", "rm film"))
    await eventually(lambda: home.text("up") == "")
    video = film(home.workspace / "film")
    home.put("thesis", "a year's work")
    home.put("go", "")
    assert (await turn).status == "needs_approval"
    assert is_whole(video)
    await home.say("/stop")
    [interim] = [each for each in home.app.services[Snapshots].change_sets() if each.kind == "interim"]
    await home.say(f"/undo {interim.id}")
    assert home.text("thesis") == "a year's work"


async def test_a_video_that_a_script_was_seen_to_write_is_the_turns_own(home):
    home.put("render.sh", "exec 3> out.mp4; truncate -s 150M out.mp4; sleep 0.5")
    assert (await run(home, "sh render.sh", "sh render.sh --brighter")).status == "done"
