"""What is heavy is installed on request, and its absence is explained."""

import subprocess
import sys
import tomllib
from functools import partial

import pytest

from support.paths import ROOT
from yabby import extras
from yabby.cli.app_runner import call_command
from yabby.core.errors import UsageError, YabbyError
from yabby.features.install import commands as install

CALLS = {"browser": {"url": "https://example.org"}, "tts": {"text": "Hi"}, "transcribe": {"path": "SOUL.md"}}


@pytest.fixture
def extras_missing(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)


@pytest.mark.parametrize(("tool", "part"), [("browser", "browser"), ("tts", "speech"), ("transcribe", "speech")])
async def test_a_tool_without_its_extra_names_the_command(home, extras_missing, tool, part):
    assert (await home.use(tool, **CALLS[tool])).endswith(f"yabby install {part}")


async def test_so_does_the_browser_without_its_program(home, monkeypatch):
    monkeypatch.setattr(extras, "_BROWSERS", ("no-such-browser",))
    assert (await home.use("browser", **CALLS["browser"])).endswith("yabby install browser")
    home.configure(more='[browser]\nprogram = "/no/chrome"')
    assert "/no/chrome, and there is no such program" in await home.use("browser", url="SOUL.md")
    home.configure(more='[browser]\nprogram = "false"')
    assert "did not start" in await home.use("browser", url="SOUL.md")


def test_yabby_starts_without_importing_any_of_it():
    modules = [x for each in extras.MODULES.values() for x in each] + ["imapclient", "pypinyin", "PIL"]
    imports = "import sys, yabby.app, yabby.gateway.run, yabby.features.install.commands"
    code = f"{imports}; print(set({modules}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


async def test_install_gets_just_what_is_missing_and_never_yabby_by_name(home, extras_missing, monkeypatch, capsys):
    programs, log = home.folder / "bin", home.folder / "log"
    programs.mkdir()
    for each in ("uv", "apt-get", "sudo", "python3", "fc-list"):
        (programs / each).write_text(f'#!/bin/sh\necho {each} "$@" >> {log}\n[ ! -e {home.folder}/fail ]')
        (programs / each).chmod(0o755)
    home.environment["PATH"] = str(programs)
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setattr(extras, "_BROWSERS", ("chromium",))
    monkeypatch.setattr(sys, "platform", "linux")

    await call_command(home.app, partial(install.run, part="video", is_dry=True))
    python, _, system = capsys.readouterr().out.splitlines()
    assert python.endswith("sync --frozen --no-dev --inexact --extra=browser --extra=speech")
    assert system.endswith("apt-get install -y chromium ffmpeg fonts-noto-cjk")

    log.unlink()
    monkeypatch.setattr(sys, "prefix", "/another/environment")
    await call_command(home.app, partial(install.run, part="Browser"))
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    python, _, system = log.read_text().splitlines()
    assert python.split()[5:] == wanted["browser"]
    assert system.endswith("install -y chromium")

    (home.folder / "fail").touch()
    with pytest.raises(YabbyError, match="not ready"):
        await call_command(home.app, partial(install.run, part="browser"))
    with pytest.raises(UsageError, match="browser, speech"):
        await call_command(home.app, partial(install.run, part="everything"))
