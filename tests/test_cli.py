"""The `yabby` command, run for real."""

import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest

from homes import KEY, YABBY, is_held, require_sandbox, until
from wires.base import error, use

SNAPSHOT = Path(__file__).with_name("hello.json")


def test_one_turn_prints_the_reply_alone_and_leaves_a_history(terminal):
    terminal.configure(agent="hearbeat = 1")
    terminal.put("question.txt", "What is six times seven?")
    terminal.server.script(
        use("read", path="question.txt"), use("write", path="answer.txt", content="42"), "完成\x1b[2J"
    )
    done = terminal.run("agent", "-m", "-", "--session", "tg:1", stdin="\ufeff回答问题\n".encode())
    assert done.returncode == 0
    assert done.stdout == "完成\\x1b[2J\n"
    assert terminal.text("answer.txt") == "42"
    assert done.stderr.count("hearbeat") == 1

    [session] = terminal.json("sessions", "list")
    assert session["key"] == "tg:1"
    assert session["agent"] == "main"
    assert session["messages"] == 1
    assert session["updated"].endswith("+08:00")
    history = terminal.json("sessions", "history", "tg:1")
    assert [(each["label"], each["text"]) for each in history if "text" in each] == [
        ("owner", "回答问题"),
        ("untrusted", "What is six times seven?"),
        ("owner", "Wrote 2 bytes to answer.txt."),
    ]
    assert "six times seven" in terminal.run("sessions", "history", "tg:1").stdout

    context = terminal.json("context", "--session", "tg:1")
    parts = {each["name"]: each["tokens"] for each in context["parts"]}
    assert parts.keys() >= {"instructions", "SOUL.md", "tools", "messages", "tool calls", "tool results", "replies"}
    assert sum(parts.values()) == context["tokens"]
    assert re.search(r"total +[\d,]+", terminal.run("context").stdout)
    assert len(terminal.json("sessions", "list")) == 1
    assert len(terminal.server.requests) == 3


def test_hello_in_a_new_home_is_small_and_is_what_the_snapshot_says(terminal):
    shutil.rmtree(terminal.workspace)
    turn = terminal.json("agent", "-m", "hello")
    assert turn.keys() == {"reply", "notices", "session", "status", "usage"}
    assert turn["reply"] == "OK."
    assert turn["status"] == "done"
    assert turn["usage"]["cached_tokens"] == 600
    [request] = terminal.server.requests
    assert len(json.dumps(request, separators=(",", ":"), ensure_ascii=False).encode()) <= 6500
    assert {"system": request["messages"][0]["content"].split("\n"), "tools": request["tools"]} == json.loads(
        SNAPSHOT.read_text()
    )
    assert [(terminal.root / name).stat().st_mode & 0o777 for name in (".env", "state.db")] == [0o600, 0o600]


@pytest.mark.slow
def test_exit_statuses(terminal):
    terminal.server.script(error(400, f"Bad request from {KEY}"), use("write", path="../out", content="x"), "Saved.")
    failed = terminal.run("agent", "-m", "hi")
    assert failed.returncode == 1
    assert failed.stdout == ""
    assert "Bad request from [hidden secret" in failed.stderr

    asking = terminal.run("agent", "-m", "save it")
    [pending] = terminal.json("approvals", "list")
    assert asking.returncode == 3
    assert pending["tool"] == "write"
    assert pending["arguments"]["path"] == "../out"
    assert f"yabby approvals approve {pending['id']}" in asking.stderr
    assert terminal.run("approvals", "approve", pending["id"]).stdout == "Saved.\n"
    assert terminal.run("approvals", "approve", pending["id"]).returncode == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["agent", "-m", " "], "empty"),
        (["agent", "-m", "我的牙医\udce9"], "is damaged"),
        (["agent", "-m", "hi", "--agent", "nobody"], "no agent 'nobody'"),
        (["agent", "-m", "hi", "--model", "gpt"], "no known provider"),
        (["agent", "-m", "hi", "--session", ""], "session key"),
        (["sessions", "history", "nothing"], "no session 'nothing'"),
    ],
)
def test_bad_usage_is_status_2_with_its_cause(terminal, arguments, cause):
    done = terminal.run(*arguments, "--json")
    assert done.returncode == 2
    assert cause in done.stderr
    assert cause in json.loads(done.stdout)["error"]
    assert terminal.json("sessions", "list") == []


@pytest.mark.slow
def test_each_agent_has_its_own_workspace_and_sessions(terminal):
    terminal.configure(more='[agents.work]\nmodel = "mock/other"')
    terminal.server.script(use("write", path="a", content="x"))
    terminal.run("agent", "-m", "WALRUS", "--agent", "work")
    terminal.run("agent", "-m", "hi")
    assert (terminal.root / "workspace-work" / "a").exists()
    assert [each["model"] for each in terminal.server.requests] == ["other", "other", "test"]
    assert "WALRUS" not in json.dumps(terminal.server.requests[-1])
    assert "WALRUS" in terminal.run("sessions", "history", "main", "--agent", "work").stdout


@pytest.mark.parametrize("arguments", [["--help"], ["agent", "--help"], ["sessions", "list"], ["context"]])
def test_no_model_library_is_imported_until_a_model_is_asked(terminal, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "yabby", *arguments]
    done = subprocess.run(command, env=terminal.environment, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "typer" in imported
    assert not imported & {"pydantic_ai", "openai", "anthropic", "xllamacpp", "huggingface_hub", "numpy", "httpx2"}


@pytest.mark.slow
def test_a_second_process_waits_its_turn_and_ctrl_c_stops_the_first(terminal):
    require_sandbox()
    terminal.server.script(use("exec", command="exec 3> alive; echo up > up; sleep 300"))
    first = terminal.start("agent", "-m", "sleep", "--json")
    until(lambda: terminal.text("up"))
    second = terminal.start("agent", "-m", "hi")
    assert "Waiting for it to finish" in second.stderr.readline()
    first.send_signal(signal.SIGINT)

    assert json.loads(first.communicate()[0])["status"] == "stopped"
    assert second.communicate()[0] == "OK.\n"
    assert terminal.server.refused == []
    until(lambda: not is_held(terminal.workspace / "alive"))


def test_chinese_survives_a_locale_without_it(terminal):
    terminal.environment |= {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    terminal.server.script(use("write", path="文件", content="x"), "你好")
    assert terminal.run("agent", "-m", "早").stdout == "你好\n"
    assert terminal.server.requests[0]["messages"][-1]["content"].endswith("早")
    assert terminal.text("文件") == "x"


def test_piped_lines_are_messages(terminal):
    terminal.server.script("One.", "Two.")
    assert terminal.run(stdin=b"a\n\nb\n").stdout == "One.\nTwo.\n"


def chat(terminal):
    environment = {**terminal.environment, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "LANG": "C.UTF-8"}
    return pexpect.spawn(YABBY, env=environment, encoding="utf-8", timeout=60, dimensions=(40, 100))


@pytest.mark.slow
def test_the_chat(terminal):
    require_sandbox()
    terminal.server.script(
        use("read", path="SOUL.md"),
        "Some **bold** words.",
        use("exec", command="echo up > up; sleep 300"),
        use("exec", command="touch ../made", host=True),
        "Made it.",
    )
    with chat(terminal) as screen:
        screen.expect("What would you like to call me")
        for shown, typed in [("›", "first\r"), ("✓ read SOUL.md", ""), (r"\[1mbold", ""), ("›", "sleep\r")]:
            screen.expect(shown)
            screen.send(typed)
        until(lambda: terminal.text("up"))
        screen.sendintr()
        for shown, typed in [("Stopped.", ""), ("›", f"use {KEY}\r"), (r"\(y/n\)", "y\r"), ("Made it.", ""), ("›", "")]:
            screen.expect(shown)
            screen.send(typed)
        screen.sendeof()
        screen.expect(pexpect.EOF)
    assert screen.exitstatus == 0
    assert (terminal.root / "made").exists()
    assert KEY not in terminal.everything_stored()

    with chat(terminal) as screen:
        screen.expect("Made it.")
        screen.expect("›")
        screen.send("\x1b[A" * 4 + "\r")  # up through the history
        screen.expect("OK.")
    assert terminal.server.requests[-1]["messages"][-1]["content"].endswith("\nfirst")


@pytest.mark.slow
def test_stop_reaches_a_turn_in_another_terminal(terminal):
    require_sandbox()
    terminal.server.script(use("exec", command="echo up > up; sleep 300"))
    first = terminal.start("agent", "-m", "sleep", "--json")
    until(lambda: terminal.text("up"))
    assert terminal.json("agent", "-m", "停")["notices"][-1] == "Stopped."
    assert json.loads(first.communicate()[0])["status"] == "stopped"
    assert terminal.json("agent", "-m", "hi")["status"] == "done"
