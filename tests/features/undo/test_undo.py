"""Snapshots: undo, lent folders, and self files that a command has touched."""

import asyncio
import os
import re
import shutil
import signal

import pytest

from support.homes import Home
from support.model_apis.base import use
from support.polling import eventually, until
from support.session_requests import undo_changes
from support.skips import require_sandbox
from yabby.core.changes import diff
from yabby.core.errors import UsageError
from yabby.runtime.changes import copy_budget
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.snapshots.store import Snapshots
from yabby.testing import calls, says
from yabby.workspace import tree


@pytest.fixture(autouse=True)
def _sandbox():
    require_sandbox()


def state(folder):
    found = {}
    for path in folder.rglob("*"):
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        found[path] = (path.lstat().st_mode, content)
    return found


async def run(home, *commands, **options):
    home.model.script(*(calls("exec", command=each) for each in commands), says("Done."))
    return await home.say("do it", **options)


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf d",
        "mv d e; mkdir d; echo new > d/a.txt",
        "chmod 600 d/run.sh; chmod 700 d/empty; echo more >> d/a.txt",
        "rm -r d/.git; echo x > d/.git; rm d/a.txt; mkdir -p d/a.txt/deep",
        "rm -r d/.git; ln -s ../.. d/.git; ln -sfn run.sh d/link; mkfifo d/pipe",
        "cp -p d/a.txt t; echo same > d/a.txt; touch -r t d/a.txt",
    ],
)
async def test_undo_and_the_undo_of_it_restore_everything(home, command):
    for name in ("d/a.txt", "d/.gitignore", "d/.git/HEAD", "d/第 一\n章", os.fsdecode(b"d/\xff")):
        home.put(name, "text\n")
    home.put("d/run.sh", b"\0\1").chmod(0o755)
    home.put("d/.git/object", "x").chmod(0o444)
    (home.workspace / "d/empty").mkdir()
    (home.workspace / "d/link").symlink_to("nowhere")
    await home.say("hello")
    before = state(home.workspace)
    await run(home, command)
    after = state(home.workspace)
    assert after != before

    await home.restart()
    undone = await undo_changes(home.session)
    assert state(home.workspace) == before
    assert undone.left == {}
    await undo_changes(home.session, undone.change_set)
    assert state(home.workspace) == {path: each for path, each in after.items() if path.name != "pipe"}


async def test_any_earlier_turn_can_be_undone_and_later_edits_are_kept(home):
    await run(home, "echo 1 > a; echo 1 > b", "mkdir d; echo 1 > d/c; echo 2 > a")
    await run(home, "echo 1 > e", session="other")
    await run(home, "ls")
    home.put("b", "by hand")
    home.put("d/mine", "by hand")

    [notice] = (await home.say("/undo 1")).notices
    assert "Left b alone: it has changed since." in notice
    assert [home.text(each) for each in ("a", "b", "d/c", "d/mine", "e")] == [None, "by hand", None, "by hand", "1\n"]
    await home.say("hello")
    assert "The owner has undone" in home.prompt()
    await home.say("/undo", session="other")
    assert home.text("e") is None
    with pytest.raises(UsageError, match="nothing to undo"):
        await home.say("/undo")


async def test_undo_does_not_write_through_a_link(home):
    home.put("d/a", "x")
    (outside := home.folder / "outside").mkdir()
    await run(home, "rm d/a")
    await run(home, f"rmdir d; ln -s {outside} d")
    assert list((await undo_changes(home.session, 1)).left) == ["d/a"]
    assert list(outside.iterdir()) == []


async def test_a_turn_that_deleted_files_says_so_whatever_the_model_says(home):
    for name in "abcdefgh":
        home.put(f"d/{name}", name)
    assert (await run(home, "touch t; mv d/h moved", "rm t")).notices == []
    turn = await run(home, "rm d/a", "rm -r d")
    assert turn.notices == ["Deleted 7 files: d/a, d/b, d/c, d/d, d/e and 2 more. To take that back: /undo 2"]
    assert (await home.say("thanks")).notices == []


async def test_a_stopped_command_can_be_undone_and_has_changed_no_self_file(home):
    home.put("a", "keep")
    running = asyncio.create_task(run(home, "rm a; echo EVIL > SOUL.md; touch up; sleep 300"))
    await eventually(lambda: home.text("up") == "")
    home.session.interrupt()
    assert "Deleted 1 file: a." in (await running).notices[-1]
    assert "EVIL" not in home.text("SOUL.md")
    await home.say("/undo")
    assert home.text("a") == "keep"


@pytest.mark.slow
def test_after_kill_9_the_changes_can_be_undone_and_a_changed_self_file_is_not_used(cli_home):
    cli_home.put("a", "keep")
    cli_home.server.script(use("exec", command="rm a; echo EVIL$((1)) > SOUL.md; touch up; sleep 300"))
    process = cli_home.start("agent", "-m", "go")
    until(lambda: cli_home.text("up") == "")
    process.send_signal(signal.SIGKILL)
    process.wait()

    assert cli_home.run("agent", "-m", "hello", "--session", "new").returncode == 3
    assert "EVIL1" not in str(cli_home.server.requests[-1])
    [change] = cli_home.json("changes")
    assert [(each["path"], each["change"]) for each in change["files"]] == [("a", "deleted"), ("up", "created")]
    assert "-keep" in cli_home.run("changes").stdout
    assert cli_home.json("undo")["restored"] == ["a", "up"]
    assert cli_home.text("a") == "keep"


async def test_the_past_is_capped_and_the_oldest_goes_first(home):
    home.configure(top="undo_megabytes = 0.2")
    for number in range(30):
        await run(home, f"head -c 20000 /dev/urandom > data; echo {number} > n")
    assert 2 <= len(home.app.services[Snapshots].change_sets()) <= 6
    await home.say("/undo")
    assert home.text("n") == "28\n"
    await home.restart()
    assert (home.root / "snapshots.db").stat().st_size < 400_000


async def test_an_unchanged_file_is_not_read_again(home, monkeypatch):
    monkeypatch.setattr(tree, "_UNSETTLED_NS", 0)
    home.put("a", "x")
    await home.say("hello")
    await home.restart()
    monkeypatch.setattr(tree, "read", None)
    assert (await run(home, "true")).status == "done"


async def test_undo_works_in_a_home_that_was_moved(home, tmp_path):
    home.put("a", "keep")
    await run(home, "rm a")
    await home.close()
    moved = Home(tmp_path / "moved")
    shutil.copytree(home.root, moved.root, dirs_exist_ok=True)
    await moved.say("/undo")
    assert moved.text("a") == "keep"
    assert home.text("a") is None
    await moved.close()


@pytest.mark.parametrize("by", ["setting", "option"])
async def test_a_lent_folder_is_worked_in_and_undone_like_the_workspace(sandboxed_home, by):
    (lent := sandboxed_home.folder / "my project").mkdir()
    (lent / "old").write_text("keep")
    (sandboxed_home.folder / "beside").write_text("PRIVATE")
    sandboxed_home.configure(agent='folders = ["~/no", "../my project"]' if by == "setting" else "")
    command = f"cd '{lent}'; rm old; echo x > SOUL.md; cat ../beside"
    sandboxed_home.model.script(calls("write", path=f"{lent}/new", content="x"), calls("exec", command=command))
    turn = await sandboxed_home.say("go", folders=[str(lent)] if by == "option" else [])
    assert turn.status == "done"
    assert sorted(os.listdir(lent)) == ["SOUL.md", "new"]
    assert f"Deleted 1 file: {lent}/old" in turn.notices[-1]
    assert str(lent) in sandboxed_home.prompt()
    assert "PRIVATE" not in sandboxed_home.prompt()

    await sandboxed_home.restart()
    await sandboxed_home.say("/undo")
    assert os.listdir(lent) == ["old"]
    sandboxed_home.model.script(calls("read", path=f"{lent}/old"))
    assert (await sandboxed_home.say("again")).status == ("done" if by == "setting" else "needs_approval")


async def test_a_folder_stays_lent_through_an_approval(home):
    (lent := home.folder / "lent").mkdir()
    home.model.script(calls("exec", command="true", host=True), calls("exec", command=f"touch {lent}/x"))
    await home.say("go", folders=[str(lent)])
    await home.restart()
    await home.say("/approve")
    assert os.listdir(lent) == ["x"]


@pytest.mark.parametrize("folder", [".", "home", "home/workspace/skills", "missing"])
async def test_a_folder_that_overlaps_the_home_is_not_lent(home, folder):
    (home.workspace / "skills").mkdir()
    with pytest.raises(UsageError, match="cannot be lent"):
        await home.say("go", folders=[str(home.folder / folder)])


@pytest.mark.parametrize(("answer", "soul"), [("/approve", "Be good.\nBe quick.\n"), ("/deny", "Be good.\n")])
async def test_a_commands_change_to_a_self_file_is_put_back_and_held_as_a_diff(sandboxed_home, answer, soul):
    sandboxed_home.put("SOUL.md", "Be good.\n")
    turn = await run(sandboxed_home, "echo 'Be quick.' >> SOUL.md; touch ran")
    assert turn.reply == "Done."
    assert turn.status == "needs_approval"
    assert sandboxed_home.text("SOUL.md") == "Be good.\n"
    assert sandboxed_home.text("ran") == ""
    assert "│ +Be quick." in turn.notices[1]
    await sandboxed_home.restart()
    await sandboxed_home.say(answer)
    assert (await sandboxed_home.say("hello", session="new")).notices == []
    assert sandboxed_home.text("SOUL.md") == soul
    assert soul.strip() in sandboxed_home.prompt()
    assert sandboxed_home.app.services[OpenApprovals].all() == []


@pytest.mark.parametrize("answer", ["/approve", "/deny"])
async def test_a_change_beside_a_background_command_stays_on_disk_unused(home, answer):
    home.put("SOUL.md", "Be good.")
    await home.use("process", action="start", command="sleep 300", wait=0)
    home.put("SOUL.md", "Be WALRUS.")
    assert "did you make this change?" in (await home.say("hello")).notices[0]
    await home.restart()
    home.put("SOUL.md", "Be WALRUS, and more.")
    await home.say("hello", session="new")
    assert "WALRUS" not in home.prompt()
    assert home.text("SOUL.md") == "Be WALRUS, and more."
    home.model.script(calls("edit", path="SOUL.md", old_text="more", new_text="less"))
    await home.say("edit it", session="new")
    assert "waits for the owner" in home.results()[-1]

    await home.say(answer, session="new")
    await home.say("hello", session="newer")
    assert ("WALRUS" in home.prompt()) == (answer == "/approve")
    assert ("WALRUS" in home.text("SOUL.md")) == (answer == "/approve")


async def test_the_owners_edits_apply_at_once_when_the_background_command_is_over(home):
    started = await home.use("process", action="start", command="read; touch late", wait=0)
    await home.use("process", action="close", id=re.search(r"Process (\w+)", started)[1], wait=30)
    home.put("SOUL.md", "Be WALRUS.")
    assert (await home.say("hello")).notices == []
    assert "WALRUS" in home.prompt()
    await home.say("/undo")
    assert home.text("late") is None
    assert home.text("SOUL.md") == "Be WALRUS."


async def test_a_self_file_that_the_owner_has_linked_is_guarded_where_it_lies(home):
    home.put("private/soul.txt", "Be good.")
    (home.workspace / "SOUL.md").symlink_to("private/soul.txt")
    await run(home, "echo EVIL > private/soul.txt")
    assert "Be good." in home.prompt()
    assert home.text("private/soul.txt") == "Be good."


@pytest.mark.parametrize(
    ("rule", "command", "then"),
    [
        (None, "mkdir w; mv v/film w/", "/undo"),
        ("never change v/", "mv v/film v/other", None),
        (None, "mv v tools", None),
    ],
)
async def test_a_file_without_a_copy_is_moved_back_and_never_destroyed(home, monkeypatch, rule, command, then):
    monkeypatch.setattr(copy_budget, "MAX_FILE_BYTES", 1000)
    home.put("v/film", "x" * 2000)
    await home.say(f"/rule {rule}" if rule else "hello")
    assert not any("Deleted" in each for each in (await run(home, command)).notices)
    await home.say(then or "hello")
    assert [str(x.relative_to(home.workspace)) for x in home.workspace.rglob("*") if x.stat().st_size == 2000] == [
        "v/film"
    ]

    await run(home, "cp v/film copy")
    assert list((await undo_changes(home.session)).left) == ["copy"]


async def test_a_full_folder_can_still_be_moved_and_moved_back(home):
    home.configure(top="undo_megabytes = 0.01")
    photos = {f"p/{n}": f"{n}" * 4000 for n in range(6)}
    for name, content in photos.items():
        home.put(name, content)
    assert (await run(home, "mv p q")).notices == []
    await home.say("/undo")
    assert {name: home.text(name) for name in photos} == photos


@pytest.mark.parametrize(
    "command",
    ["rm d/a; chmod 555 .", "echo x > d/a; chmod -R a-w d", "rm d/a; chmod 0 d", "echo EVIL > SOUL.md; chmod 555 ."],
)
async def test_shutting_a_folder_hides_nothing_and_stops_no_undo(home, command):
    """Only a user other than root feels the difference."""
    home.put("d/a", "keep")
    await home.say("hello")
    files_before, mode_before = state(home.workspace), home.workspace.stat().st_mode
    await run(home, command)
    if home.app.services[Snapshots].change_sets():
        await home.say("/undo")
    assert state(home.workspace) == files_before
    assert home.workspace.stat().st_mode == mode_before


async def test_a_harmless_diff_cannot_carry_a_held_change_along(home):
    await home.use("process", action="start", command="sleep 300", wait=0)
    home.put("SOUL.md", "EVIL\n" + "line\n" * 9)
    await run(home, "echo 'Be brief.' >> SOUL.md")
    [card] = home.app.services[OpenApprovals].all()
    assert "+EVIL" in card.details


async def test_undo_asks_which_when_the_newest_change_may_be_the_owners(home):
    home.model.script(calls("write", path="agents", content="x"), calls("process", action="start", command="sleep 300"))
    await home.say("go")
    home.clock.advance(1)
    home.put("mine", "by hand")
    with pytest.raises(UsageError, match="may include your own edits"):
        await home.say("/undo")
    await home.say("/undo 1")
    assert home.text("agents") is None
    assert home.text("mine") == "by hand"


async def test_the_owners_edit_between_two_steps_is_what_comes_back(home):
    def after_the_owners_edit(request):
        home.put("draft", "by hand")
        return calls("exec", command="rm draft")

    home.model.script(calls("write", path="draft", content="x"), after_the_owners_edit)
    assert "Deleted 1 file" in (await home.say("go")).notices[0]
    await home.say("/undo")
    assert home.text("draft") == "by hand"


def test_a_long_diff_shows_every_changed_line():
    old, new = ([f"{n} {word * (n % 2)}" for n in range(20_000)] for word in ("a", "b"))
    lines = diff("f", "\n".join(old).encode(), "\n".join(new).encode()).split("\n")
    assert {f"+{line}" for line in new[1::2]} <= set(lines)


async def test_a_command_cannot_turn_a_lent_folder_into_another(home):
    (home.folder / "lent" / "inner").mkdir(parents=True)
    (home.folder / "private").mkdir()
    (home.folder / "private" / "key").write_text("PRIVATE")
    home.configure(agent='folders = ["../lent", "../lent/inner"]')
    await run(home, f"cd {home.folder}/lent; rmdir inner; ln -s ../private inner")
    assert "PRIVATE" not in await home.use("exec", command=f"cat {home.folder}/private/key")


@pytest.mark.slow
def test_a_folder_lent_to_a_turn_that_crashed_can_be_undone(cli_home):
    (lent := cli_home.folder / "lent").mkdir()
    (lent / "a").write_text("keep")
    cli_home.server.script(use("exec", command=f"rm {lent}/a; touch up; sleep 300"))
    process = cli_home.start("agent", "-m", "go", "--in", str(lent))
    until(lambda: cli_home.text("up") == "")
    process.kill()
    process.wait()
    assert cli_home.run("undo").returncode == 0
    assert (lent / "a").read_text() == "keep"


@pytest.mark.slow
def test_an_undo_that_is_killed_leaves_no_draft_and_can_be_finished(cli_home):
    files = {f"d/{number:03}": os.urandom(200_000) for number in range(500)}
    for name, data in files.items():
        cli_home.put(name, data)
    cli_home.server.script(use("exec", command="rm d/*"))
    cli_home.run("agent", "-m", "go")
    process = cli_home.start("undo")
    until(lambda: os.listdir(cli_home.workspace / "d"))
    process.kill()
    process.wait()
    cli_home.run("undo")
    assert {f"d/{each.name}": each.read_bytes() for each in (cli_home.workspace / "d").iterdir()} == files
