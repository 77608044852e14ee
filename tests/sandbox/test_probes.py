"""A sandbox is used only if probes cannot get out of it. Seatbelt is tried with stand-ins for macOS's program."""

import json
import re
from pathlib import Path

import pytest

from support.programs import put_program
from support.skips import require_sandbox
from support.tool_calls import attempt_call, read_a_strangers_text
from yabby.sandbox import bubblewrap, detection, probe, seatbelt
from yabby.sandbox.launch import SandboxKind
from yabby.sandbox.mounts import Mounts

RUNS_THE_COMMAND = 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"'


@pytest.fixture
def afresh(monkeypatch):
    """Forget what was found about this computer, and keep what this test finds to itself."""
    monkeypatch.setattr(detection, "_probed", probe.fault_of)
    monkeypatch.setattr(detection, "_chosen", {})


@pytest.mark.parametrize("kind", [SandboxKind.BUBBLEWRAP, SandboxKind.LANDLOCK])
def test_the_sandboxes_of_linux_pass(kind):
    require_sandbox(kind)
    assert probe.fault_of(kind) is None


@pytest.mark.parametrize(
    ("opening", "fault"),
    [
        (lambda root: ["--ro-bind", f"{root}/outside", f"{root}/outside"], "could read"),
        (lambda root: ["--bind", f"{root}/shown", f"{root}/shown"], "could write"),
        (lambda root: ["--share-net"], "could connect"),
        (lambda root: ["--ro-bind", f"{root}/outside/s", f"{root}/outside/s"], "could connect"),
    ],
    ids=["reading", "writing", "loopback", "a Unix socket"],
)
def test_each_probe_finds_its_opening(monkeypatch, opening, fault):
    require_sandbox("bubblewrap")
    usual = bubblewrap.command_line

    def leaky(mounts, *arguments):
        line = usual(mounts, *arguments)
        at = line.index("--remount-ro")
        return [*line[:at], *opening(mounts.workspace.parent), *line[at:]]

    monkeypatch.setattr(bubblewrap, "command_line", leaky)
    assert fault in probe.fault_of(SandboxKind.BUBBLEWRAP)


def test_landlock_takes_over_where_bubblewrap_is_installed_but_forbidden(tmp_path, afresh, monkeypatch):
    require_sandbox("landlock")
    forbidden = put_program(tmp_path / "bwrap", "echo 'No permissions to create a new namespace' >&2; exit 1")
    monkeypatch.setattr(bubblewrap, "PROGRAM", str(forbidden))
    assert detection.detect("auto") is SandboxKind.LANDLOCK
    assert detection.detect("bubblewrap") is SandboxKind.NONE
    assert "No permissions" in detection.passed_over("auto")[SandboxKind.BUBBLEWRAP]


@pytest.mark.parametrize(
    ("program", "fault"),
    [
        (RUNS_THE_COMMAND, "could read"),
        ("echo 'sandbox_apply: not permitted' >&2; exit 71", "sandbox_apply"),
        (":", "could not run"),
    ],
    ids=["it confines nothing", "it is inside another sandbox", "it runs nothing"],
)
async def test_commands_go_on_asking_if_seatbelt_fails_its_probes(home, afresh, monkeypatch, program, fault):
    monkeypatch.setattr(seatbelt, "PROGRAM", str(put_program(home.folder / "sandbox-exec", program)))
    home.sandbox = "seatbelt"
    home.configure()
    turn = await attempt_call(home, "exec", command="touch ran")
    assert turn.status == "needs_approval"
    assert "no working sandbox" in turn.notices[0]
    assert fault in detection.passed_over("seatbelt")[SandboxKind.SEATBELT]


@pytest.fixture
def on_a_mac(home, afresh, monkeypatch):
    """A home whose Seatbelt is taken to hold. It confines nothing, and writes its profile to the file `profile`."""
    program = put_program(home.folder / "sandbox-exec", f'printf %s "$2" > profile; {RUNS_THE_COMMAND}')
    monkeypatch.setattr(seatbelt, "PROGRAM", str(program))
    monkeypatch.setattr(detection, "_probed", lambda kind: None)
    home.sandbox = "seatbelt"
    home.configure()
    return home


async def test_under_seatbelt_a_command_gets_its_folders_and_only_its_proxy(on_a_mac, sites):
    [site] = sites(1)
    on_a_mac.allow(site)
    port = await on_a_mac.use("exec", command="echo ${https_proxy##*:}", hosts=[site.address])
    assert re.findall(r"\(allow network.*", on_a_mac.text("profile")) == [
        f'(allow network-outbound (remote tcp "localhost:{port}"))'
    ]

    assert await on_a_mac.use("exec", command="echo $HOME") == f"{on_a_mac.root}/command-homes/main/home"
    assert "network" not in on_a_mac.text("profile")


async def test_under_seatbelt_a_server_reaches_out(on_a_mac):
    await on_a_mac.use("process", action="start", command="true", network=True, wait=30)
    assert "network-inbound" in on_a_mac.text("profile")
    await on_a_mac.use("process", action="start", command="true # npm install", wait=30)
    assert "network-inbound" not in on_a_mac.text("profile")

    await read_a_strangers_text(on_a_mac)
    turn = await attempt_call(on_a_mac, "process", action="start", command="npx serve", network=True)
    assert turn.status == "needs_approval"
    assert "other computers" in turn.notices[0]


def test_seatbelts_profile_names_real_paths_only_as_parameters(tmp_path):
    (workspace := tmp_path / 'odd") (allow default').mkdir()
    (tmp_path / "link").symlink_to(workspace)
    shown, secret = tmp_path / "tools", tmp_path / "tools/.env"
    line = seatbelt.command_line(Mounts(tmp_path / "link", (), shown=(shown,), masked=(secret,)), ["ls"], [], False)
    profile, parameters = line[2], dict(each[2:].split("=", 1) for each in line[3:-2])

    def rules_on(path):
        names = [name for name, each in parameters.items() if Path(each) == path]
        return [rule.partition(" (")[0] for rule in profile.splitlines() if any(json.dumps(x) in rule for x in names)]

    assert profile.startswith("(version 1)\n(deny default)")
    assert "allow default" not in profile
    assert profile.count("(") == profile.count(")")
    assert rules_on(workspace) == ["(allow file-read* file-map-executable file-write*", "(deny file-write-unlink"]
    assert rules_on(shown) == ["(allow file-read* file-map-executable"]
    assert rules_on(secret) == ["(deny file-read* file-map-executable"]
    assert profile.rindex(rules_on(secret)[0]) > profile.rindex(f"{rules_on(shown)[0]} (")  # the last rule wins
