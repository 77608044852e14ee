"""Opens the `App` for a command, calls the command with its services, and logs any unexpected failure."""

import inspect
import logging
from collections.abc import Callable

from yabby.app import App
from yabby.cli.logs import start_logging
from yabby.config.owner_language import OwnerLanguage
from yabby.config.warnings import ConfigWarnings
from yabby.core.errors import YabbyError
from yabby.core.gc_pause import paused_gc
from yabby.core.notices import Notice
from yabby.core.services import Services
from yabby.store.disk_space import DiskFullError, is_disk_full
from yabby.ui.terminal.command_services import CommandServices
from yabby.ui.terminal.output import translate_with, warn

log = logging.getLogger(__name__)


def call_command(app: App, function: Callable[..., object]) -> object:
    """Call a command's function, which can ask for the app's services and for any `CommandServices`."""
    return Services([tuple(CommandServices.__subclasses__())], {App: app}, app.services).call(function)


async def run_in_app(function: Callable[..., object], is_gateway: bool = False) -> object:
    with paused_gc():  # it imports the features
        app = App(is_gateway=is_gateway)
    log_file = start_logging(app)
    translate_with(app.services[OwnerLanguage].translate)
    try:
        if inspect.isawaitable(outcome := call_command(app, function)):
            return await outcome
        for warning in app.services[ConfigWarnings].new():
            warn(warning)
        return outcome
    except (YabbyError, BrokenPipeError) as error:
        if is_gateway:  # nobody sees the stderr of a system service
            log.error("%s", error, extra={"is_printed": True})
        raise
    except Exception as error:
        mask = app.config.current.secrets.mask
        if is_disk_full(error):  # the log has no room for the details either
            raise DiskFullError(Notice("The disk is full. Free some space. ({why})", why=mask(str(error)))) from error
        log.exception("The command failed")
        cause = mask(f"{type(error).__name__}: {error}")
        raise YabbyError(
            Notice("Something went wrong ({why}). The details are in {log_file}.", why=cause, log_file=log_file)
        ) from error
    finally:
        await app.close()
