"""`yabby cron` and `yabby usage`, and the chat in a terminal while the session works by itself."""

import time
from datetime import UTC, datetime

import pexpect
import pytest

from support.homes import KEY, YABBY
from support.model_apis.base import ApiReply
from support.polling import until
from support.skips import require_sandbox


def test_fault_17_a_job_is_in_the_owners_time_whatever_the_hosts(cli_home):
    cli_home.environment["TZ"] = "UTC"
    made = cli_home.json(
        "cron",
        "add",
        "--name",
        "早报",
        "--cron",
        "0 9 * * *",
        "--tz",
        "asia/taipei",
        "--session",
        "isolated",
        "--announce",
        "--message",
        "新闻",
    )
    once = cli_home.json("cron", "create", "--name", "once", "--at", "2030-05-01T09:00", "--say", "hi")
    assert made["timezone"] == "Asia/Taipei"
    assert f"{datetime.fromisoformat(made['next_run']).astimezone(UTC):%H:%M}" == "01:00"
    assert once["timezone"] == "Asia/Shanghai"
    assert once["next_run"] == "2030-05-01T09:00:00+08:00"
    assert cli_home.json("cron", "list") == [made, once]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--every", "1h"], "Give a message"),
        (["--every", "1h", "--say", "a", "--message", "b"], "go together"),
        (["--every", "1h", "--say", "a", "--tz", "Taipei"], "Asia/Taipei"),
        (["--every", "1h", "--say", "a", "--agent", "nobody"], "no agent"),
        (["--every", "1h", "--message", "a", "--grant", "delete everything"], "no grant"),
        (["--every", "1h", "--say", "a", "--to", "999"], "none of the chats"),
        (["--every", "1h", "--command", f"echo {KEY}"], "one of your secrets"),
    ],
)
def test_a_bad_job_is_refused_with_its_cause(cli_home, options, cause):
    done = cli_home.run("cron", "create", *options)
    assert done.returncode == 2
    assert cause in done.stderr


@pytest.mark.slow
def test_the_heartbeat_is_listed_before_the_reflection(cli_home):
    assert [each["id"] for each in cli_home.json("cron", "list", "--all")] == ["heartbeat:main", "reflection:main"]


def test_edit_pause_run_remove_and_the_record(cli_home):
    require_sandbox()
    job = cli_home.json("cron", "create", "--name", "Disk", "--every", "1h", "--command", "echo full")["id"]
    edited = cli_home.json("cron", "edit", "disk", "--schedule", "0 8 * * *", "--message", "Explain")
    assert edited["schedule"] == "0 8 * * *"
    assert edited["command"] == "echo full"
    assert edited["message"] == "Explain"
    assert cli_home.json("cron", "pause", job)["next_run"] is None
    cli_home.server.script(ApiReply("The disk is full."))
    assert cli_home.run("cron", "run", job).stdout == "The disk is full.\n"
    cli_home.run("agent", "-m", "fix it")
    assert "> The disk is full." in str(cli_home.server.requests[-1]["messages"])

    cli_home.run("cron", "edit", job, "--command", "echo broken; exit 3")
    failed = cli_home.run("cron", "run", job)
    assert failed.returncode == 1
    assert "Exit code 3" in failed.stderr
    assert [(x["status"], x["manual"]) for x in cli_home.json("cron", "runs", job)] == [("failed", True), ("ok", True)]
    assert [each["state"] for each in cli_home.json("cron", "list")] == ["paused"]
    cli_home.run("cron", "rm", job)
    assert cli_home.json("cron", "list") == []
    assert "nothing to do" in cli_home.run("cron", "run", "heartbeat").stderr
    assert "agents.main.heartbeat" in cli_home.run("cron", "rm", "heartbeat").stderr


@pytest.mark.slow
def test_a_running_gateway_wakes_for_a_new_job_and_usage_shows_what_it_cost(gateway_process):
    gateway_process.configure(provider="input_price = 1000\noutput_price = 1000")
    gateway_process.serve()
    gateway_process.run("agent", "-m", "hello")
    gateway_process.server.script(ApiReply("Good morning."))
    gateway_process.run("cron", "create", "--name", "brief", "--at", "2s", "--message", "Brief me")
    until(lambda: gateway_process.telegram.shown() == ["Good morning."])
    chat, job = gateway_process.json("usage")
    assert [(x["agent"], x["job"], x["model"], x["calls"]) for x in (chat, job)] == [
        ("main", None, "mock/test", 1),
        ("main", "brief", "mock/test", 1),
    ]
    [day] = gateway_process.json("usage", "--by", "day")
    assert (
        day["cost"] == pytest.approx(chat["cost"] + job["cost"]) == (day["input_tokens"] + day["output_tokens"]) / 1000
    )
    assert f"${job['cost']:.2f} of $5.00" in gateway_process.run("usage").stdout


@pytest.mark.parametrize("has_gateway", [False, True])
@pytest.mark.slow
def test_an_open_chat_shows_what_the_session_says_when_it_wakes(gateway_process, has_gateway):
    gateway_process.table = ""
    gateway_process.configure()
    if has_gateway:
        gateway_process.serve()
    gateway_process.server.script(ApiReply("I'll check again in 2 seconds."), ApiReply("It is READY."))
    chat = pexpect.spawn(
        YABBY,
        env={**gateway_process.environment, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"},
        encoding="utf-8",
        timeout=60,
    )
    try:
        chat.expect("›")
        chat.sendline("is it ready?")
        chat.expect("It is READY.")
        if has_gateway:
            gateway_process.run("cron", "create", "--at", "1s", "--say", "TEA time")
            chat.expect("TEA time")
    finally:
        chat.close(force=True)


@pytest.mark.slow
def test_fault_19_no_slot_runs_twice_however_the_gateway_is_killed(gateway_process):
    require_sandbox()
    job = gateway_process.json("cron", "create", "--every", "1s", "--command", "echo x >> runs; sleep 0.2")["id"]
    for pause in (0, 0.1, 0.3):
        before = len(gateway_process.text("runs") or "")
        gateway_process.serve()
        until(lambda size=before: len(gateway_process.text("runs") or "") > size)
        time.sleep(pause)
        gateway_process.kill()
    runs = [each for each in gateway_process.json("cron", "runs", job) if each["status"] not in ("missed", "skipped")]
    assert 3 <= gateway_process.text("runs").count("x") <= len(runs) == len({each["slot"] for each in runs})
