"""The log files. They rotate, and hold no secret."""

import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from yabby.app import App
from yabby.cli.output import harmless

MAX_BYTES = 2_000_000
OLDER_FILES = 3


def start_logging(app: App) -> Path:
    """The gateway has a file to itself, since two processes cannot rotate one. It also logs to stderr."""
    path = app.home.root / ("gateway.log" if app.resident else "yabby.log")
    handlers: list[logging.Handler] = [RotatingFileHandler(path, "a", MAX_BYTES, OLDER_FILES, "utf-8", delay=True)]
    if app.resident and not app.environment.get("YABBY_DETACHED"):  # as by `yabby open`, which leaves it no terminal
        handlers.append(logging.StreamHandler())
        handlers[-1].addFilter(lambda record: not hasattr(record, "is_printed"))
    if app.resident:
        logging.getLogger("yabby").setLevel(logging.INFO)
    for each in handlers:
        each.setFormatter(_Masking(app))
    logging.basicConfig(level=logging.WARNING, handlers=handlers, force=app.resident)  # a start may be tried again
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # as on a full disk
    return path


class _Masking(logging.Formatter):
    def __init__(self, app: App) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._app = app

    def format(self, record: logging.LogRecord) -> str:
        return harmless(self._app.config.secrets.mask(super().format(record)))
