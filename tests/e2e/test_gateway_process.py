"""The real `yabby gateway` as a process: kill -9, a full disk, and the terminal as its client."""

import json
import logging
import re
import resource
import signal
import socket
import subprocess
import sys

import pytest

from support import soak
from support.homes import is_held
from support.model_apis.base import use
from support.paths import SUPPORT
from support.polling import until
from support.servers.telegram_api import GUEST, STRANGER, TOKEN
from support.skips import require_sandbox
from yabby.cli import logs

BUSY = "exec 3> alive; sleep 300 & echo up > up; wait"
WITHOUT_THE_ROUTE = """
from yabby.gateway.http.terminal import TerminalRoutes
all_routes = TerminalRoutes.routes
TerminalRoutes.routes = lambda self: [each for each in all_routes(self) if each.path != "/api/say"]
"""


@pytest.mark.slow
def test_fault_22_after_kill_9_it_finishes_answers_the_backlog_and_leaves_no_orphan(gateway_process):
    require_sandbox()
    behind = use("process", action="start", command="exec 3> behind; sleep 300", wait=0)
    gateway_process.server.script(behind, use("exec", command=f"echo paid >> ledger; {BUSY}"))
    gateway_process.serve()
    gateway_process.telegram.say("pay the bill")
    until(lambda: gateway_process.text("up"))
    gateway_process.telegram.say("and buy MANGOES")
    until(lambda: not gateway_process.telegram.updates)
    gateway_process.kill()
    until(
        lambda: not is_held(gateway_process.workspace / "alive") and not is_held(gateway_process.workspace / "behind")
    )
    gateway_process.telegram.say("and PEARS")
    assert gateway_process.json("status")["running"] is False

    gateway_process.serve()
    until(
        lambda: "PEARS" in json.dumps(gateway_process.server.requests[-1]) and "OK." in gateway_process.telegram.shown()
    )
    told = "\n".join(gateway_process.telegram.shown())
    assert "“exec 3> behind; sleep 300” ran in the background" in told
    assert "Its outcome is unknown, and it was not run again" in told
    assert json.dumps(gateway_process.server.requests[-1]).count("MANGOES") == 1
    assert gateway_process.text("ledger") == "paid\n"
    assert gateway_process.server.refused == []
    assert "⏳" not in told


@pytest.mark.slow
def test_the_terminal_is_a_thin_client(gateway_process):
    require_sandbox()
    gateway_process.serve()
    gateway_process.environment["MOCK_KEY"] = "only-the-gateway-has-the-right-key"
    gateway_process.server.script(
        use("write", path="a", content="x"), use("exec", command="touch ../made", host=True), "Made it."
    )
    asked = gateway_process.run("agent", "-m", "go")
    [card] = gateway_process.json("approvals", "list")
    assert asked.returncode == 3
    assert f"yabby approvals approve {card['id']}" in asked.stderr
    assert gateway_process.json("approvals", "approve", card["id"])["reply"] == "Made it."
    assert gateway_process.json("undo")["restored"] == ["a"]
    assert "tool results" in [each["name"] for each in gateway_process.json("context")["parts"]]
    assert gateway_process.run("agent", "-m", "/nope").returncode == 2

    gateway_process.server.script(use("exec", command=BUSY))
    running = gateway_process.start("agent", "-m", "sleep", "--json")
    until(lambda: gateway_process.text("up"))
    assert gateway_process.json("status")["working"] == [{"agent": "main", "session": "main"}]
    assert gateway_process.run("agent", "-m", "hi", "--session", "other").stdout == "OK.\n"
    running.send_signal(signal.SIGINT)
    assert json.loads(running.communicate()[0])["status"] == "stopped"
    until(lambda: not is_held(gateway_process.workspace / "alive"))

    (gateway_process.root / "config.toml").write_text("broken = [")
    with_old_settings = gateway_process.json("agent", "-m", "hi")
    assert with_old_settings["reply"] == "OK."
    assert "last good settings" in with_old_settings["notices"][0]


@pytest.mark.slow
def test_a_turn_through_the_gateway_loads_no_runtime_unless_the_gateway_is_an_older_one(gateway_process):
    def turn():
        command = [sys.executable, "-X", "importtime", "-m", "yabby", "agent", "-m", "hi"]
        done = subprocess.run(command, env=gateway_process.environment, capture_output=True, text=True, check=True)
        return done.stdout, {"pydantic", "sqlite3", "asyncio", "rich"} & set(re.findall(r"\| +(\w+)", done.stderr))

    gateway_process.serve()
    assert turn() == ("OK.\n", set())
    assert "printable characters" in gateway_process.run("agent", "-m", "hi", "--session", "caf\udce9").stderr
    gateway_process.kill()
    (gateway_process.folder / "sitecustomize.py").write_text(WITHOUT_THE_ROUTE)
    gateway_process.environment["PYTHONPATH"] = str(gateway_process.folder)
    gateway_process.serve()
    del gateway_process.environment["PYTHONPATH"]
    reply, loaded = turn()
    assert reply == "OK.\n"
    assert "sqlite3" in loaded
    assert len(gateway_process.server.requests) == 2


@pytest.mark.slow
def test_the_hosts_variable_takes_the_place_of_the_setting(gateway_process):
    gateway_process.environment["YABBY_GATEWAY_HOST"] = "127.0.0.2"
    gateway_process.serve()
    assert "only on this computer" not in gateway_process.run("open", "--at", "127.0.0.2").stderr
    assert gateway_process.remote.host == "127.0.0.2"
    assert gateway_process.json("agent", "-m", "hi")["reply"] == "OK."


@pytest.mark.slow
def test_the_gateway_is_restarted_and_stopped_by_a_command(gateway_process):
    assert gateway_process.run("gateway", "stop").stderr == "None is running.\n"
    gateway_process.serve()
    try:
        assert "in the background" in gateway_process.run("gateway", "restart").stderr
        assert gateway_process.process.wait() == 0
        assert gateway_process.remote.pid != gateway_process.process.pid
        assert gateway_process.json("agent", "-m", "hi")["reply"] == "OK."
        assert gateway_process.run("gateway", "stop", "--port", "1").returncode == 2
    finally:
        assert "has ended" in gateway_process.run("gateway", "stop").stderr
    assert gateway_process.json("status")["running"] is False


@pytest.mark.slow
def test_stop_all_and_resume_with_and_without_a_gateway(gateway_process):
    require_sandbox()
    gateway_process.server.script(use("exec", command=BUSY))
    running = gateway_process.start("agent", "-m", "sleep", "--json")
    until(lambda: gateway_process.text("up"))
    assert gateway_process.json("stop", "--all")["halted"] is True
    assert json.loads(running.communicate()[0])["status"] == "stopped"
    assert "yabby resume" in gateway_process.run("agent", "-m", "hi").stderr

    gateway_process.serve()
    gateway_process.server.script(use("exec", command=f"echo again > again; {BUSY}"))
    gateway_process.telegram.say("kept for later")
    until(gateway_process.telegram.shown)
    assert gateway_process.json("status")["inbox"] == 1
    assert len(gateway_process.server.requests) == 1
    gateway_process.run("resume")
    until(lambda: gateway_process.text("again"))
    assert "Cut short: run echo again" in gateway_process.run("stop", "--all").stdout
    assert not is_held(gateway_process.workspace / "alive")
    assert "Halted" in gateway_process.run("status").stdout


@pytest.mark.slow
def test_a_gateway_waits_for_a_terminals_turn_and_there_is_only_one(gateway_process):
    require_sandbox()
    gateway_process.server.script(use("exec", command="echo up > up; until [ -e go ]; do sleep 0.05; done"), "First.")
    first = gateway_process.start("agent", "-m", "wait")
    until(lambda: gateway_process.text("up"))
    gateway_process.launch()
    until(lambda: "Waiting for a terminal" in (gateway_process.folder / "stderr").read_text())
    gateway_process.put("go", "")
    assert first.communicate()[0] == "First.\n"
    until(lambda: gateway_process.remote)
    second = gateway_process.run("gateway")
    assert second.returncode == 1
    assert "running in this home already" in second.stderr
    gateway_process.process.terminate()
    assert gateway_process.process.wait() == 0
    assert gateway_process.remote is None
    assert "Traceback" not in (gateway_process.folder / "stderr").read_text()


def test_a_port_that_is_taken_is_named(cli_home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli_home.run("gateway", "--port", str(taken.getsockname()[1]))
    assert done.returncode == 1
    assert "another program has that port" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process's writes")
@pytest.mark.slow
def test_a_full_disk_is_told_loses_nothing_and_does_not_keep_stop_from_working(gateway_process):
    require_sandbox()
    gateway_process.server.script(use("exec", command=BUSY))
    gateway_process.serve()
    gateway_process.telegram.say("go")
    until(lambda: gateway_process.text("up"))
    limits = resource.prlimit(gateway_process.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(gateway_process.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    gateway_process.telegram.say("stop")
    gateway_process.telegram.say("then buy MANGOES")
    until(lambda: not is_held(gateway_process.workspace / "alive"))
    until(lambda: any("disk full" in each for each in gateway_process.telegram.shown()))
    assert len(gateway_process.telegram.updates) == 2
    assert "disk full" in gateway_process.run("agent", "-m", "hi").stderr

    resource.prlimit(gateway_process.process.pid, resource.RLIMIT_FSIZE, limits)
    until(lambda: "OK." in gateway_process.telegram.shown())
    assert len(gateway_process.server.requests) == 2
    assert "MANGOES" in json.dumps(gateway_process.server.requests[1])
    assert "state.db is sound" in gateway_process.run("doctor", "--offline").stdout


@pytest.mark.slow
def test_pairing_lets_in_a_guest_or_an_owner_and_keeps_the_settings_as_they_are(gateway_process):
    gateway_process.configure(more="# a comment")
    gateway_process.put("MEMORY.md", "locker 7731")
    gateway_process.serve()
    for person, flags in ((STRANGER, []), (4004, ["--owner"])):
        gateway_process.telegram.say("hello", person)
        until(lambda: gateway_process.telegram.shown(person))  # noqa: B023
        code = gateway_process.telegram.shown(person)[0].split()[-1]
        assert gateway_process.run("pairing", "approve", code.lower(), *flags).returncode == 0
        gateway_process.telegram.say("what opens the locker?", person)
        until(lambda: "OK." in gateway_process.telegram.shown(person))  # noqa: B023
    first_request, second_request = gateway_process.server.requests
    assert "7731" not in json.dumps(first_request)
    assert "7731" in json.dumps(second_request)
    settings = (gateway_process.root / "config.toml").read_text()
    assert f'guests = [{GUEST}, "{STRANGER}"]' in settings
    assert "# a comment" in settings
    assert gateway_process.json("pairing", "list") == []
    assert gateway_process.run("pairing", "approve", code).returncode == 2


@pytest.mark.slow
def test_other_packages_add_channels_and_tools(gateway_process):
    site = gateway_process.folder / "site"
    (site / "more-1.0.dist-info").mkdir(parents=True)
    (site / "more-1.0.dist-info" / "METADATA").write_text("Name: more\nVersion: 1.0\n")
    (site / "more-1.0.dist-info" / "entry_points.txt").write_text(
        "[yabby.channels]\nfolder = more:Folder\n"
        "[yabby.tools]\ndice = more:Dice\nfake = more:Fake\nbroken = more:Nothing\n"
    )
    (site / "more.py").write_text((SUPPORT / "example_plugin.py").read_text())
    gateway_process.environment["PYTHONPATH"] = str(site)
    gateway_process.table = (
        f'[channels.folder.default]\nowners = ["me"]\noptions = {{Path = "{gateway_process.folder}/chat"}}\n'
    )
    gateway_process.configure(more="[channels.pigeon.default]")
    gateway_process.server.script(use("dice"), "Rolled.")
    gateway_process.serve()
    until(
        lambda: (
            (gateway_process.folder / "chat").exists() and "Rolled." in (gateway_process.folder / "chat").read_text()
        )
    )
    assert gateway_process.server.requests[1]["messages"][-1]["content"] == "4"
    facts = gateway_process.json("status")
    assert "only folder, telegram" in facts["channels"][1]["fault"]
    assert "no attribute 'Nothing'" in facts["warnings"][0]
    assert "the name read is taken" in facts["warnings"][1]


async def test_logs_rotate_and_hold_no_secret(gateway_home, monkeypatch):
    gateway_home.use_telegram()
    monkeypatch.setattr(logs, "MAX_BYTES", 1000)
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging, "raiseExceptions", True)
    logs.start_logging(gateway_home.app)
    for number in range(200):
        logging.getLogger("httpx").warning("%s https://api.telegram.org/bot%s/getMe", number, TOKEN)
    logging.root.handlers[0].close()
    logging.captureWarnings(False)
    files = sorted(gateway_home.root.glob("*.log*"))
    assert len(files) == 4
    assert max(each.stat().st_size for each in files) <= 1000
    assert "199 https" in files[0].read_text()
    assert TOKEN not in gateway_home.everything_stored()


@pytest.mark.slow
def test_a_short_soak(tmp_path):
    require_sandbox()
    outcome = soak.run(tmp_path, messages=60, chats=5, kills=4, seed=1)
    assert outcome.faults == []
    assert outcome.answered == 60
    assert outcome.commands_run > 5
