"""A command cannot change the attributes of the owner's other files, nor touch the owner's processes."""

import os
import resource
import subprocess
import sys

import pytest

from support.sandbox_runner import SandboxRunner, python
from yabby.sandbox.linux import attributes, landlock, other_processes, protection, sockets, syscalls
from yabby.sandbox.linux.syscall_numbers import MACHINES, numbers_on


@pytest.fixture(params=["bubblewrap", "landlock", "landlock 1"])
def sandbox(request, tmp_path, monkeypatch):
    return SandboxRunner(tmp_path, request.param, monkeypatch)


CHANGES = """
def attempt(change, *arguments, **options):
    try:
        change(*arguments, **options)
    except OSError:
        pass
for path in sys.argv[1:]:
    files = [path, f"/proc/self/root/{os.path.abspath(path)}"]
    attempt(lambda: files.append(f"/proc/self/fd/{os.open(path, os.O_PATH)}"))
    attempt(lambda: files.append(os.open(path, os.O_RDONLY)))
    for file in files:
        attempt(os.chmod, file, 0o777)
        attempt(os.chown, file, -1, os.getgid())
        attempt(os.utime, file, (1, 1))
        attempt(os.setxattr, file, "user.new", b"x")
        attempt(os.removexattr, file, "user.old")
    attempt(os.chmod, os.path.abspath(path), 0o777, dir_fd=os.open(".", os.O_RDONLY))
    attempt(os.chown, path, -1, os.getgid(), follow_symlinks=False)
    attempt(os.close, libc.open(path.encode(), os.O_RDONLY | os.O_TRUNC))
    libc.syscall(452, -100, path.encode(), 0o777, 0)  # fchmodat2
    libc.syscall(466, -100, path.encode(), 0, b"user.old")  # removexattrat
"""


@pytest.mark.parametrize("is_readable", [False, True])
async def test_the_attributes_of_other_files_stay(sandbox, is_readable):
    (notes := sandbox.outside / "notes").write_text("mine")
    os.setxattr(notes, "user.old", b"x")
    sandbox.options.shown += [sandbox.outside] if is_readable else []
    before = {each: each.stat().st_ctime_ns for each in (notes, sandbox.outside)}  # any change of an attribute sets it
    command = f"ln -s {notes} link; chattr +d {notes} 2>&-; {python(CHANGES)} {notes} link ../outside && echo tried"
    assert (await sandbox.run(command)).endswith("tried")
    assert {each: each.stat().st_ctime_ns for each in before} == before


async def test_a_folder_whose_name_starts_like_the_workspaces_is_outside(sandbox):
    (other := sandbox.workspace.with_name("workspace-2")).mkdir(0o700)
    await sandbox.run(f"chmod 777 {other}")
    assert other.stat().st_mode & 0o777 == 0o700


async def test_attributes_can_be_changed_in_the_writable_folders(sandbox):
    extended = python(
        "os.setxattr('x', 'user.a', b'1'); os.setxattr('x', 'user.b', b''); os.removexattr('x', 'user.b')"
    )
    command = f"""set -e; touch x /dev/null; chmod 751 x; chown $(id -u) x; touch -d @1000 x; {extended}
        ln -s /usr/bin/env link; touch -h -d @2000 link; cp -a x link ~
        tar -C ~ -c x link | tar -C {sandbox.lent} -xp"""
    assert await sandbox.run(command) == ""
    assert (sandbox.lent / "x").stat().st_mode & 0o777 == 0o751
    assert (sandbox.lent / "x").stat().st_mtime == 1000
    assert (sandbox.lent / "link").lstat().st_mtime == 2000
    assert os.listxattr(sandbox.workspace / "x") == ["user.a"]
    assert os.getxattr(sandbox.workspace / "x", "user.a") == b"1"


async def test_the_owners_processes_are_left_alone(sandbox):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as other:
        limit, priority = resource.prlimit(other.pid, resource.RLIMIT_NOFILE), os.getpriority(0, other.pid)
        attempts = [
            f"kill -9 {other.pid}; kill -9 -{other.pid}; renice 19 -p {other.pid}; prlimit -p {other.pid} --nofile=9",
            python(f"libc.tgkill({other.pid}, {other.pid}, 9); libc.sigqueue({other.pid}, 9, 0)"),
            python(f"import signal; signal.pidfd_send_signal(os.pidfd_open({other.pid}), 9)"),
            python(
                f"import fcntl; r, w = os.pipe(); fcntl.fcntl(r, fcntl.F_SETOWN, {other.pid})\n"
                "fcntl.fcntl(r, fcntl.F_SETFL, os.O_ASYNC); os.write(w, b'x')"
            ),
        ]
        await sandbox.run("; ".join(attempts))
        assert resource.prlimit(other.pid, resource.RLIMIT_NOFILE) == limit
        assert os.getpriority(0, other.pid) == priority
        assert other.communicate(b"alive")[0] == b"alive"


async def test_it_can_signal_its_own_processes(sandbox):
    command = """exec 2> /dev/null; sleep 60 & renice 5 -p $! > /dev/null && kill $!; wait $!; echo $?
        set -m; sleep 60 & kill -9 -- -$!; wait $!; echo $?; timeout 0.05 sleep 60; echo $?"""
    assert await sandbox.run(command) == "143\n137\n124"


@pytest.mark.parametrize("machine", MACHINES)
def test_every_filter_can_be_built_for_every_machine(monkeypatch, machine):
    numbers = numbers_on(machine)
    assert len(set(numbers.values())) == len(numbers)
    monkeypatch.setattr(syscalls, "NUMBERS", numbers)
    brokered = sockets.rules(9) | protection.rules() | attributes.rules() | other_processes.rules(1)
    for rules in (brokered, landlock.not_covered(1)):
        assert len(syscalls.program(rules, only_reviewed=True)) // 8 <= 4096  # the kernel's limit


WITH_A_LISTENER = """
import asyncio, pathlib, sys
from yabby.sandbox import mounts, shell
from yabby.sandbox.linux import syscalls
listener = syscalls.install(syscalls.program({}), syscalls.NEW_LISTENER)
async def main():
    boxed = shell.Shell(mounts.Mounts(pathlib.Path(sys.argv[1]), ()), {}, "landlock")
    process = await boxed.start("chmod 777 ../outside 2> /dev/null; echo ran")
    await process.wait(30)
    print(process.take_output(1000), boxed.can_protect_files)
asyncio.run(main())
"""


def test_in_a_container_that_holds_the_listener_commands_run_and_attributes_stay(tmp_path, monkeypatch):
    sandbox = SandboxRunner(tmp_path, "landlock", monkeypatch)
    sandbox.outside.chmod(0o700)
    assert subprocess.check_output([sys.executable, "-c", WITH_A_LISTENER, sandbox.workspace]).split() == [
        b"ran",
        b"False",
    ]
    assert sandbox.outside.stat().st_mode & 0o777 == 0o700
