"""`yabby setup`, `doctor`, `service`, `backup` and `restore`."""

import io
import os
import platform
import plistlib
import re
import shlex
import signal
import subprocess
import tarfile
import tomllib

import pytest

from homes import KEY, YABBY, require_sandbox, until
from telegrams import OWNER, STRANGER, TOKEN
from wires.base import use
from yabby.app import Home
from yabby.cli import service


@pytest.mark.slow
def test_setup_tries_each_answer_and_saves_only_what_works(served):
    settings = served.root / "config.toml"
    settings.write_text(
        f'# mine\n[gateway]\nport = 0\n[channels.telegram.default]\napi_base = "{served.telegram.url}"\n'
    )
    answers = ["other", served.server.url, "a-wrong-key-0123", "test", "y", "other", served.server.url, KEY, "test"]
    answers += ["Mars", "", "UTC+8", "Asia/Taipei", "台北", "42:a-wrong-token", "", f" {TOKEN} ", ""]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([YABBY, "setup"], env=served.environment, **pipes) as wizard:
        wizard.stdin.write("\r\n".join(answers) + "\r\n")
        wizard.stdin.close()
        said = ""
        while "this number" not in said and (line := wizard.stdout.readline()):
            said += line
        served.telegram.say("12345678", STRANGER)
        served.telegram.say(said.split()[-1])
        said += wizard.stdout.read()
    assert wizard.returncode == 0
    assert len(re.findall("✗", said)) == 4
    assert "Asia/Taipei" in said
    assert "That is @yabby_bot" in said
    assert not any(each in said + settings.read_text() for each in (KEY, TOKEN, "a-wrong"))
    assert tomllib.loads(settings.read_text())["channels"]["telegram"]["default"]["owners"] == [str(OWNER)]

    served.serve()
    served.telegram.say("hello")
    until(lambda: served.telegram.shown() == ["yabby knows you as its owner.", "OK."])
    assert served.server.requests[-1]["messages"][-1]["content"][-12:] == "+0800]\nhello"
    assert settings.read_text()[:6] == "# mine"


def test_setup_that_is_cut_short_keeps_what_was_there(terminal):
    before = (terminal.root / "config.toml").read_text()
    done = terminal.run("setup", stdin=b"mock\n")
    assert done.returncode == 1
    assert "cut short" in done.stderr
    assert (terminal.root / "config.toml").read_text() == before


def test_setup_names_the_steps_that_were_given_up(terminal):
    done = terminal.run("setup", stdin=b"99\nn\nBeijing\n\n")
    assert done.returncode == 1
    assert "Not set up: Model." in done.stderr
    assert "Asia/Shanghai" in done.stdout


@pytest.mark.slow
def test_doctor_finds_nothing_wrong_with_a_good_home(served):
    require_sandbox()
    served.root.chmod(0o700)
    served.serve()
    findings = [each for each in served.json("doctor") if "MB left" not in each["text"]]
    assert {each["level"] for each in findings} == {"ok"}
    assert {"mock/test answers.", "telegram.default is @yabby_bot."} <= {each["text"] for each in findings}


@pytest.mark.slow
def test_doctor_gives_each_finding_its_fix(served):
    served.table = served.table.replace(TOKEN, "42:revoked-token").replace(f"[{OWNER}]", '["@sam"]')
    served.configure(agent='hearbeat = "1h"\nfallbacks = ["anthropic"]')
    served.environment["MOCK_KEY"] = "a-wrong-key-0123"
    (served.root / "halted").touch()
    done, findings = served.run("doctor"), served.json("doctor")
    bad = [each for each in findings if each["level"] != "ok"]
    for cause in (
        "Did you mean agents.main.heartbeat",
        "mock/test failed",
        "has no key",
        "@sam",
        "refuses the token",
        "halted",
        "not running",
    ):
        assert any(cause in each["text"] for each in bad), cause
    assert done.returncode == 1
    assert all(each["fix"] for each in bad)
    assert "a-wrong-key" not in done.stdout

    (served.root / "config.toml").write_text("a = [")
    (served.root / "state.db").write_text("notes " * 200)
    problems = [each["text"] for each in served.json("doctor") if each["level"] == "problem"]
    assert "is damaged" in problems[0]
    assert "not valid TOML" in problems[1]


def programs(home, **scripts):
    (home.folder / "bin").mkdir(exist_ok=True)
    for name, script in scripts.items():
        (home.folder / "bin" / name).write_text(f'#!/bin/sh\necho "{name} $*" >> "{home.folder}/called"\n{script}\n')
        (home.folder / "bin" / name).chmod(0o755)
    home.environment["PATH"] = f"{home.folder}/bin:{os.environ['PATH']}"


@pytest.mark.skipif(platform.system() != "Linux", reason="the service is systemd's only on Linux")
@pytest.mark.slow
def test_the_systemd_service_starts_a_gateway_from_its_own_file(served):
    programs(served, systemctl="", loginctl="exit 1")
    served.environment["WSL_DISTRO_NAME"] = "Debian"
    (served.root / ".env").write_text("OTHER=x\n")
    installing = served.start("service", "install")
    until(lambda: (served.folder / "called").exists() and "restart" in (served.folder / "called").read_text())
    [unit] = (served.folder / ".config/systemd/user").iterdir()
    lines = [line.partition("=") for line in unit.read_text().splitlines()]
    [command] = [shlex.split(value) for key, _, value in lines if key == "ExecStart"]
    environment = dict(shlex.split(value)[0].split("=", 1) for key, _, value in lines if key == "Environment")
    with subprocess.Popen(command, env=environment, cwd="/", stderr=subprocess.DEVNULL) as started:
        said = installing.communicate()[1]
        started.terminate()
    assert installing.returncode == 0
    assert started.returncode == 0
    assert KEY not in unit.read_text()
    for advice in (
        "does not see your shell's MOCK_KEY",
        "enable-linger",
        "wsl.exe -d Debian",
        "is running on http://127.0.0.1",
    ):
        assert advice in said

    assert served.run("service", "uninstall").returncode == 0
    assert not unit.exists()
    assert f"systemctl --user disable --now {unit.name}" in (served.folder / "called").read_text()
    programs(served, systemctl="echo 'Failed to connect to bus' >&2; exit 1")
    refused = served.run("service", "install")
    assert refused.returncode == 1
    assert "systemd=true" in refused.stderr
    assert not unit.exists()


def test_odd_paths_stay_text_in_both_kinds_of_service(tmp_path, monkeypatch):
    home = Home(tmp_path / '我的 "a" 100%\nExecStartPre=x <&>', tmp_path)
    environment = {"YABBY_HOME": str(home.root)}
    [line] = [each for each in service.Systemd(home).text(environment).splitlines() if "ExecStartPre" in each]
    assert line == f'Environment="YABBY_HOME={tmp_path}/我的 \\"a\\" 100%%\\nExecStartPre=x <&>"'
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    job = plistlib.loads(service.manager(home).text(environment).encode())
    assert job["EnvironmentVariables"] == environment
    assert job["ProgramArguments"][-1] == "gateway"
    assert job["KeepAlive"] is True


@pytest.mark.slow
def test_a_backup_of_a_working_home_comes_back_whole_and_repeats_nothing(served):
    require_sandbox()
    served.configure(more=f'[agents.work]\nmodel = "mock/test"\nworkspace = "{served.folder}/elsewhere"')
    served.put("笔记/a.md", "kept").chmod(0o640)
    (served.workspace / "python").symlink_to("/usr/bin/python3")
    os.mkfifo(served.workspace / "pipe")
    (served.folder / "elsewhere").mkdir()
    (served.folder / "elsewhere" / "b").write_text("outside")
    served.server.script(
        use("write", path="made", content="x"), "Made.", use("exec", command="echo up > up; sleep 300")
    )
    served.serve()
    served.run("agent", "-m", "my word is WALRUS")
    served.telegram.say("work")
    until(lambda: served.text("up"))
    saved = served.json("backup", str(served.folder))["file"]
    assert os.stat(saved).st_mode & 0o777 == 0o600
    assert served.run("restore", saved).returncode == 1
    served.process.send_signal(signal.SIGKILL)
    served.process.wait()
    served.put("笔记/a.md", "spoiled")

    restored = served.json("restore", saved)
    assert served.text("笔记/a.md") == "kept"
    assert (served.workspace / "笔记/a.md").stat().st_mode & 0o777 == 0o640
    assert os.readlink(served.workspace / "python") == "/usr/bin/python3"
    assert served.json("status")["unfinished"] == 0
    assert (served.root / "restored-workspaces/work/b").read_text() == "outside"
    assert (served.root / restored["before"] / "workspace/笔记/a.md").read_text() == "spoiled"
    served.run("agent", "-m", "which?")
    assert "WALRUS" in str(served.server.requests[-1])
    assert served.json("undo", "1")["restored"] == ["made"]
    assert served.run("backup", str(served.workspace)).returncode == 2


def test_a_restored_home_can_be_backed_up_again_with_its_links_and_its_halt(terminal):
    terminal.configure(agent=f'workspace = "{terminal.folder}/outside"')
    for name in ("outside", "my-skills"):
        (terminal.folder / name).mkdir()
        (terminal.folder / name / "a").write_text(name)
    (terminal.folder / "outside" / "latest.db").symlink_to("a")
    (terminal.root / "skills").symlink_to(terminal.folder / "my-skills")
    for name in ("one", "two"):
        terminal.run("backup", f"{terminal.folder}/{name}")
        (terminal.root / "halted").touch()
        assert "halted" in terminal.run("restore", f"{terminal.folder}/{name}").stdout
    assert [(terminal.root / x).read_text() for x in ("skills/a", "restored-workspaces-2/main/latest.db")] == [
        "my-skills",
        "outside",
    ]


@pytest.mark.slow
def test_a_bad_backup_changes_nothing(terminal):
    def archive(*entries):
        with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as file:
            for name, link in entries:
                entry = tarfile.TarInfo(name)
                entry.type, entry.linkname = (tarfile.SYMTYPE, link) if link else (tarfile.REGTYPE, "")
                file.addfile(entry)
        return data.getvalue()

    terminal.put("a", "kept")
    terminal.put("noise", os.urandom(100_000))
    terminal.run("backup", str(path := terminal.folder / "b.tar.gz"))
    good, mark = path.read_bytes(), ("yabby-backup-1", None)
    for data in (
        good[:-20_000],
        good[:50_000] + bytes([good[50_000] ^ 1]) + good[50_001:],
        b"some notes",
        archive(("home/config.toml", None)),
        archive(mark, ("home/../../../escaped", None)),
        archive(mark, ("home/out", str(terminal.folder)), ("home/out/escaped", None)),
    ):
        path.write_bytes(data)
        done = terminal.run("restore", str(path))
        assert done.returncode == 2
        assert "Nothing was changed" in done.stderr
        assert terminal.text("a") == "kept"
    assert not [*terminal.folder.rglob("escaped"), *terminal.root.glob("before*")]
