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

from support.homes import KEY, YABBY, is_held
from support.model_apis.base import error, use
from support.polling import until
from support.skips import require_sandbox

SNAPSHOT = Path(__file__).with_name("hello.json")


def test_one_turn_prints_the_reply_alone_and_leaves_a_history(cli_home):
    cli_home.configure(agent="hearbeat = 1")
    cli_home.put("question.txt", "What is six times seven?")
    cli_home.server.script(
        use("read", path="question.txt"), use("write", path="answer.txt", content="42"), "完成\x1b[2J"
    )
    done = cli_home.run("agent", "-m", "-", "--session", "tg:1", stdin="\ufeff回答问题\n".encode())
    assert done.returncode == 0
    assert done.stdout == "完成\\x1b[2J\n"
    assert cli_home.text("answer.txt") == "42"
    assert done.stderr.count("hearbeat") == 1

    [session] = cli_home.json("sessions", "list")
    assert session["key"] == "tg:1"
    assert session["agent"] == "main"
    assert session["messages"] == 1
    assert session["updated"].endswith("+08:00")
    history = cli_home.json("sessions", "history", "tg:1")
    assert [(each["label"], each["text"]) for each in history if "text" in each] == [
        ("owner", "回答问题"),
        ("untrusted", "What is six times seven?"),
        ("owner", "Wrote 2 bytes to answer.txt."),
    ]
    assert "six times seven" in cli_home.run("sessions", "history", "tg:1").stdout

    context = cli_home.json("context", "--session", "tg:1")
    parts = {each["name"]: each["tokens"] for each in context["parts"]}
    assert parts.keys() >= {"instructions", "SOUL.md", "tools", "messages", "tool calls", "tool results", "replies"}
    assert sum(parts.values()) == context["tokens"]
    assert re.search(r"合计 +[\d,]+", cli_home.run("context").stdout)
    assert len(cli_home.json("sessions", "list")) == 1
    assert len(cli_home.server.requests) == 3


def test_hello_in_a_new_home_is_small_and_is_what_the_snapshot_says(cli_home):
    shutil.rmtree(cli_home.workspace)
    turn = cli_home.json("agent", "-m", "hello")
    assert turn.keys() == {"reply", "notices", "session", "status", "usage"}
    assert turn["reply"] == "OK."
    assert turn["status"] == "done"
    assert turn["usage"]["cached_tokens"] == 600
    [request] = cli_home.server.requests
    assert len(json.dumps(request, separators=(",", ":"), ensure_ascii=False).encode()) <= 6500
    assert {"system": request["messages"][0]["content"].split("\n"), "tools": request["tools"]} == json.loads(
        SNAPSHOT.read_text()
    )
    assert [(cli_home.root / name).stat().st_mode & 0o777 for name in (".env", "state.db")] == [0o600, 0o600]


@pytest.mark.slow
def test_exit_statuses(cli_home):
    cli_home.server.script(error(400, f"Bad request from {KEY}"), use("write", path="../out", content="x"), "Saved.")
    failed = cli_home.run("agent", "-m", "hi")
    assert failed.returncode == 1
    assert failed.stdout == ""
    assert "Bad request from [hidden secret" in failed.stderr

    asking = cli_home.run("agent", "-m", "save it")
    [pending] = cli_home.json("approvals", "list")
    assert asking.returncode == 3
    assert pending["tool"] == "write"
    assert pending["arguments"]["path"] == "../out"
    assert f"yabby approvals approve {pending['id']}" in asking.stderr
    assert cli_home.run("approvals", "approve", pending["id"]).stdout == "Saved.\n"
    assert cli_home.run("approvals", "approve", pending["id"]).returncode == 2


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
def test_bad_usage_is_status_2_with_its_cause(cli_home, arguments, cause):
    done = cli_home.run(*arguments, "--json")
    assert done.returncode == 2
    assert cause in done.stderr
    assert cause in json.loads(done.stdout)["error"]
    assert cli_home.json("sessions", "list") == []


@pytest.mark.slow
def test_each_agent_has_its_own_workspace_and_sessions(cli_home):
    cli_home.configure(more='[agents.work]\nmodel = "mock/other"')
    cli_home.server.script(use("write", path="a", content="x"))
    cli_home.run("agent", "-m", "WALRUS", "--agent", "work")
    cli_home.run("agent", "-m", "hi")
    assert (cli_home.root / "workspace-work" / "a").exists()
    assert [each["model"] for each in cli_home.server.requests] == ["other", "other", "test"]
    assert "WALRUS" not in json.dumps(cli_home.server.requests[-1])
    assert "WALRUS" in cli_home.run("sessions", "history", "main", "--agent", "work").stdout


@pytest.mark.parametrize("arguments", [["--help"], ["agent", "--help"], ["sessions", "list"], ["context"]])
def test_no_model_library_is_imported_until_a_model_is_asked(cli_home, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "yabby", *arguments]
    done = subprocess.run(command, env=cli_home.environment, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "typer" in imported
    assert not imported & {"pydantic_ai", "openai", "anthropic", "xllamacpp", "huggingface_hub", "numpy", "httpx2"}


@pytest.mark.slow
def test_a_second_process_waits_its_turn_and_ctrl_c_stops_the_first(cli_home):
    require_sandbox()
    cli_home.server.script(use("exec", command="exec 3> alive; echo up > up; sleep 300"))
    first = cli_home.start("agent", "-m", "sleep", "--json")
    until(lambda: cli_home.text("up"))
    second = cli_home.start("agent", "-m", "hi")
    assert "Waiting for it to finish" in second.stderr.readline()
    first.send_signal(signal.SIGINT)

    assert json.loads(first.communicate()[0])["status"] == "stopped"
    assert second.communicate()[0] == "OK.\n"
    assert cli_home.server.refused == []
    until(lambda: not is_held(cli_home.workspace / "alive"))


def test_chinese_survives_a_locale_without_it(cli_home):
    cli_home.environment |= {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    cli_home.server.script(use("write", path="文件", content="x"), "你好")
    assert cli_home.run("agent", "-m", "早").stdout == "你好\n"
    assert cli_home.server.requests[0]["messages"][-1]["content"].endswith("早")
    assert cli_home.text("文件") == "x"


def test_piped_lines_are_messages(cli_home):
    cli_home.server.script("One.", "Two.")
    assert cli_home.run(stdin=b"a\n\nb\n").stdout == "One.\nTwo.\n"


def chat(cli_home):
    environment = {**cli_home.environment, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "LANG": "C.UTF-8"}
    return pexpect.spawn(YABBY, env=environment, encoding="utf-8", timeout=60, dimensions=(40, 100))


@pytest.mark.slow
def test_the_chat(cli_home):
    require_sandbox()
    cli_home.server.script(
        use("read", path="SOUL.md"),
        "Some **bold** words.",
        use("exec", command="echo up > up; sleep 300"),
        use("exec", command="touch ../made", host=True),
        "Made it.",
    )
    with chat(cli_home) as screen:
        screen.expect("What would you like to call me")
        for shown, typed in [("›", "first\r"), ("✓ read SOUL.md", ""), (r"\[1mbold", ""), ("›", "sleep\r")]:
            screen.expect(shown)
            screen.send(typed)
        until(lambda: cli_home.text("up"))
        screen.sendintr()
        for shown, typed in [("Stopped.", ""), ("›", f"use {KEY}\r"), (r"\(y/n\)", "y\r"), ("Made it.", ""), ("›", "")]:
            screen.expect(shown)
            screen.send(typed)
        screen.sendeof()
        screen.expect(pexpect.EOF)
    assert screen.exitstatus == 0
    assert (cli_home.root / "made").exists()
    assert KEY not in cli_home.everything_stored()

    with chat(cli_home) as screen:
        screen.expect("Made it.")
        screen.expect("›")
        screen.send("\x1b[A" * 4 + "\r")  # up through the history
        screen.expect("OK.")
    assert cli_home.server.requests[-1]["messages"][-1]["content"].endswith("\nfirst")


@pytest.mark.slow
def test_stop_reaches_a_turn_in_another_terminal(cli_home):
    require_sandbox()
    cli_home.server.script(use("exec", command="echo up > up; sleep 300"))
    first = cli_home.start("agent", "-m", "sleep", "--json")
    until(lambda: cli_home.text("up"))
    assert cli_home.json("agent", "-m", "停")["notices"][-1] == "Stopped."
    assert json.loads(first.communicate()[0])["status"] == "stopped"
    assert cli_home.json("agent", "-m", "hi")["status"] == "done"
