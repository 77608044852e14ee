"""Runs a command against the home, and turns every way of failing into a sentence and an exit status."""

import asyncio
import inspect
import logging
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from yabby.app import App
from yabby.cli.logs import start_logging
from yabby.cli.output import print_json, warn
from yabby.core.errors import UsageError, YabbyError

Work = Callable[[App], Awaitable[int] | None]

log = logging.getLogger(__name__)


def run(work: Work, as_json: bool = False, resident: bool = False) -> None:
    with plain_errors(as_json):
        status = asyncio.run(_with_app(work, resident))
        sys.stdout.flush()
    sys.exit(status)


async def _with_app(work: Work, resident: bool) -> int:
    app = App(resident=resident)
    log_file = start_logging(app)
    try:
        pending = work(app)
        if inspect.isawaitable(pending):
            return await pending
        for warning in app.reload():
            warn(warning)
        return 0
    except (YabbyError, BrokenPipeError) as error:
        if resident:  # a service's stderr is seen by nobody
            log.error("%s", error, extra={"is_printed": True})
        raise
    except Exception as error:
        log.exception("The command failed")
        cause = app.config.secrets.mask(f"{type(error).__name__}: {error}")
        raise YabbyError(f"Something went wrong ({cause}). The details are in {log_file}.") from error
    finally:
        await app.close()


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
