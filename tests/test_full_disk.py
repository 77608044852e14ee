"""The gateway is started on a disk with no byte free."""

import asyncio
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from chatting import APPS, fake_of
from gateways import SteppedClock, soon
from homes import until
from wires.base import Say
from yabby.app import Home
from yabby.app.endpoint import WaitingForRoomError
from yabby.cli import service
from yabby.gateway import full_disk
from yabby.gateway.full_disk import CANNOT_START, FullDisk
from yabby.store.migrations import MIGRATIONS

pytestmark = pytest.mark.slow
NOTICE = f"⚙️ {CANNOT_START}"


@pytest.fixture
def small(served):
    """The home, on a tmpfs of its own."""
    as_root = ["sudo", "-n"] if os.geteuid() and os.environ.get("CI") else []
    options = f"size=12m,mode=700,uid={os.geteuid()},gid={os.getegid()}"
    command = [*as_root, "mount", "-t", "tmpfs", "-o", options, "tmpfs", served.root]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    served.configure()
    yield served
    subprocess.run([*as_root, "umount", "--lazy", served.root], capture_output=True)


def fill(root, leaving=0):
    with (root / "filler").open("wb", 0) as filler:
        with suppress(OSError):
            while True:
                filler.write(b"x" * 4096)
        assert shutil.disk_usage(root).free == 0
        filler.truncate(filler.tell() - leaving)


def put_old_database(root):
    with closing(sqlite3.connect(root / "state.db")) as database:
        database.executescript((Path(__file__).parent / "formats" / "state-1.sql").read_text())


def assert_it_waits_and_goes_on(small):
    small.telegram.say("hello")
    small.server.script(Say("Here again."))
    small.launch()
    until(lambda: small.telegram.shown() or small.process.poll() is not None)
    assert small.telegram.shown() == [NOTICE]
    (small.root / "filler").unlink()
    until(lambda: "Here again." in small.telegram.shown())
    assert small.telegram.shown().count(NOTICE) == 1


@pytest.mark.parametrize("before", ["nothing", "a clean end", "a kill", "an older release"])
def test_it_tells_the_owner_and_goes_on_when_there_is_room(small, before):
    if before == "an older release":
        put_old_database(small.root)
    elif before != "nothing":
        small.serve()
        small.process.kill() if before == "a kill" else small.process.terminate()
        small.process.wait()
    fill(small.root)
    assert_it_waits_and_goes_on(small)


def test_a_migration_that_needs_more_than_the_room_there_is_waits_too(small):
    put_old_database(small.root)
    large = "CREATE TABLE large AS SELECT randomblob(4000000)"
    (small.folder / "sitecustomize.py").write_text(
        f"from yabby.store.migrations import MIGRATIONS\nMIGRATIONS.append([{large!r}])\n"
    )
    small.environment["PYTHONPATH"] = str(small.folder)
    fill(small.root, leaving=2_000_000)
    assert_it_waits_and_goes_on(small)
    with closing(sqlite3.connect(small.root / "state.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone()[0] == len(MIGRATIONS) + 1


def test_commands_say_why_it_waits_and_can_halt_and_end_it(small):
    fill(small.root)
    small.launch()
    until(small.telegram.shown)
    assert "it starts by itself" in small.json("status")["error"]
    assert "it starts by itself" in small.run("open", "--print").stderr
    assert "the disk is full" in small.run("sessions", "list").stderr
    with pytest.raises(WaitingForRoomError):
        service.await_gateway(Home.of(small.environment), None)
    assert "running in this home already" in small.run("gateway").stderr
    assert small.json("stop", "--all")["halted"]
    assert "The gateway has ended." in small.run("gateway", "stop").stderr
    assert small.process.wait(30) == 0


@pytest.mark.parametrize("fake", [fake_of(name) for name in APPS if name != "whatsapp"])
async def test_each_app_carries_the_notice_once_an_hour(resident, unstarted, monkeypatch):
    monkeypatch.setattr(full_disk, "has_room", lambda folder: False)
    clock = SteppedClock()
    waiting = asyncio.create_task(FullDisk(resident.environment, clock).wait())
    try:
        for seconds, notices in ((0, 1), (3_000, 1), (600, 2)):
            clock.advance(seconds)
            await asyncio.sleep(0.1)
            await soon(lambda: clock.sleepers == 2)
            assert unstarted.shown() == [NOTICE] * notices
    finally:
        waiting.cancel()
        await asyncio.wait([waiting])
