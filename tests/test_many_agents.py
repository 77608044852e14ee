"""A home with many agents. Work is counted here, and timed in benchmarks/fleet.py."""

import os
from pathlib import PurePath

import pytest

from gateways import newest_message, soon
from yabby.core.errors import UsageError
from yabby.core.folder_set import FolderSet
from yabby.testing import calls


def agents(count):
    return "".join(f'[agents.a{n}]\nmodel = "mock/test"\ndeny = ["exec"]\n' for n in range(count))


async def test_a_turn_looks_at_the_disk_no_more_often_for_more_agents(home, monkeypatch):
    looks, lstat = [], os.lstat
    monkeypatch.setattr(os, "lstat", lambda *given, **more: looks.append(given) or lstat(*given, **more))

    async def count(others):
        home.configure(more=agents(others))
        await home.say("hello")
        looks.clear()
        await home.say("hello")
        return len(looks)

    assert 0 < await count(1) >= await count(100)


async def test_a_chat_is_answered_while_many_agents_jobs_are_due(resident):
    resident.configure(more=agents(60))
    await resident.start()
    jobs = [resident.job(at="in 1m", message="Report.", agent=f"a{n}") for n in range(60)]
    resident.clock.advance(61)
    resident.gateway.tick()
    await soon(lambda: resident.model.requests)
    assert (await resident.chat("hello")).status_code == 200
    await resident.quiet()
    place = ["hello" in newest_message(each) for each in resident.model.requests].index(True)
    assert place < 40
    assert [run.status for job in jobs for run in resident.runs(job)] == ["ok"] * 60


async def test_a_workspace_whose_link_has_moved_cannot_be_lent(home):
    old, new, link = (home.folder / each for each in ("old", "new", "link"))
    old.mkdir(), new.mkdir(), link.symlink_to(old)
    home.configure(more=f'[agents.work]\nmodel = "mock/test"\nworkspace = "{link}"')
    assert home.session.lendable([str(new)]) == (str(new),)
    link.unlink(), link.symlink_to(new)
    home.model.script(calls("write", path="a", content="x"))
    await home.app.session(agent="work").say("go")
    with pytest.raises(UsageError, match="overlaps yabby's home or a workspace"):
        home.session.lendable([str(new)])


@pytest.mark.parametrize(
    ("path", "overlaps"),
    [("/", True), ("/a", True), ("/a/b", True), ("/a/b/c/d", True), ("/a/bc", False), ("/a/c", False), ("/b", False)],
)
def test_what_overlaps_a_folder(path, overlaps):
    assert FolderSet([PurePath("/a/b"), PurePath("/x")]).overlaps(PurePath(path)) is overlaps
