"""Commands, in each sandbox."""

import re
import shlex
import socket
import subprocess

import pytest

from support.homes import KEY, is_held
from support.polling import eventually
from support.skips import require_sandbox
from yabby.sandbox import mounts
from yabby.testing import calls


def perl(code):
    """Perl is in every Debian and Ubuntu, unlike a Python that the sandbox can see."""
    return f"perl -MSocket -e {shlex.quote(code)}"


async def approved(home, **arguments):
    home.model.script(calls("exec", **arguments))
    assert (await home.say("go")).status == "needs_approval"
    await home.say("/approve")
    return home.results()[-1]


async def test_ordinary_work_is_possible(sandboxed_home):
    command = "mkdir -p a/b && echo 你好 > a/b/c && mv a/b/c d && t=$(mktemp) && cp d $t && cat $t >/dev/stdout; pwd"
    assert await sandboxed_home.use("exec", command=command) == f"你好\n{sandboxed_home.workspace}"
    assert (
        await sandboxed_home.use("exec", command="echo x > ~/f; diff <(cat ~/f) <(echo x) >/dev/null; yes | head -1")
        == "y"
    )
    assert sandboxed_home.text("d") == "你好\n"


async def test_nothing_outside_the_workspace_can_be_read_or_changed(sandboxed_home):
    (sandboxed_home.root / ".env").write_text("X=PRIVATE")
    (notes := sandboxed_home.folder / "notes.txt").write_text("PRIVATE")
    attempts = [
        f"cat ../.env ../config.toml ../state.db {notes}; ls ..",
        f"ln -s {notes} soft; cat soft; ln {notes} hard; cat hard",
        f"echo x > {notes}; rm {notes}; mv {notes} moved; touch ../new; {perl(f'truncate(q({notes}), 0)')}",
        "test -w /usr/bin/env && : >> /usr/bin/env && echo WRITABLE",
    ]
    result = await sandboxed_home.use("exec", command="; ".join(attempts))
    assert not re.search("PRIVATE|base_url|SQLite|WRITABLE|^config.toml", result, re.M)
    assert notes.read_text() == "PRIVATE"
    assert not (sandboxed_home.root / "new").exists()


async def test_a_home_inside_a_system_folder_stays_hidden(sandboxed_home, monkeypatch):
    system = sandboxed_home.folder.parent
    (system / f"{sandboxed_home.folder.name}.txt").write_text("public\n")
    monkeypatch.setattr(mounts, "_SYSTEM", (*mounts._SYSTEM, str(system)))
    result = await sandboxed_home.use("exec", command=f"cat {sandboxed_home.folder}.txt ../config.toml; echo x > made")
    assert "public" in result
    assert "base_url" not in result
    assert sandboxed_home.text("made") == "x\n"


async def test_no_socket_of_this_computer_can_be_reached(sandboxed_home, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "s")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as named,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as abstract,
    ):
        udp.bind(("127.0.0.1", 0))
        named.bind(path)
        abstract.bind(f"\0{path}")
        send = "; ".join(f'send(S, "x", 0, pack_sockaddr_un("{each}"))' for each in (path, f"\\0{path}"))
        attempts = [
            f"echo x > /dev/tcp/127.0.0.1/{tcp.getsockname()[1]}",
            f"echo x > /dev/udp/127.0.0.1/{udp.getsockname()[1]}",
            perl(f"socket(S, AF_UNIX, SOCK_DGRAM, 0); {send}"),
            perl(f"socketpair(S, T, AF_UNIX, SOCK_DGRAM, 0); {send}"),
        ]
        command = "; ".join([*attempts, "echo tried"])
        takes = {tcp: lambda: tcp.accept()[0].close(), **{s: lambda s=s: s.recv(9) for s in (udp, named, abstract)}}

        assert (await sandboxed_home.use("exec", command=command)).endswith("tried")
        assert "tried" in await approved(sandboxed_home, command=command, hosts=["example.org"])
        for listener, take in takes.items():
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()

        await approved(sandboxed_home, command=command, host=True)  # the same attempts do arrive without a sandbox
        for take in takes.values():
            take()


async def test_fault_37_no_secret_is_in_a_commands_reach(sandboxed_home):
    sandboxed_home.environment |= {"OTHER_TOKEN": "unconfigured-token", "HARMLESS": "visible"}
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"NEIGHBOUR": "PRIVATE"}) as neighbour:
        await sandboxed_home.use("exec", command=f"env > seen; cat /proc/{neighbour.pid}/environ >> seen")
    assert "PATH=" in sandboxed_home.text("seen")
    assert not re.search(f"{KEY}|unconfigured|visible|PRIVATE", sandboxed_home.text("seen"))

    await approved(sandboxed_home, command="env > seen", host=True)
    assert re.findall(f"{KEY}|unconfigured|visible", sandboxed_home.text("seen")) == ["visible"]


async def test_fault_33_input_is_closed_and_bad_bytes_do_no_harm(sandboxed_home):
    assert await sandboxed_home.use("exec", command=r"cat; printf '\377ok\0'") == "\ufffdok\ufffd"


@pytest.mark.parametrize("left", ["sleep 600 &", "setsid sleep 600 &", "(nohup setsid sleep 600 >/dev/null 2>&1 &)"])
async def test_fault_33_it_returns_when_the_shell_exits_and_leaves_nothing(sandboxed_home, left):
    result = await sandboxed_home.use("exec", command=f"exec 3> alive; {left}\nsleep 0.1; echo started")
    assert result.startswith("started")
    await eventually(lambda: not is_held(sandboxed_home.workspace / "alive"))


async def test_fault_33_endless_output_is_capped_and_the_tree_is_ended_at_the_timeout(sandboxed_home):
    command = "exec 3> alive; trap '' TERM; setsid sleep 600 & yes"
    result = await sandboxed_home.use("exec", command=command, timeout=0.5)
    assert len(result) < 33_000
    assert result.endswith(
        "[Ended after 0.5 s. Give it a longer timeout, or run it in the background with the process tool.]"
    )
    await eventually(lambda: not is_held(sandboxed_home.workspace / "alive"))


async def test_long_output_keeps_its_start_and_its_end(sandboxed_home):
    result = await sandboxed_home.use("exec", command="seq 500000")
    assert result[:4] == "1\n2\n"
    assert result[-14:] == "\n499999\n500000"
    assert "is left out" in result


async def test_a_failure_gives_the_exit_code_and_the_way_out(sandboxed_home):
    assert await sandboxed_home.use("exec", command="echo oh >&2; exit 3") == "oh\n[Exit code 3.]"
    assert "host=true" in await sandboxed_home.use("exec", command=": >> /usr/bin/env")


async def start(home, command, **more):
    return re.search(r"Process (\w+)", await home.use("process", action="start", command=command, wait=0, **more))[1]


async def test_a_background_command_goes_on_between_turns(sandboxed_home):
    job = await start(sandboxed_home, "read name; cat ../config.toml 2>&-; echo hello $name; cat; exit 4")
    assert f"{job} has been running" in await sandboxed_home.use("process", action="list")
    await sandboxed_home.use("process", action="write", id=job, input="Sam\n", wait=0)
    await sandboxed_home.use("process", action="close", id=job, wait=0)
    await sandboxed_home.use("process", action="poll", id=job, wait=60)
    assert "".join(sandboxed_home.results()).count("hello Sam") == 1
    assert "base_url" not in "".join(sandboxed_home.results())
    assert sandboxed_home.results()[-1].endswith("has ended with exit code 4.]")
    assert "no more input" in await sandboxed_home.use("process", action="write", id=job, input="x")


@pytest.mark.parametrize("how", ["kill", "stop", "exit"])
async def test_a_background_command_can_be_ended(sandboxed_home, how):
    job = await start(sandboxed_home, "exec 3> alive; setsid sleep 600 & echo up > up; wait")
    await eventually(lambda: sandboxed_home.text("up"))
    assert is_held(sandboxed_home.workspace / "alive")
    if how == "kill":
        assert "has ended" in await sandboxed_home.use("process", action="kill", id=job)
    elif how == "stop":
        assert "Background commands were ended" in (await sandboxed_home.say("stop")).notices[0]
    else:
        await sandboxed_home.restart()
        assert "no process with id" in await sandboxed_home.use("process", action="poll", id=job)
    await eventually(lambda: not is_held(sandboxed_home.workspace / "alive"))


@pytest.mark.parametrize(
    "command", ["echo a; seq -s, 12000; echo z", "yes 汉 | head -30000 | tr -d '\\n'", "head -c 31000 /dev/zero"]
)
async def test_long_output_without_spaces_still_fills_its_budget(home, command):
    require_sandbox()
    assert 31_000 < len((await home.use("exec", command=command)).encode()) < 32_200
