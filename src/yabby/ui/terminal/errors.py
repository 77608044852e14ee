"""Turns a command's failure into a sentence and an exit status."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from yabby.core.errors import UsageError, YabbyError
from yabby.ui.terminal.output import print_json, warn


@contextmanager
def plain_errors(as_json: bool) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # as in `yabby sessions history main | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except (YabbyError, OSError, KeyboardInterrupt) as error:
        message = str(error) or "Stopped."
        warn(message)
        if as_json:
            print_json({"status": "failed", "error": message})
        sys.exit(2 if isinstance(error, UsageError) else 1)


def parse_argument(parse: Callable[[str], str], text: str) -> str:
    """Return `parse(text)`. A `ValueError` from it becomes a `UsageError` that quotes the text."""
    try:
        return parse(text)
    except ValueError as error:
        raise UsageError(f"{text!r} {error}.") from None
