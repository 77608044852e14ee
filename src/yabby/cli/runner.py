"""Calls a command's function, and turns its result or its failure into an exit status."""

import inspect
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from yabby.config.home import Home
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.services import Services
from yabby.ui.terminal.output import print_json, translate_with, translated, warn


def run_command(function: Callable[..., object], as_json: bool, opens_home: bool) -> NoReturn:
    translate_with(in_the_owners_language)
    try:
        outcome = function if opens_home else _result(Services([], {Home: Home.of(os.environ)}).call(function))
        if callable(outcome):
            from yabby.cli.app_runner import run_in_app

            outcome = _result(run_in_app(outcome))
        sys.stdout.flush()
    except BrokenPipeError:  # as in `yabby sessions history main | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except (YabbyError, OSError, KeyboardInterrupt) as error:
        message = translated(Notice.of(error) or Notice("Stopped."))
        warn(message)
        if as_json:
            print_json({"status": "failed", "error": message})
        sys.exit(2 if isinstance(error, UsageError) else 1)
    sys.exit(outcome if isinstance(outcome, int) else 0)


def in_the_owners_language(notice: str) -> str:
    from yabby.config.owner_language import OwnerLanguage  # most commands that print no notice never need it

    return OwnerLanguage.from_files(os.environ).translate(notice)


def _result(outcome: object) -> object:
    if not inspect.iscoroutine(outcome):
        return outcome
    import asyncio  # a turn through the gateway does without it

    return asyncio.run(outcome)
