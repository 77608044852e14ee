"""What a new owner meets in a terminal: `yabby chat`, `yabby start`, the help, and the marks of calls."""

import re

import pexpect
import pytest
from rich.cells import cell_len
from typer.testing import CliRunner

from support.homes import YABBY
from support.model_apis.base import use
from support.skips import require_sandbox
from yabby.cli.commands import FIRST_WORDS, build_cli
from yabby.core.events import Event
from yabby.ui.terminal.command import COMMANDS
from yabby.ui.terminal.event_formatter import EventFormatter


def test_yabby_chat_chats(cli_home):
    done = cli_home.run("chat", "--session", "side", stdin=b"hello\n/exit\nunsaid\n")
    assert done.stdout == "OK.\n"
    assert [each["key"] for each in cli_home.json("sessions", "list")] == ["side"]


@pytest.mark.slow
def test_yabby_start_starts_one_gateway_in_the_background(gateway_process):
    try:
        assert gateway_process.run("start").returncode == 0
        pid = gateway_process.json("status")["pid"]
        assert pid
        assert gateway_process.run("gateway", "start").returncode == 0
        assert gateway_process.json("status")["pid"] == pid
    finally:
        gateway_process.run("gateway", "stop")


@pytest.mark.parametrize("command", [["status"], ["doctor", "--offline"]])
def test_status_and_doctor_end_by_naming_the_web_app(cli_home, command):
    assert "`yabby open`" in cli_home.run(*command).stdout.splitlines()[-1]


@pytest.mark.slow
def test_no_help_shows_a_python_type_or_cuts_an_option_off():
    cli = build_cli(FIRST_WORDS)
    for words in ("", *FIRST_WORDS, *COMMANDS):
        result = CliRunner().invoke(cli, [*words.split(), "--help"], env={"COLUMNS": "80"})
        assert result.exit_code == 0
        assert not re.findall(r"<[\w |\[\]]+>|x[<>]=|<=x|…|\[\[", result.output), words


@pytest.mark.parametrize(("language", "width"), [("en", 60), ("en", 32), ("zh-Hans", 50)])
def test_help_in_the_chat_fits_the_terminal_and_has_exit(cli_home, language, width):
    cli_home.configure(top=f'language = "{language}"')
    cli_home.environment["COLUMNS"] = str(width)
    lines = cli_home.run("chat", stdin=b"/help\n").stderr.splitlines()
    assert max(map(cell_len, lines)) <= width
    assert any(each.startswith("/exit") for each in lines)
    assert all(re.match(r"/[a-z]+( |$)|Ctrl|Alt|  +[^ ，。]", each) for each in lines)


async def test_help_in_a_chat_app_has_no_padding_and_no_exit(gateway_home):
    await gateway_home.start()
    text = "\n".join(await gateway_home.ask("/help"))
    assert "/new – Start a fresh conversation." in text
    assert "/exit" not in text


async def test_a_call_whose_changes_were_put_back_has_no_tick(home):
    require_sandbox()
    home.put("keep.txt", "mine")
    await home.say("/rule Never delete files")
    await home.use("exec", command="python3 -c 'import os; os.unlink(\"keep.txt\")'")
    await home.use("exec", command="true")
    formatter = EventFormatter(str)
    shown = [x for each in home.events(Event) for x in formatter.display_events(each) if x[0] in ("done", "failed")]
    assert [(each[0], each[-1]) for each in shown] == [("failed", "put back"), ("done", "✓ run true")]
    assert home.text("keep.txt") == "mine"


@pytest.mark.slow
def test_a_password_that_yabby_asked_for_does_not_stay_on_the_screen(cli_home):
    cli_home.server.script(use("secrets", action="set", name="SHOP_PASSWORD"), "Go ahead.", "Thank you.")
    environment = cli_home.environment | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with pexpect.spawn(YABBY, ["chat"], env=environment, encoding="utf-8", timeout=60) as chat:
        chat.expect("›")
        chat.send("Keep my shop password\r")
        chat.expect("Go ahead.")
        chat.expect(re.escape("\x1b[?2004h"))  # the next prompt has begun to read
        chat.send("Tr0ub4dor&3\r")
        chat.expect("Thank you.")
        assert "hidden" in chat.before
    assert "Tr0ub4dor&3" in (cli_home.root / ".env").read_text()
    assert "Tr0ub4dor&3" not in cli_home.everything_stored()
