"""Options that do not go together are refused before anything is done."""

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
