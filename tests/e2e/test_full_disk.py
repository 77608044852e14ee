"""The gateway is started on a disk with no byte free."""

import asyncio
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest

from support.chat_accounts import APPS, ask, chat_app_class_of
from support.gateway_homes import SteppedClock
from support.model_apis.base import ApiReply
from support.paths import FORMATS
from support.polling import soon, until
from yabby.cli.gateway import system_service
from yabby.config.gateway_endpoint import WaitingForDiskSpaceError
from yabby.config.home import Home
from yabby.gateway import full_disk
from yabby.gateway.full_disk import CANNOT_START, FullDisk
from yabby.store.migrations import MIGRATIONS

pytestmark = pytest.mark.slow
NOTICE = f"⚙️ {CANNOT_START}"


@pytest.fixture
def small_disk_process(gateway_process):
    """The home, on a tmpfs of its own."""
    as_root = ["sudo", "-n"] if os.geteuid() and os.environ.get("CI") else []
    options = f"size=12m,mode=700,uid={os.geteuid()},gid={os.getegid()}"
    command = [*as_root, "mount", "-t", "tmpfs", "-o", options, "tmpfs", gateway_process.root]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    gateway_process.configure()
    yield gateway_process
    subprocess.run([*as_root, "umount", "--lazy", gateway_process.root], capture_output=True)


def fill(root, leaving=0):
    with (root / "filler").open("wb", 0) as filler:
        with suppress(OSError):
            while True:
                filler.write(b"x" * 4096)
        assert shutil.disk_usage(root).free == 0
        filler.truncate(filler.tell() - leaving)


def put_old_database(root):
    with closing(sqlite3.connect(root / "state.db")) as database:
        database.executescript((FORMATS / "state-1.sql").read_text())


def assert_it_waits_and_goes_on(small_disk_process):
    small_disk_process.telegram.say("hello")
    small_disk_process.server.script(ApiReply("Here again."))
    small_disk_process.launch()
    until(lambda: small_disk_process.telegram.shown() or small_disk_process.process.poll() is not None)
    assert small_disk_process.telegram.shown() == [NOTICE]
    (small_disk_process.root / "filler").unlink()
    until(lambda: "Here again." in small_disk_process.telegram.shown())
    assert small_disk_process.telegram.shown().count(NOTICE) == 1


@pytest.mark.parametrize("before", ["nothing", "a clean end", "a kill", "an older release"])
def test_it_tells_the_owner_and_goes_on_when_there_is_room(small_disk_process, before):
    if before == "an older release":
        put_old_database(small_disk_process.root)
    elif before != "nothing":
        small_disk_process.serve()
        small_disk_process.process.kill() if before == "a kill" else small_disk_process.process.terminate()
        small_disk_process.process.wait()
    fill(small_disk_process.root)
    assert_it_waits_and_goes_on(small_disk_process)


def test_a_migration_that_needs_more_than_the_room_there_is_waits_too(small_disk_process):
    put_old_database(small_disk_process.root)
    large = "CREATE TABLE large AS SELECT randomblob(4000000)"
    (small_disk_process.folder / "sitecustomize.py").write_text(
        f"from yabby.store.migrations import MIGRATIONS\nMIGRATIONS.append([{large!r}])\n"
    )
    small_disk_process.environment["PYTHONPATH"] = str(small_disk_process.folder)
    fill(small_disk_process.root, leaving=2_000_000)
    assert_it_waits_and_goes_on(small_disk_process)
    with closing(sqlite3.connect(small_disk_process.root / "state.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone()[0] == len(MIGRATIONS) + 1


def test_commands_say_why_it_waits_and_can_halt_and_end_it(small_disk_process):
    fill(small_disk_process.root)
    small_disk_process.launch()
    until(small_disk_process.telegram.shown)
    assert "it starts by itself" in small_disk_process.json("status")["error"]
    assert "it starts by itself" in small_disk_process.run("open", "--print").stderr
    assert "the disk is full" in small_disk_process.run("sessions", "list").stderr
    with pytest.raises(WaitingForDiskSpaceError):
        system_service.await_gateway(Home.of(small_disk_process.environment), None)
    assert "running in this home already" in small_disk_process.run("gateway").stderr
    assert small_disk_process.json("stop", "--all")["halted"]
    assert "The gateway has ended." in small_disk_process.run("gateway", "stop").stderr
    assert small_disk_process.process.wait(30) == 0


@pytest.mark.parametrize("chat_app_class", [chat_app_class_of(name) for name in APPS if name != "whatsapp"])
async def test_each_app_carries_the_notice_once_an_hour(gateway_home, unstarted_chat_app, monkeypatch):
    if unstarted_chat_app.max_replies:  # it takes only replies
        await gateway_home.start()
        await ask(unstarted_chat_app, "hi")
        await gateway_home.close()
        unstarted_chat_app.messages.clear()
    monkeypatch.setattr(full_disk, "has_free_space", lambda folder: False)
    clock = SteppedClock()
    waiting = asyncio.create_task(FullDisk(gateway_home.environment, clock).wait())
    try:
        for seconds, notices in ((0, 1), (3_000, 1), (600, 2)):
            clock.advance(seconds)
            await asyncio.sleep(0.1)
            await soon(lambda: clock.sleepers == 2)
            assert unstarted_chat_app.shown() == [NOTICE] * notices
    finally:
        waiting.cancel()
        await asyncio.wait([waiting])
