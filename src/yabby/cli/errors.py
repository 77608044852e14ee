"""Turns a failure into a sentence and an exit status."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from yabby.cli.output import print_json, warn
from yabby.core.errors import UsageError, YabbyError


@contextmanager
def plain_errors(as_json: bool = False) -> Iterator[None]:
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
