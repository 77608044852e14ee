"""`yabby service`, for systemd and launchd."""

import os
import platform
import plistlib
import shlex
import subprocess

import pytest

from support.homes import KEY
from support.polling import until
from yabby.cli.gateway import system_service
from yabby.config.home import Home


def programs(home, **scripts):
    (home.folder / "bin").mkdir(exist_ok=True)
    for name, script in scripts.items():
        (home.folder / "bin" / name).write_text(f'#!/bin/sh\necho "{name} $*" >> "{home.folder}/called"\n{script}\n')
        (home.folder / "bin" / name).chmod(0o755)
    home.environment["PATH"] = f"{home.folder}/bin:{os.environ['PATH']}"


@pytest.mark.skipif(platform.system() != "Linux", reason="the service is systemd's only on Linux")
@pytest.mark.slow
def test_the_systemd_service_starts_a_gateway_from_its_own_file(gateway_process):
    programs(gateway_process, systemctl="", loginctl="exit 1")
    gateway_process.environment["WSL_DISTRO_NAME"] = "Debian"
    (gateway_process.root / ".env").write_text("OTHER=x\n")
    installing = gateway_process.start("service", "install")
    until(
        lambda: (
            (gateway_process.folder / "called").exists()
            and "restart" in (gateway_process.folder / "called").read_text()
        )
    )
    [unit] = (gateway_process.folder / ".config/systemd/user").iterdir()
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
        "does not see your shell's LLAMACPP_BASE_URL, LMSTUDIO_BASE_URL, MOCK_KEY",
        "enable-linger",
        "wsl.exe -d Debian",
        "is running on http://127.0.0.1",
    ):
        assert advice in said

    assert gateway_process.run("service", "uninstall").returncode == 0
    assert not unit.exists()
    assert f"systemctl --user disable --now {unit.name}" in (gateway_process.folder / "called").read_text()
    programs(gateway_process, systemctl="echo 'Failed to connect to bus' >&2; exit 1")
    refused = gateway_process.run("service", "install")
    assert refused.returncode == 1
    assert "systemd=true" in refused.stderr
    assert not unit.exists()


def test_odd_paths_stay_text_in_both_kinds_of_service(tmp_path, monkeypatch):
    home = Home(tmp_path / '我的 "a" 100%\nExecStartPre=x <&>', tmp_path)
    environment = {"YABBY_HOME": str(home.root)}
    [line] = [each for each in system_service.Systemd(home).text(environment).splitlines() if "ExecStartPre" in each]
    assert line == f'Environment="YABBY_HOME={tmp_path}/我的 \\"a\\" 100%%\\nExecStartPre=x <&>"'
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    job = plistlib.loads(system_service.manager(home).text(environment).encode())
    assert job["EnvironmentVariables"] == environment
    assert job["ProgramArguments"][-1] == "gateway"
    assert job["KeepAlive"] is True
