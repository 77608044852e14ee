"""How the command line treats options that conflict, or that look like a command."""

import pytest


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("stop --all --session main", "Give --all or --session, not both."),
        ("stop --all --agent work", "--agent needs --session."),
        ("memory search", "Give a query or --batch."),
        ("memory search milk --batch", "Give a query or --batch."),
        ("--session work status", "put the options after the command"),
    ],
)
def test_the_cause_is_named(cli_home, line, cause):
    done = cli_home.run(*line.split())
    assert done.returncode == 2
    assert cause in done.stderr
    assert not (cli_home.root / "halted").exists()


def test_the_value_of_an_option_is_not_taken_for_the_command(cli_home):
    assert cli_home.run("--session", "log", "--session", "main", "stop").stdout == "Nothing is running.\n"
