"""Runs a command against the home, and turns every way of failing into a sentence and an exit status."""

import asyncio
import inspect
import logging
import sys
from collections.abc import Awaitable, Callable

from yabby.app import App
from yabby.cli.errors import plain_errors
from yabby.cli.logs import start_logging
from yabby.cli.output import warn
from yabby.core.errors import YabbyError
from yabby.store.disk_space import DiskFullError, is_disk_full

__all__ = ["Work", "plain_errors", "run", "with_app"]

Work = Callable[[App], Awaitable[int] | None]

log = logging.getLogger(__name__)


def run(work: Work, as_json: bool = False) -> None:
    with plain_errors(as_json):
        status = asyncio.run(with_app(work))
        sys.stdout.flush()
    sys.exit(status)


async def with_app(work: Work, resident: bool = False) -> int:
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
        if is_disk_full(error):  # the log would not take the details either
            raise DiskFullError(
                f"The disk is full. Free some space. ({app.config.secrets.mask(str(error))})"
            ) from error
        log.exception("The command failed")
        cause = app.config.secrets.mask(f"{type(error).__name__}: {error}")
        raise YabbyError(f"Something went wrong ({cause}). The details are in {log_file}.") from error
    finally:
        await app.close()
