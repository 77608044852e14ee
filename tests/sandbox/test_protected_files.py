"""Files of which undo has no copy: a command can read and move them, and cannot destroy them."""

import os
from contextlib import closing

import pytest

from support.polling import eventually
from support.sandbox_runner import SandboxRunner, identity, python
from support.skips import require_programs
from yabby.sandbox.blocked import BlockedChange
from yabby.sandbox.detection import new_loopback
from yabby.sandbox.launch import Network

CONTENT = "the only copy"


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandbox(request, tmp_path, monkeypatch):
    """Its workspace has the protected file d/big, and the protected folder deep."""
    sandbox = SandboxRunner(tmp_path, request.param, monkeypatch)
    if not sandbox.shell.can_protect_files:
        pytest.skip("this kernel cannot protect files")
    for name in ("d/big", "deep/er/file"):
        (sandbox.workspace / name).parent.mkdir(parents=True)
        (sandbox.workspace / name).write_text(CONTENT)
    sandbox.big, sandbox.deep = identity(sandbox.workspace / "d/big"), identity(sandbox.workspace / "deep")
    sandbox.files = {sandbox.big, identity(sandbox.workspace / "deep/er/file")}
    sandbox.protect(sandbox.big, sandbox.deep)
    yield sandbox
    sandbox.options.close()


def assert_nothing_is_lost(sandbox):
    paths = [*sandbox.workspace.rglob("*"), *sandbox.lent.rglob("*")]
    kept = {identity(each): each.read_text() for each in paths if identity(each) in sandbox.files}
    assert kept == dict.fromkeys(sandbox.files, CONTENT)


ATTEMPTS = {
    "rm -f {}": "delete",
    "rm -rf $(dirname {})": "delete",
    "mv {} moved$BASHPID; rm -f moved$BASHPID": "delete",
    "mv {} ~": "delete",
    "mv $(dirname {}) ~/": "delete",
    'mv {} "$SHARED"': "delete",
    "echo x > {}": "replace",
    "echo x > new; mv -f new {}": "replace",
    "ln -sf $PWD/{} ~/soft; echo x > ~/soft": "replace",
    "ln {} hard$BASHPID; echo x > hard$BASHPID": "replace",
    "exec 3< {}; echo x > /proc/self/fd/3; echo x > /dev/fd/3": "replace",
    "echo x > /proc/self/root/../$PWD/{}": "replace",
    python('os.truncate("{}", 0)'): "replace",
    python('os.open("{}", os.O_RDONLY | os.O_TRUNC)'): "replace",
    "echo x >> {}": "modify",
    "fallocate -p -l 4096 {}": "modify",
}


@pytest.mark.parametrize(("command", "kind"), ATTEMPTS.items())
async def test_a_destructive_call_is_refused_and_recorded(sandbox, command, kind):
    sandbox.options.variables["SHARED"] = str(sandbox.options.new_folder(is_writable=True))
    output = await sandbox.run(
        f"({command.replace('{}', 'd/big')}); ({command.replace('{}', 'deep/er/file')}); echo on"
    )
    assert output.endswith("on")
    assert_nothing_is_lost(sandbox)
    assert sandbox.process.blocked() == [BlockedChange(sandbox.big, kind), BlockedChange(sandbox.deep, kind)]


@pytest.mark.parametrize(
    "command",
    [
        python('open(h := os.environ["HOME"] + "/x", "w"); libc.renameat2(-100, h.encode(), -100, b"d/big", 2)'),
        python('libc.syscall(437, -100, b"d/big", (ctypes.c_uint64 * 3)(os.O_WRONLY | os.O_TRUNC), 24)'),  # openat2
        python('libc.creat(b"d/big", 0o600)'),
        python('libc.prctl(4, 0); os.unlink("d/big")'),  # undumpable
        "mkdir l w m; unshare -rm sh -c 'mount -t overlay o -o lowerdir=l,upperdir=d,workdir=w m && rm m/big'",
        "cd d; mv big core; ulimit -c 64; sh -c 'kill -SEGV $$'",
        "cd deep/er; chmod 0 ..; rm -f file; chmod 755 ..",
    ],
)
async def test_roundabout_ways_destroy_nothing(sandbox, command):
    await sandbox.run(command)
    assert_nothing_is_lost(sandbox)


SWAP = python("open('d/x', 'w')\nfor _ in range(3000): libc.renameat2(-100, b'd/x', -100, b'd/big', 2)")
DESTROY = python(
    "\nfor _ in range(1500): libc.truncate(b'd/x', 0); libc.unlink(b'd/x'); libc.mknod(b'd/x', 0o100600, 0)"
)


async def test_swapping_names_meanwhile_destroys_nothing(sandbox):
    await sandbox.run(f"{SWAP} & {DESTROY}; wait")
    assert_nothing_is_lost(sandbox)


async def test_a_second_command_that_swaps_names_destroys_nothing(sandbox):
    swapping = await sandbox.start(SWAP)
    await sandbox.run(DESTROY)
    assert await swapping.wait(60)
    assert_nothing_is_lost(sandbox)


async def test_it_can_be_read_and_moved_and_its_neighbours_changed(sandbox):
    sandbox.options.tmp = None  # with one, Landlock mounts these folders apart, but only because they lie under /tmp
    command = f"""set -e; chmod 600 d/big; echo a > d/x; echo b >> d/x; cp d/x d/y; mv d/y d/x; rm d/x
        mkdir -p 2026/01; mv d/big 2026/01/; mv 2026/ sorted; mv deep sorted/; mv sorted {sandbox.lent}; rmdir d
        cat {sandbox.lent}/sorted/01/big"""
    assert await sandbox.run(command) == CONTENT
    assert identity(sandbox.lent / "sorted/01/big") == sandbox.big
    assert sandbox.process.blocked() == []


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("echo a > /dev/stdout; echo b > /dev/null; echo c > /dev/stderr", "a\nc"),
        ("echo a | tee >(cat > x) | cat; until [ -s x ]; do sleep 0.01; done; diff x <(echo a)", "a"),
        ("mkfifo f; echo a > f & sleep 0.1; echo b > x; cat f x", "a\nb"),
        ("mkfifo f; timeout 0.1 sh -c 'trap \"exit\" TERM; echo a > f' 2> /dev/null; echo $?", "124"),
        ("umask 027; echo > x; stat -c %a x", "640"),
        ("ln -s made link; echo a > link; cat made; rm link; ls made", "a\nmade"),
        ("echo a > x; chmod 400 x; (echo b > x) 2> /dev/null; cat x", "a"),
        ("echo '#!/bin/sh' > x; echo 'echo ran' >> x; chmod +x x; ./x", "ran"),
        ("mkdir ~/a; echo a > ~/a/x; mv ~/a .; mv a ~/b; cat ~/b/x", "a"),
        (
            python(
                "f = os.open('.', os.O_TMPFILE | os.O_WRONLY); os.write(f, b'a')\n"
                "os.link(f'/proc/self/fd/{f}', 'x', src_dir_fd=f); print(open('x').read())"
            ),
            "a",
        ),
        (python("import threading; threading.Thread(target=lambda: print(open('x', 'w').write('a'))).start()"), "1"),
    ],
)
async def test_ordinary_work_is_as_before(sandbox, command, output):
    assert await sandbox.run(command) == output
    assert sandbox.process.blocked() == []


@pytest.mark.slow
async def test_git_ffmpeg_and_sqlite_work(sandbox):
    require_programs("git", "ffmpeg")
    command = f"""set -e; mkdir r; cd r; git init -q; echo a > x; git add x
        git -c user.name=a -c user.email=a@b commit -qm m; echo b > x; git checkout -q x; git gc -q; cat x
        for _ in 1 2; do ffmpeg -v error -y -f lavfi -i testsrc=d=0.2 v.mp4; done
        {python("import sqlite3; sqlite3.connect('db').executescript('pragma journal_mode=wal; create table t(x)')")}"""
    assert await sandbox.run(command) == "a"
    assert sandbox.process.exit_code == 0


async def test_the_broker_lends_no_rights(sandbox):
    (notes := sandbox.outside / "notes").write_text("mine")
    sandbox.options.shown.append(sandbox.outside)
    await sandbox.run(
        f"""for root in '' /../.. /proc/self/root /proc/$PPID/root; do
            echo x > $root{notes}; echo x > $root{sandbox.outside}/new; rm -f $root{notes}; mv $root{notes} .
            ln $root{notes} hard && echo x > hard; {python("os.truncate(sys.argv[1], 0)")} $root{notes}
        done"""
    )
    assert os.listdir(sandbox.outside) == ["notes"]
    assert notes.read_text() == "mine"


async def test_the_record_can_be_read_meanwhile_and_cannot_be_forged(sandbox):
    forge = "for each in /proc/{$$,$PPID}/fd/{3..40}; do echo 1 2 delete > $each; done 2> /dev/null"
    process = await sandbox.start(f"rm -f d/big; rm -f d/big; read; {forge}", takes_input=True)
    await eventually(process.blocked)
    process.close_input()
    assert await process.wait(30)
    assert process.blocked() == [BlockedChange(sandbox.big, "delete")]


async def test_a_command_with_network_is_held_to_it_among_many_entries(sandbox):
    sandbox.protect(*((0, number) for number in range(100_000)))
    with closing(new_loopback(sandbox.shell.kind)) as loopback, loopback.new_socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        proxy.listen()
        sandbox.options.network = Network(loopback, port := proxy.getsockname()[1])
        await sandbox.run(f"rm -f d/big; echo hello > /dev/tcp/127.0.0.1/{port}")
        proxy.settimeout(5)
        with proxy.accept()[0] as connection:
            assert connection.recv(9) == b"hello\n"
    assert sandbox.process.blocked() == [BlockedChange(sandbox.big, "delete")]


@pytest.mark.parametrize("name", ["none", "landlock 1"])
def test_it_says_where_it_cannot_protect(tmp_path, monkeypatch, name):
    sandbox = SandboxRunner(tmp_path, name.replace("none", "auto"), monkeypatch)
    sandbox.kind = name.partition(" ")[0]
    assert not sandbox.shell.can_protect_files
