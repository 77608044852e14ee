"""Runs the function that a `yabby` command has returned as its `Work`, and exits with its status."""

import inspect
import os
import sys
from typing import NoReturn

from yabby.config.home import Home
from yabby.core.services import Services
from yabby.ui.terminal.errors import plain_errors
from yabby.ui.terminal.work import Work


def run_work(work: Work) -> NoReturn:
    with plain_errors(work.as_json):
        outcome: object = work
        while isinstance(outcome, Work):
            outcome = _outcome_of(outcome)
        sys.stdout.flush()
    sys.exit(outcome if isinstance(outcome, int) else 0)


def _outcome_of(work: Work) -> object:
    if work.opens_home:
        from yabby.cli.app_runner import run_in_app

        outcome: object = run_in_app(work.run)
    else:
        outcome = Services([], {Home: Home.of(os.environ)}).call(work.run)
    if not inspect.iscoroutine(outcome):
        return outcome
    import asyncio  # a turn through the gateway does without it

    return asyncio.run(outcome)
