"""`yabby install` and `yabby service install` where yabby is no checkout, and the files for Docker."""

import importlib.metadata
import os
import re
import sys
import tomllib
from functools import partial
from pathlib import Path

import pytest
import yaml

from support.paths import ROOT
from yabby import extras
from yabby.cli.app_runner import call_command
from yabby.cli.gateway import system_service
from yabby.config.schema import GatewayTable
from yabby.core.errors import YabbyError
from yabby.features.install import commands as install
from yabby.features.install.plan import InstallPlan, for_a_chat_app


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """yabby is in an environment of its own with no extra, and this folder is the whole PATH."""
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "tools/yabby"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    for each in ("bin", "tools/yabby"):
        (tmp_path / each).mkdir(parents=True)

    def add(*names):
        for name in names:
            (tmp_path / "bin" / name).write_text("#!/bin/sh\n")
            (tmp_path / "bin" / name).chmod(0o755)

    return add


@pytest.mark.parametrize(
    ("installer", "there", "chosen"),
    [("pip\n", ["uv"], "-m pip"), ("uv", ["uv"], "pip install"), ("uv", [], "-m pip"), (None, [], "-m pip")],
)
def test_an_extra_comes_by_what_installed_yabby_or_by_what_there_is(programs, monkeypatch, installer, there, chosen):
    read = importlib.metadata.PathDistribution.read_text
    monkeypatch.setattr(
        importlib.metadata.PathDistribution,
        "read_text",
        lambda x, name: installer if name == "INSTALLER" else read(x, name),
    )
    programs(*there)
    [command] = for_a_chat_app("slack").python_commands()
    assert " ".join(command[1:3]) == chosen
    assert command[-1].startswith("slack-sdk")


def test_without_sudo_it_says_what_to_do(programs, monkeypatch):
    programs("apt-get")
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(YabbyError, match=r"sudo cannot be run .* as root"):
        install.carry_out(InstallPlan("whatsapp", [], ["libmagic"]))


@pytest.mark.parametrize("is_a_tool", [True, False])
async def test_a_tool_of_uvs_is_told_that_an_upgrade_drops_the_extra(home, programs, capsys, is_a_tool):
    programs("uv")
    if is_a_tool:
        Path(sys.prefix, "uv-receipt.toml").touch()
    await call_command(home.app, partial(install.run, part="slack"))
    assert ("After it, run: yabby install slack" in capsys.readouterr().err) == is_a_tool


async def test_in_the_image_it_names_the_build_argument(home, programs, monkeypatch):
    [name] = re.findall(r"^ENV (YABBY_\w+)=1$", (ROOT / "Dockerfile").read_text(), re.M)
    monkeypatch.setenv(name, "1")
    with pytest.raises(YabbyError, match="Add browser speech to YABBY_EXTRAS"):
        await call_command(home.app, partial(install.run, part="video"))


async def test_no_service_is_made_of_a_copy_in_a_cache(home, programs):
    (home.folder / "CACHEDIR.TAG").touch()
    with pytest.raises(YabbyError, match="runs from a cache"):
        home.app.services.call(system_service.install)


def test_the_container_keeps_its_home_and_is_reached_only_from_this_computer():
    dockerfile = (ROOT / "Dockerfile").read_text()
    gateway = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["gateway"]
    port = GatewayTable().port
    assert gateway["ports"] == [f"127.0.0.1:{port}:{port}"]
    assert set(re.findall(r"(?:EXPOSE |--port=|127\.0\.0\.1:)(\d+)", dockerfile)) == {str(port)}
    assert re.findall(r"^USER (\w+)", dockerfile, re.M) == ["yabby"]
    assert {each.partition(":")[2] for each in gateway["volumes"]} == {"/home/yabby/.yabby", "/home/yabby/.cache"}
    assert set(gateway["build"]["args"]) == set(re.findall(r"^ARG (\w+)", dockerfile, re.M))


def test_the_build_is_given_all_that_it_copies_and_knows_every_extra():
    dockerfile, project = (
        (ROOT / "Dockerfile").read_text(),
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"],
    )
    copied = {name for line in re.findall(r"^COPY (?!--)(.+) \S+$", dockerfile, re.M) for name in line.split()}
    assert copied == set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.M))
    assert copied >= {project["readme"], *project["license-files"]}
    assert set(re.search(r"between them: (.+)", dockerfile)[1].split()) == set(project["optional-dependencies"])
