"""The `install` tool, with stand-ins for the installers, and who gets the tools that install things."""

import os
import sys

import pytest

from support.homes import KEY, is_held
from support.polling import soon
from yabby import extras
from yabby.core.prompt.request import ToolMessage
from yabby.features.install import tool
from yabby.testing import calls, says


@pytest.fixture
def programs(gateway_home, monkeypatch):
    """No extra is installed until `uv` has run, and the owner is not root. Returns a function that writes a program."""
    folder, log = gateway_home.folder / "bin", gateway_home.folder / "log"
    folder.mkdir()
    monkeypatch.setattr(extras, "find_spec", lambda name: (gateway_home.folder / "installed").exists())
    monkeypatch.setattr(extras, "_BROWSERS", ("chromium",))
    monkeypatch.setattr(sys, "prefix", str(gateway_home.folder / "environment"))
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setenv("PATH", str(folder))
    gateway_home.environment["PATH"] = str(folder)

    def write(name, script=""):
        (folder / name).write_text(f'#!/bin/sh\ncd {gateway_home.folder}\necho {name} "$@" >> {log}\n{script}\n')
        (folder / name).chmod(0o755)

    write("uv", ": > installed; export -p > variables")
    return write


@pytest.fixture
async def chat(gateway_home, programs):
    await gateway_home.start()
    return gateway_home


async def attempt(chat, part):
    chat.model.forget()
    chat.model.script(calls("install", part=part), says("Done."))
    return "\n".join(await chat.ask("Please install it."))


def commands_run(chat):
    return (chat.folder / "log").read_text().splitlines() if (chat.folder / "log").exists() else []


async def test_one_card_shows_the_command_which_runs_after_a_yes_with_no_secrets(chat):
    card = await attempt(chat, "Slack")
    assert "uv pip install --python" in card
    assert "slack-sdk" in card
    assert commands_run(chat) == []
    await chat.restart()
    assert "slack is installed." in "".join(await chat.ask("yes"))
    assert len(commands_run(chat)) == 1
    assert "PATH=" in (chat.folder / "variables").read_text()
    assert KEY not in (chat.folder / "variables").read_text()
    assert await attempt(chat, "slack") == "Done."
    assert "installed already" in chat.results()[-1]


async def test_only_yabbys_own_parts_can_be_named(chat):
    assert await attempt(chat, "slack some-package") == "Done."
    assert "Name one of browser" in chat.results()[-1]


async def test_where_sudo_wants_a_password_the_python_part_is_done_and_the_owner_gets_the_line(chat, programs):
    programs("apt-get")
    programs("sudo", "echo 'sudo: a password is required'; exit 1")
    assert "sudo -n apt-get install -y chromium" in await attempt(chat, "browser")
    told = "".join(await chat.ask("yes"))
    assert "Run this in a terminal: sudo apt-get update && sudo apt-get install -y chromium" in told
    assert commands_run(chat)[1:] == ["sudo -n apt-get update"]
    assert extras.has("browser")


async def test_what_only_the_owner_can_install_has_no_card(chat, programs):
    (chat.folder / "installed").touch()
    programs("dnf")
    told = await attempt(chat, "browser")
    assert "Run this as root: dnf install -y chromium" in told
    assert "Approval" not in told


async def test_a_failure_reaches_the_model_with_the_end_of_the_output(chat, programs):
    programs("uv", "read answer; printf '%0100000d' 0; echo No route >&2; exit 2")
    await attempt(chat, "slack")
    await chat.ask("yes")
    assert chat.results()[-1].endswith("No route")
    assert len(chat.results()[-1]) < 5_000


@pytest.mark.parametrize("ending", ["stop", "time limit"])
async def test_an_install_that_is_cut_off_leaves_no_process_and_is_not_taken_for_whole(
    chat, programs, monkeypatch, ending
):
    programs("uv", "/bin/sleep 100 > held & : > installed; wait")
    if ending == "time limit":
        monkeypatch.setattr(tool, "MAX_SECONDS", 0.5)
    await attempt(chat, "slack")
    chat.channel.say("yes")
    await soon(lambda: (chat.folder / "installed").exists() and (chat.folder / "held").exists())
    await (chat.ask("/stop") if ending == "stop" else chat.wait_until_idle())
    await soon(lambda: not is_held(chat.folder / "held"))
    assert "may I install" in await attempt(chat, "slack")


CALLS = {"install": {"part": "slack"}, "skills": {"action": "list"}}


@pytest.mark.parametrize("name", CALLS)
async def test_groups_guests_jobs_and_sub_agents_have_neither_tool(chat, name):
    async def is_refused(starting, *before):
        chat.model.forget()
        chat.model.requests.clear()
        chat.model.script(*before, calls(name, **CALLS[name]), says("I cannot."), says("Done."))
        await starting()
        results = [x.text for each in chat.model.requests for x in each.messages if isinstance(x, ToolMessage)]
        return any(f"There is no tool '{name}'" in each for each in results)

    assert await is_refused(lambda: chat.ask("Do it.", "guest"))
    assert await is_refused(lambda: chat.ask("Do it.", chat="club", in_group=True, mentioned=True))
    assert await is_refused(lambda: chat.ask("Do it."), calls("sessions_spawn", task="Do it."))
    chat.job(name="Nightly", at="1m", message="Do it.")
    assert await is_refused(lambda: chat.run_for(90))
