"""A command cannot exhaust memory, processes or a disk. Every loop here is bounded, in case a limit fails."""

import os
import shutil
import subprocess
import tempfile

import pytest

from support.homes import is_held
from support.polling import eventually
from support.sandbox_runner import SandboxRunner, identity, python
from support.skips import require_programs, require_sandbox
from yabby.sandbox import memory_use
from yabby.sandbox.limits import MEGABYTE, ResourceLimits

WAIT = "sleep 20; echo survived"


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandbox(request, tmp_path, monkeypatch):
    return SandboxRunner(tmp_path, request.param, monkeypatch)


def limit(sandbox, **limits):
    sandbox.shell_arguments["limits"] = ResourceLimits(**limits)


def holding(megabytes, then="time.sleep(20)"):
    return python(f"import time; held = b'x' * {megabytes * MEGABYTE}; {then}")


@pytest.mark.parametrize(
    "command",
    [
        f"{holding(150)}; echo survived",
        f"for _ in 1 2 3 4; do (setsid {holding(35)} &); done; {WAIT}",
        python("import time; f = os.memfd_create('x'); os.posix_fallocate(f, 0, 150 << 20); time.sleep(20)"),
    ],
    ids=["one process", "several daemons", "a file in memory"],
)
async def test_too_much_memory_ends_it(sandbox, command):
    limit(sandbox, memory_megabytes=100)
    output = await sandbox.run(f"exec 3> alive; {command}")
    assert "more than 100 MB of memory" in output
    assert "commands.memory_megabytes" in output
    assert "survived" not in output
    assert not is_held(sandbox.workspace / "alive")


async def test_files_in_memory_count_as_memory_under_bubblewrap(tmp_path, monkeypatch):
    limit(sandbox := SandboxRunner(tmp_path, "bubblewrap", monkeypatch), memory_megabytes=40)
    assert "commands.memory_megabytes" in await sandbox.run(f"head -c 60M /dev/zero > /dev/shm/x; {WAIT}")


async def test_address_space_and_pages_shared_after_a_fork_do_not_count(sandbox):
    limit(sandbox, memory_megabytes=100)
    reserving = "import mmap; space = mmap.mmap(-1, 1 << 36, mmap.MAP_PRIVATE, 0)"
    command = holding(50, then=f"{reserving}; os.fork(); os.fork(); time.sleep(0.4)")
    assert await sandbox.run(f"{command}; echo done") == "done"


async def test_a_large_command_is_ended_when_the_computer_runs_out_of_memory(sandbox, monkeypatch):
    monkeypatch.setattr(memory_use, "_total", lambda: 500 * MEGABYTE)
    monkeypatch.setattr(memory_use, "_is_running_out", lambda: True)
    assert await sandbox.run("sleep 0.3; echo small") == "small"
    assert "the computer had no more" in await sandbox.run(holding(80))


@pytest.mark.parametrize(
    "command",
    [
        "for _ in $(seq 40); do (setsid sleep 20 &); done",
        python("import threading, time; [threading.Thread(target=time.sleep, args=[20]).start() for _ in range(40)]"),
    ],
    ids=["daemons", "threads"],
)
@pytest.mark.parametrize("way", ["plain", "protecting", "on the host"])
async def test_too_many_processes_end_it(sandbox, command, way):
    limit(sandbox, processes=20)
    if way == "protecting" and sandbox.shell.can_protect_files:
        sandbox.protect(identity(sandbox.outside))
    output = await sandbox.run(f"exec 3> alive; {command}; {WAIT}", host=way == "on the host")
    assert "commands.processes" in output
    assert not is_held(sandbox.workspace / "alive")


async def test_a_burst_of_processes_within_the_limit_goes_on(sandbox):
    assert await sandbox.run("for _ in {1..300}; do read -t 0.5 <> <(:) & done; wait; echo done") == "done"


async def test_the_kernel_stands_behind_the_limits(sandbox):
    assert await sandbox.run("cat /proc/self/oom_score_adj") == "1000"
    limit(sandbox, processes=20)
    assert int(await sandbox.run("ulimit -Hu")) < 20_000  # which includes the threads of all other programs


@pytest.mark.parametrize(
    "command",
    [
        "head -c 40M /dev/zero > big",
        "for each in {1..40}; do head -c 1M /dev/zero > $each; done",
        "head -c 40M /dev/zero > ../lent/big",
        "exec 3> gone; rm gone; head -c 40M /dev/zero >&3",
    ],
)
async def test_writing_too_much_ends_it(sandbox, small_disk, command):
    small_disk(sandbox, "size=200m")
    limit(sandbox, disk_megabytes=10)
    output = await sandbox.run(f"{command}; {WAIT}")
    assert "added more than 10 MB" in output
    assert "commands.disk_megabytes" in output


async def test_reserving_too_much_at_once_is_refused(sandbox):
    limit(sandbox, disk_megabytes=10)
    assert await sandbox.run("fallocate -l 1M small") == ""
    assert "commands.disk_megabytes" in await sandbox.run("fallocate -l 11M big")
    assert (sandbox.workspace / "big").stat().st_size == 0


@pytest.fixture
def small_disk(tmp_path):
    """Moves a box's folders to a tmpfs of their own."""
    (disk := tmp_path / "disk").mkdir()

    as_root = ["sudo", "-n"] if os.geteuid() and os.environ.get("CI") else []

    def mount(sandbox, options):
        if subprocess.run(
            [*as_root, "mount", "-t", "tmpfs", "-o", options, "tmpfs", disk], capture_output=True
        ).returncode:
            pytest.skip("this user cannot mount a tmpfs")
        sandbox.workspace, sandbox.lent, sandbox.outside = (disk / each for each in ("workspace", "lent", "outside"))
        for each in (sandbox.workspace, sandbox.lent, sandbox.outside):
            each.mkdir()
        return disk

    yield mount
    subprocess.run([*as_root, "umount", "--lazy", disk], capture_output=True)


@pytest.mark.parametrize(
    "command",
    [
        "head -c 60M /dev/zero > big",
        "for each in {1..600}; do head -c 100K /dev/zero > $each; done",
        "for each in {1..60}; do fallocate -l 1M $each; done",
    ],
)
async def test_it_cannot_fill_a_disk(sandbox, small_disk, command):
    disk = small_disk(sandbox, "size=30m")
    assert "has almost no space left" in await sandbox.run(command)
    assert shutil.disk_usage(disk).free > 2 * MEGABYTE


async def test_it_cannot_use_up_a_disks_inodes(sandbox, small_disk):
    disk = small_disk(sandbox, "size=30m,nr_inodes=1000")
    assert "almost no room for more files" in await sandbox.run("for each in {1..1100}; do mkdir $each; done")
    assert os.statvfs(disk).f_favail > 0


@pytest.mark.parametrize("free", [0, MEGABYTE])
async def test_small_commands_run_on_a_full_disk(sandbox, small_disk, monkeypatch, free):
    disk = small_disk(sandbox, "size=30m")
    monkeypatch.setattr(tempfile, "tempdir", str(disk))
    (sandbox.workspace / "big").write_bytes(bytes(shutil.disk_usage(disk).free - free))
    if free:
        assert await sandbox.run("echo a >> big; echo b > small; sleep 0.1; cat small") == "b"
    assert await sandbox.run("rm big") == ""
    assert not (sandbox.workspace / "big").exists()


async def test_what_another_program_writes_does_not_end_it(sandbox, small_disk):
    small_disk(sandbox, "size=30m")
    limit(sandbox, disk_megabytes=5)
    busy = "until [ -e stop ]; do echo > up; sleep 0.01; done; sleep 0.3; echo done"
    process = await sandbox.start(busy)
    await eventually((sandbox.workspace / "up").exists)
    (sandbox.outside / "download").write_bytes(bytes(25 * MEGABYTE))
    (sandbox.workspace / "stop").touch()
    assert await process.wait(30)
    assert process.take_output(1000) == "done\n"


@pytest.mark.slow
async def test_a_video_is_rendered_within_the_default_limits(sandbox):
    require_programs("ffmpeg")
    assert await sandbox.run("ffmpeg -v error -f lavfi -i testsrc=d=2:s=1280x720 v.mp4 && echo done") == "done"


async def test_the_settings_set_the_limits_and_the_model_is_told(home):
    require_sandbox()
    home.configure(more="[commands]\nprocesses = 10")
    result = await home.use("exec", command="for _ in {1..20}; do sleep 20 & done; wait")
    assert "more than 10 processes and threads" in result
    assert "yabby config set commands.processes" in result
