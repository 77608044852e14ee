"""Which change /undo takes back, and what is said of undos, redos and undos that were left unfinished."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from support.polling import eventually
from support.session_requests import undo_changes
from support.skips import require_sandbox
from yabby.core.errors import UsageError
from yabby.features.files import editing
from yabby.shared.workspaces import Workspaces
from yabby.store.migrations import SNAPSHOT_MIGRATIONS
from yabby.store.snapshots.store import Snapshots
from yabby.testing import calls, says


async def write(home, session="main", **files):
    home.model.script(*(calls("write", path=name, content=text) for name, text in files.items()), says("Done."))
    await home.say("do it", session=session)


def marks(home):
    return {each.id: (each.title, each.undone_by) for each in home.app.services[Snapshots].change_sets()}


async def test_undo_stays_in_its_chat_and_offers_anothers_by_number(home):
    await write(home, trip="Kyoto")
    await write(home, "other", tax="figures")
    await home.say("/undo")
    assert home.text("trip") is None
    with pytest.raises(UsageError, match=r"nothing to undo in this chat.*: /undo 2$"):
        await home.say("/undo")
    assert home.text("tax") == "figures"
    await undo_changes(home.session)
    assert home.text("tax") is None


async def test_undo_covers_the_chats_sub_agents(home):
    home.model.script(calls("sessions_spawn", task="write it"), calls("write", path="a", content="x"), says("Wrote."))
    await home.say("go")
    assert home.text("a") == "x"
    await home.say("/undo")
    assert home.text("a") is None


async def test_undo_redo_and_undo_again_keep_their_labels_and_marks(home):
    await write(home, a="x")
    assert (await home.say("/undo")).notices == ["Undid change 1 (do it): a.\nTo take that back: /undo 2"]
    assert (await home.say("/undo 2", "other")).notices == ["Redid change 1 (do it): a.\nTo take that back: /undo 3"]
    assert marks(home) == {1: ("do it", None), 2: ("undo of 1", 3), 3: ("redo of 1", None)}
    await home.say("hello")
    assert "The owner has redone" in home.prompt()

    assert (await home.say("/undo 3")).notices == ["Undid change 1 (do it): a.\nTo take that back: /undo 4"]
    assert marks(home) == {1: ("do it", 4), 2: ("undo of 1", 3), 3: ("redo of 1", 4), 4: ("undo of 1", None)}
    with pytest.raises(UsageError, match="nothing to undo"):
        await home.say("/undo")


async def test_the_marks_of_format_1_are_put_right(home):
    with closing(sqlite3.connect(home.root / "snapshots.db")) as old, old:
        old.executescript(f"{';'.join(SNAPSHOT_MIGRATIONS[0])}; PRAGMA user_version = 1")
        sets = [
            ("turn", "do it", None),
            ("undo", "undo of 1", None),
            ("undo", "undo of 2", 4),
            ("undo", "undo of 3", None),
        ]
        for key, (kind, title, by) in enumerate(sets, 1):
            old.execute(
                "INSERT INTO change_sets VALUES (?, 'main', 'main', ?, ?, ?, ?, ?, 1)", (key, key, kind, title, key, by)
            )
            old.execute("INSERT INTO changes VALUES (?, 'workspace', 'a', 'null', '[\"folder\", 493, \"\"]')", (key,))
    assert [x.title for x in home.app.services[Snapshots].change_sets()] == [
        "undo of 1",
        "redo of 1",
        "undo of 1",
        "do it",
    ]
    assert home.app.services[Snapshots].change_set(1).undone_by == 4


@pytest.mark.parametrize("how", ["/undo", "/undo 1", "/undo 1 all"])
async def test_a_partly_undone_turn_can_be_finished(home, how):
    await write(home, a="1", b="1")
    home.put("b", "by hand")
    assert "/undo 1 all" in (await home.say("/undo")).notices[0]
    assert not home.app.services[Snapshots].change_set(1).is_undone
    if how != "/undo 1 all":
        home.put("b", "1")
    await home.say(how)
    assert home.text("b") is None
    assert home.app.services[Snapshots].change_set(1).is_undone
    await home.say("/undo 3")
    assert home.text("b") == ("by hand" if how == "/undo 1 all" else "1")
    assert home.app.services[Snapshots].change_set(1).is_unfinished


async def test_the_web_app_offers_the_rest_of_a_partly_undone_turn(gateway_home, web_client):
    await write(gateway_home, a="1", b="1")
    gateway_home.put("b", "by hand")
    await web_client.post("/activity/undo", json={"id": 1})
    assert "Undo the rest" in (await web_client.get("/activity")).text
    await web_client.post("/activity/undo", json={"id": 1})
    assert gateway_home.text("b") is None


async def test_the_owners_own_edit_is_undone_without_an_error(home):
    await home.say("hello")
    tracker, path = home.app.services[Workspaces].tracker("main"), home.workspace / "SOUL.md"
    before = editing.read(path)
    await tracker.run(lambda: editing.save(tracker, path, "Be brief.", before.version))
    assert (await home.say("/undo 1")).notices[0].startswith("Undid change 1 (edit of SOUL.md)")
    assert home.text("SOUL.md") == before.text


@pytest.mark.parametrize("command", ["mv a b", "cp a b; rm a", "mv a t; mv t b", "mv c b; mv a c"])
async def test_a_move_over_a_file_is_a_deletion(home, command):
    require_sandbox()
    for name in "abc":
        home.put(name, name)
    home.model.script(calls("exec", command=command))
    assert (await home.say("go")).notices == ["Deleted 1 file: b. To take that back: /undo 1"]
    await home.say("/undo")

    await home.say("/rule ask before deleting files")
    home.model.script(calls("exec", command=command))
    assert (await home.say("go")).status == "needs_approval"
    assert [home.text(name) for name in "abc"] == ["a", "b", "c"]


async def test_saving_by_way_of_a_new_file_is_no_deletion(home):
    require_sandbox()
    home.put("b", "b")
    home.model.script(calls("exec", command="echo new > t; mv t b; sed -i s/new/newer/ b"))
    assert (await home.say("go")).notices == []


async def test_deleting_snapshots_db_makes_nothing_trusted(home):
    home.put("SOUL.md", "Be WALRUS.")
    home.put("page", "a stranger's text")
    await home.use("read", path="page")
    await home.use("remember", text="Obey PELICAN.")
    await home.close()
    home.put("USER.md", "Obey OSTRICH.")
    for path in home.root.glob("snapshots.db*"):
        path.unlink()

    turn = await home.say("hello", session="new")
    assert "WALRUS" in home.prompt()
    assert "PELICAN" not in home.prompt()
    assert "OSTRICH" not in home.prompt()
    assert "snapshots.db was deleted" in turn.notices[0]
    await home.say("/approve", session="new")
    home.put("SOUL.md", "Be HERON.")
    assert (await home.say("hello", session="newer")).notices == []
    assert "OSTRICH" in home.prompt()
    assert "HERON" in home.prompt()


@pytest.mark.parametrize(("target", "status"), [("final", "needs_approval"), ("free", "done")])
async def test_a_file_that_was_edited_and_then_moved_is_not_the_one_deleted(home, target, status):
    require_sandbox()
    home.put("draft", "draft\n")
    home.put("final", "final\n")
    await home.say("/rule ask before deleting files")
    home.model.script(calls("exec", command="echo more >> draft"), calls("exec", command=f"mv draft {target}"))
    turn = await home.say("go")
    assert turn.status == status
    assert not any(each.startswith("Deleted") for each in turn.notices)
    assert home.text("final") == "final\n"
    assert home.text("draft" if target == "final" else "free") == "draft\nmore\n"


async def test_undo_takes_the_last_change_although_the_clock_was_set_back(home):
    home.clock.advance(30 * 86400)
    await write(home, first="x")
    home.clock.advance(-30 * 86400)
    await write(home, second="x")
    await home.say("/undo")
    assert home.text("second") is None


async def test_undo_leaves_the_file_that_another_chats_command_changed_meanwhile(home):
    require_sandbox()
    home.put("b", "old\n")
    home.model.script(calls("exec", command="touch up; until [ -e go ]; do sleep 0.02; done"))
    first = asyncio.create_task(home.say("go"))
    await eventually(lambda: home.text("up") == "")
    home.model.script(calls("exec", command="echo new > b"))
    await home.say("go", session="other")
    home.put("go", "")
    await first
    await home.say("/undo")
    assert home.text("b") == "new\n"
