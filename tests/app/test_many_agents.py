"""A home with many agents or chats. Work is counted here, and timed in benchmarks/fleet.py."""

import asyncio
import os
import threading
from pathlib import PurePath

import pytest

from support.fake_models import newest_message
from support.polling import soon
from yabby.core.errors import UsageError
from yabby.runtime.changes.history import FolderHistory
from yabby.shared.workspaces import Workspaces
from yabby.workspace.folder_set import FolderSet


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


async def test_a_chat_is_answered_while_many_agents_jobs_are_due(gateway_home):
    gateway_home.configure(more=agents(60))
    await gateway_home.start()
    jobs = [gateway_home.job(at="in 1m", message="Report.", agent=f"a{n}") for n in range(60)]
    gateway_home.clock.advance(61)
    gateway_home.gateway.ticker.tick()
    await soon(lambda: gateway_home.model.requests)
    assert (await gateway_home.chat("hello")).status_code == 200
    await gateway_home.wait_until_idle()
    place = ["hello" in newest_message(each) for each in gateway_home.model.requests].index(True)
    assert place < 40
    assert [run.status for job in jobs for run in gateway_home.runs(job)] == ["ok"] * 60


async def test_turns_that_begin_together_share_a_scan_and_none_misses_an_edit_from_before_it(gateway_home, monkeypatch):
    await gateway_home.start()
    await gateway_home.say("hello")
    scans, scan, has_scanned, may_end = [], FolderHistory.scan, threading.Event(), threading.Event()

    def slow_scan(history, *arguments):
        scans.append(changes := scan(history, *arguments))
        has_scanned.set()
        may_end.wait(30)
        return changes

    monkeypatch.setattr(FolderHistory, "scan", slow_scan)
    first = asyncio.create_task(gateway_home.say("first"))
    await soon(has_scanned.is_set)
    gateway_home.put("SOUL.md", "You are a WALRUS.")
    later = [asyncio.create_task(gateway_home.say("later", f"chat{n}")) for n in range(10)]
    await soon(lambda: all(gateway_home.app.session(f"chat{n}").lock.is_busy for n in range(10)))
    may_end.set()
    await asyncio.gather(first, *later)
    asked = [each for each in gateway_home.model.requests if "later" in newest_message(each)]
    assert len(scans) == 2
    assert len(asked) == 10
    for request in asked:
        assert "WALRUS" in request.system_text


async def test_a_workspace_whose_link_has_moved_cannot_be_lent(home):
    old, new, link = (home.folder / each for each in ("old", "new", "link"))
    old.mkdir(), new.mkdir(), link.symlink_to(old)
    home.configure(more=f'[agents.work]\nmodel = "mock/test"\nworkspace = "{link}"')
    assert home.session.services[Workspaces].lendable([str(new)]) == (str(new),)
    link.unlink(), link.symlink_to(new)
    assert home.session.services[Workspaces].lendable([str(old)]) == (str(old),)
    with pytest.raises(UsageError, match="overlaps yabby's home or a workspace"):
        home.session.services[Workspaces].lendable([str(new)])


async def test_a_shared_skill_is_in_doubt_once_another_agent_works_where_it_lies(home):
    old, new, link = (home.folder / each for each in ("old", "new", "link"))
    old.mkdir(), (new / "shared/tides").mkdir(parents=True), link.symlink_to(old)
    (new / "shared/tides/SKILL.md").write_text("---\nname: tides\ndescription: Tides\n---\nLook at the MOON.")
    home.configure(
        more=f'[agents.work]\nmodel = "mock/test"\nworkspace = "{link}"\n[skills]\nfolders = ["{new}/shared"]'
    )
    await home.say("hello", "before")
    assert "tides" in home.prompt()
    link.unlink(), link.symlink_to(new)
    await home.app.session(agent="work").say("hello")
    await home.say("hello", "after")
    assert "tides" not in home.prompt()


@pytest.mark.parametrize(
    ("path", "overlaps"),
    [("/", True), ("/a", True), ("/a/b", True), ("/a/b/c/d", True), ("/a/bc", False), ("/a/c", False), ("/b", False)],
)
def test_what_overlaps_a_folder(path, overlaps):
    assert FolderSet([PurePath("/a/b"), PurePath("/x")]).overlaps(PurePath(path)) is overlaps
