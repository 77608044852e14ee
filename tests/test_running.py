"""The real `yabby gateway` as a process: kill -9, a full disk, and the terminal as its client."""

import json
import logging
import re
import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import soak
from homes import is_held, require_sandbox, until
from telegrams import GUEST, STRANGER, TOKEN
from wires.base import use
from yabby.cli import logs

BUSY = "exec 3> alive; sleep 300 & echo up > up; wait"
WITHOUT_THE_ROUTE = """
from yabby.gateway.http.terminal import ROUTES
ROUTES[:] = [each for each in ROUTES if each.path != "/api/say"]
"""


@pytest.mark.slow
def test_fault_22_after_kill_9_it_finishes_answers_the_backlog_and_leaves_no_orphan(served):
    require_sandbox()
    behind = use("process", action="start", command="exec 3> behind; sleep 300", wait=0)
    served.server.script(behind, use("exec", command=f"echo paid >> ledger; {BUSY}"))
    served.serve()
    served.telegram.say("pay the bill")
    until(lambda: served.text("up"))
    served.telegram.say("and buy MANGOES")
    until(lambda: not served.telegram.updates)
    served.kill()
    until(lambda: not is_held(served.workspace / "alive") and not is_held(served.workspace / "behind"))
    served.telegram.say("and PEARS")
    assert served.json("status")["running"] is False

    served.serve()
    until(lambda: "PEARS" in json.dumps(served.server.requests[-1]) and "OK." in served.telegram.shown())
    told = "\n".join(served.telegram.shown())
    assert "“exec 3> behind; sleep 300” ran in the background" in told
    assert "Its outcome is unknown, and it was not run again" in told
    assert json.dumps(served.server.requests[-1]).count("MANGOES") == 1
    assert served.text("ledger") == "paid\n"
    assert served.server.refused == []
    assert "⏳" not in told


@pytest.mark.slow
def test_the_terminal_is_a_thin_client(served):
    require_sandbox()
    served.serve()
    served.environment["MOCK_KEY"] = "only-the-gateway-has-the-right-key"
    served.server.script(
        use("write", path="a", content="x"), use("exec", command="touch ../made", host=True), "Made it."
    )
    asked = served.run("agent", "-m", "go")
    [card] = served.json("approvals", "list")
    assert asked.returncode == 3
    assert f"yabby approvals approve {card['id']}" in asked.stderr
    assert served.json("approvals", "approve", card["id"])["reply"] == "Made it."
    assert served.json("undo")["restored"] == ["a"]
    assert "tool results" in [each["name"] for each in served.json("context")["parts"]]
    assert served.run("agent", "-m", "/nope").returncode == 2

    served.server.script(use("exec", command=BUSY))
    running = served.start("agent", "-m", "sleep", "--json")
    until(lambda: served.text("up"))
    assert served.json("status")["working"] == [{"agent": "main", "session": "main"}]
    assert served.run("agent", "-m", "hi", "--session", "other").stdout == "OK.\n"
    running.send_signal(signal.SIGINT)
    assert json.loads(running.communicate()[0])["status"] == "stopped"
    until(lambda: not is_held(served.workspace / "alive"))

    (served.root / "config.toml").write_text("broken = [")
    with_old_settings = served.json("agent", "-m", "hi")
    assert with_old_settings["reply"] == "OK."
    assert "last good settings" in with_old_settings["notices"][0]


@pytest.mark.slow
def test_a_turn_through_the_gateway_loads_no_runtime_unless_the_gateway_is_an_older_one(served):
    def turn():
        command = [sys.executable, "-X", "importtime", "-m", "yabby", "agent", "-m", "hi"]
        done = subprocess.run(command, env=served.environment, capture_output=True, text=True, check=True)
        return done.stdout, {"pydantic", "sqlite3", "asyncio", "rich"} & set(re.findall(r"\| +(\w+)", done.stderr))

    served.serve()
    assert turn() == ("OK.\n", set())
    assert "printable characters" in served.run("agent", "-m", "hi", "--session", "caf\udce9").stderr
    served.kill()
    (served.folder / "sitecustomize.py").write_text(WITHOUT_THE_ROUTE)
    served.environment["PYTHONPATH"] = str(served.folder)
    served.serve()
    del served.environment["PYTHONPATH"]
    reply, loaded = turn()
    assert reply == "OK.\n"
    assert "sqlite3" in loaded
    assert len(served.server.requests) == 2


@pytest.mark.slow
def test_the_hosts_variable_takes_the_place_of_the_setting(served):
    served.environment["YABBY_GATEWAY_HOST"] = "127.0.0.2"
    served.serve()
    assert "only on this computer" not in served.run("open", "--at", "127.0.0.2").stderr
    assert served.remote.host == "127.0.0.2"
    assert served.json("agent", "-m", "hi")["reply"] == "OK."


@pytest.mark.slow
def test_the_gateway_is_restarted_and_stopped_by_a_command(served):
    assert served.run("gateway", "stop").stderr == "None is running.\n"
    served.serve()
    try:
        assert "in the background" in served.run("gateway", "restart").stderr
        assert served.process.wait() == 0
        assert served.remote.pid != served.process.pid
        assert served.json("agent", "-m", "hi")["reply"] == "OK."
        assert served.run("gateway", "stop", "--port", "1").returncode == 2
    finally:
        assert "has ended" in served.run("gateway", "stop").stderr
    assert served.json("status")["running"] is False


@pytest.mark.slow
def test_stop_all_and_resume_with_and_without_a_gateway(served):
    require_sandbox()
    served.server.script(use("exec", command=BUSY))
    running = served.start("agent", "-m", "sleep", "--json")
    until(lambda: served.text("up"))
    assert served.json("stop", "--all")["halted"] is True
    assert json.loads(running.communicate()[0])["status"] == "stopped"
    assert "yabby resume" in served.run("agent", "-m", "hi").stderr

    served.serve()
    served.server.script(use("exec", command=f"echo again > again; {BUSY}"))
    served.telegram.say("kept for later")
    until(served.telegram.shown)
    assert served.json("status")["inbox"] == 1
    assert len(served.server.requests) == 1
    served.run("resume")
    until(lambda: served.text("again"))
    assert "Cut short: run echo again" in served.run("stop", "--all").stdout
    assert not is_held(served.workspace / "alive")
    assert "Halted" in served.run("status").stdout


@pytest.mark.slow
def test_a_gateway_waits_for_a_terminals_turn_and_there_is_only_one(served):
    require_sandbox()
    served.server.script(use("exec", command="echo up > up; until [ -e go ]; do sleep 0.05; done"), "First.")
    first = served.start("agent", "-m", "wait")
    until(lambda: served.text("up"))
    served.launch()
    until(lambda: "Waiting for a terminal" in (served.folder / "stderr").read_text())
    served.put("go", "")
    assert first.communicate()[0] == "First.\n"
    until(lambda: served.remote)
    second = served.run("gateway")
    assert second.returncode == 1
    assert "running in this home already" in second.stderr
    served.process.terminate()
    assert served.process.wait() == 0
    assert served.remote is None
    assert "Traceback" not in (served.folder / "stderr").read_text()


def test_a_port_that_is_taken_is_named(terminal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = terminal.run("gateway", "--port", str(taken.getsockname()[1]))
    assert done.returncode == 1
    assert "another program has that port" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process's writes")
@pytest.mark.slow
def test_a_full_disk_is_told_loses_nothing_and_does_not_keep_stop_from_working(served):
    require_sandbox()
    served.server.script(use("exec", command=BUSY))
    served.serve()
    served.telegram.say("go")
    until(lambda: served.text("up"))
    limits = resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    served.telegram.say("stop")
    served.telegram.say("then buy MANGOES")
    until(lambda: not is_held(served.workspace / "alive"))
    until(lambda: any("disk full" in each for each in served.telegram.shown()))
    assert len(served.telegram.updates) == 2
    assert "disk full" in served.run("agent", "-m", "hi").stderr

    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, limits)
    until(lambda: "OK." in served.telegram.shown())
    assert len(served.server.requests) == 2
    assert "MANGOES" in json.dumps(served.server.requests[1])
    assert "state.db is sound" in served.run("doctor", "--offline").stdout


@pytest.mark.slow
def test_pairing_lets_in_a_guest_or_an_owner_and_keeps_the_settings_as_they_are(served):
    served.configure(more="# a comment")
    served.put("MEMORY.md", "locker 7731")
    served.serve()
    for person, flags in ((STRANGER, []), (4004, ["--owner"])):
        served.telegram.say("hello", person)
        until(lambda: served.telegram.shown(person))  # noqa: B023
        code = served.telegram.shown(person)[0].split()[-1]
        assert served.run("pairing", "approve", code.lower(), *flags).returncode == 0
        served.telegram.say("what opens the locker?", person)
        until(lambda: "OK." in served.telegram.shown(person))  # noqa: B023
    first_request, second_request = served.server.requests
    assert "7731" not in json.dumps(first_request)
    assert "7731" in json.dumps(second_request)
    settings = (served.root / "config.toml").read_text()
    assert f'guests = [{GUEST}, "{STRANGER}"]' in settings
    assert "# a comment" in settings
    assert served.json("pairing", "list") == []
    assert served.run("pairing", "approve", code).returncode == 2


@pytest.mark.slow
def test_other_packages_add_channels_and_tools(served):
    site = served.folder / "site"
    (site / "more-1.0.dist-info").mkdir(parents=True)
    (site / "more-1.0.dist-info" / "METADATA").write_text("Name: more\nVersion: 1.0\n")
    (site / "more-1.0.dist-info" / "entry_points.txt").write_text(
        "[yabby.channels]\nfolder = more:Folder\n"
        "[yabby.tools]\ndice = more:Dice\nfake = more:Fake\nbroken = more:Nothing\n"
    )
    (site / "more.py").write_text((Path(__file__).parent / "plugin.py").read_text())
    served.environment["PYTHONPATH"] = str(site)
    served.table = f'[channels.folder.default]\nowners = ["me"]\noptions = {{Path = "{served.folder}/chat"}}\n'
    served.configure(more="[channels.pigeon.default]")
    served.server.script(use("dice"), "Rolled.")
    served.serve()
    until(lambda: (served.folder / "chat").exists() and "Rolled." in (served.folder / "chat").read_text())
    assert served.server.requests[1]["messages"][-1]["content"] == "4"
    facts = served.json("status")
    assert "only folder, telegram" in facts["channels"][1]["fault"]
    assert "no attribute 'Nothing'" in facts["warnings"][0]
    assert "the name read is taken" in facts["warnings"][1]


async def test_logs_rotate_and_hold_no_secret(resident, monkeypatch):
    resident.use_telegram()
    monkeypatch.setattr(logs, "MAX_BYTES", 1000)
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging, "raiseExceptions", True)
    logs.start_logging(resident.app)
    for number in range(200):
        logging.getLogger("httpx").warning("%s https://api.telegram.org/bot%s/getMe", number, TOKEN)
    logging.root.handlers[0].close()
    logging.captureWarnings(False)
    files = sorted(resident.root.glob("*.log*"))
    assert len(files) == 4
    assert max(each.stat().st_size for each in files) <= 1000
    assert "199 https" in files[0].read_text()
    assert TOKEN not in resident.everything_stored()


@pytest.mark.slow
def test_a_short_soak(tmp_path):
    require_sandbox()
    outcome = soak.run(tmp_path, messages=60, chats=5, kills=4, seed=1)
    assert outcome.faults == []
    assert outcome.answered == 60
    assert outcome.commands_run > 5
