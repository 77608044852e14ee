"""Sets up the log files, which rotate and have secrets masked."""

import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from yabby.app import App
from yabby.core.text import escape_controls
from yabby.shared.host_process import HostProcess

MAX_BYTES = 2_000_000
OLDER_FILES = 3


def start_logging(app: App) -> Path:
    """The gateway has a file to itself, since two processes cannot rotate one. It also logs to stderr."""
    is_gateway = app.services[HostProcess].is_gateway
    path = app.home.root / ("gateway.log" if is_gateway else "yabby.log")
    handlers: list[logging.Handler] = [RotatingFileHandler(path, "a", MAX_BYTES, OLDER_FILES, "utf-8", delay=True)]
    if is_gateway and not app.config.environment.get("YABBY_DETACHED"):  # a detached gateway has no terminal
        handlers.append(logging.StreamHandler())
        handlers[-1].addFilter(lambda record: not hasattr(record, "is_printed"))
    if is_gateway:
        logging.getLogger("yabby").setLevel(logging.INFO)
    for each in handlers:
        each.setFormatter(_MaskingFormatter(app))
    logging.basicConfig(level=logging.WARNING, handlers=handlers, force=is_gateway)  # a start may be tried again
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # writing fails on a full disk
    return path


class _MaskingFormatter(logging.Formatter):
    def __init__(self, app: App) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._app = app

    def format(self, record: logging.LogRecord) -> str:
        return escape_controls(self._app.config.current.secrets.mask(super().format(record)))
