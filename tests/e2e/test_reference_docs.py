"""The generated references say what the code says."""

import re
import runpy
import shlex
import tomllib
from types import SimpleNamespace
from typing import Annotated

import pytest
import typer
from typer.main import get_command

from support.paths import ROOT
from yabby.cli.agent import plain_turn
from yabby.cli.commands import FIRST_WORDS, PANELS, build_cli
from yabby.config import loader
from yabby.config.home import Home
from yabby.config.schema import SettingsTable

reference = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/reference.py")))


def page(name):
    return (ROOT / "docs/reference" / name).read_text("utf-8")


@pytest.mark.parametrize("name", ["commands.md", "settings.md"])
def test_the_page_is_up_to_date(name):
    assert page(name) == reference.pages()[reference.FOLDER / name], "Run: .venv/bin/python scripts/reference.py"


@pytest.mark.parametrize("name", ["commands.md", "settings.md"])
def test_its_links_lead_somewhere(name):
    links = re.findall(r"\]\((\S+?\.md)\)", page(name))
    assert links
    assert [each for each in links if not (reference.FOLDER / each).exists()] == []


def test_a_file_of_the_listed_defaults_changes_nothing(tmp_path):
    lines = []
    for heading, key, default in re.findall(r"^## `(.+)`$|^\| `(\w+)` \|[^|]+\| `(.+?)` \|", page("settings.md"), re.M):
        lines.append(heading or f"{key} = {default}")
    needed = {"[providers.NAME]": 'base_url = "http://127.0.0.1:9"', "[mcp.NAME]": 'command = "true"'}
    needed["[calendars.NAME]"] = 'url = "https://example.org/me.ics"'

    def loaded(lines):
        text = "\n".join(f"{each}\n{needed.get(each, '')}" for each in lines).replace("KIND", "telegram")
        return loader.load(Home(tmp_path, tmp_path), {}, text)

    assert tomllib.loads("\n".join(lines))["agents"]["ID"]["max_steps"] == 100
    assert loaded(lines).warnings == ()
    assert loaded(lines).settings.model_dump() == loaded(x for x in lines if x.startswith("[")).settings.model_dump()


def test_each_listed_command_has_the_listed_options():
    usages, root = re.findall(r"^\*\*`yabby(.*)`\*\*", page("commands.md"), re.M), get_command(build_cli(FIRST_WORDS))
    assert " cron pause JOB [--json]" in usages
    for usage in usages:
        command = root
        for word in shlex.split(usage):
            command = getattr(command, "commands", {}).get(word, command)
        flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"--\w[\w-]*", usage)) <= flags


class Inner(SettingsTable):
    said: int = 1
    """It has its line."""
    unsaid: int = 2


class Outer(SettingsTable):
    inner: dict[str, Inner] = {}  # noqa: RUF012
    """So has this."""


def test_a_key_with_no_description_is_refused():
    with pytest.raises(reference.UndescribedError, match=r"inner\.NAME\.unsaid"):
        reference.settings_page(Outer)


def bare_option(loud: Annotated[bool, typer.Option("--loud")] = False):
    """Greet."""


def bare_argument(name: Annotated[str, typer.Argument(metavar="NAME")]):
    """Greet."""


def bare_command():
    pass


@pytest.mark.parametrize(
    ("function", "named"), [(bare_option, " --loud"), (bare_argument, " NAME"), (bare_command, "")]
)
def test_a_command_with_something_undescribed_is_refused(function, named):
    commands = typer.Typer(help="Made up.", add_completion=False, callback=lambda: None)
    commands.command("greet")(function)
    with pytest.raises(reference.UndescribedError, match=f"yabby greet{named} has no"):
        reference.commands_page(get_command(commands))


def test_the_list_of_first_words_names_every_module_that_declares_a_command():
    declared = {
        (word, ".".join(path.relative_to(ROOT / "src/yabby").with_suffix("").parts))
        for path in (ROOT / "src/yabby").rglob("*.py")
        for word in re.findall(r'(?m)^@command\("(\w+)', path.read_text("utf-8"))
    }
    listed = {(word, module) for word, (_, *modules) in FIRST_WORDS.items() for module in modules or ["cli.commands"]}
    assert declared == listed


def test_the_help_has_every_command_under_a_heading(cli_home):
    sorted_in = [name for names in PANELS.values() for name in names]
    assert sorted(sorted_in) == sorted(get_command(build_cli(FIRST_WORDS)).commands)
    shown = cli_home.run("--help").stdout
    assert re.findall(r"(?m)^\W (\w+)  ", shown) == sorted_in
    assert all(each in shown for each in PANELS)
    assert "Schedule reminders" in cli_home.run("help", "cron").stdout


@pytest.mark.parametrize(
    ("line", "is_short"),
    [
        ("agent -m hi", True),
        ("agent --json --session s --agent a --model p/m --message ''", True),
        ("agent -m --json -m -", True),
        ("agent -m --help", True),
        ("agent -m hi --help", False),
        ("agent -m hi --in .", False),
        ("agent --message=hi", False),
        ("agent --session s", False),
        ("agent -m", False),
        ("context -m hi", False),
    ],
)
def test_the_shortcut_reads_a_turn_as_the_parser_would_or_not_at_all(line, is_short):
    arguments = shlex.split(line)
    found = plain_turn(arguments)
    assert bool(found) is is_short
    if found:
        parsed = get_command(build_cli(FIRST_WORDS)).commands["agent"].make_context("agent", arguments[1:]).params
        usual = {"session": "main", "agent": "main", "model": None, "as_json": False}
        assert {name: parsed[name] for name in (*usual, "message")} == usual | found
