"""Lets the owner sign the agent's browser in by hand."""

import signal
import sys

from yabby import processes
from yabby.core.errors import YabbyError
from yabby.features.browser.profile import SHARED_FLAGS, BrowserOptions, BrowserProfile


async def by_hand(profile: BrowserProfile, options: BrowserOptions, url: str | None) -> None:
    """Returns when the owner has closed the browser. Nothing drives it, since sites such as Google's refuse to sign
    in a browser that is driven."""
    program = options.find_program()
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"}.intersection(options.environment):
        raise YabbyError("There is no desktop to show the browser on. Run this on the desktop, or through ssh -X.")
    flags = [*SHARED_FLAGS, *([] if options.uses_sandbox else ["--no-sandbox"]), "--no-default-browser-check"]
    async with profile.held_for_the_owner():
        # After Ctrl-C too the browser must close in good order, which is when it saves its cookies.
        command = [program, f"--user-data-dir={profile.data}", *flags, *filter(None, [url])]
        done = await processes.run(command, env=options.variables, stop_signal=signal.SIGINT)
    if done.returncode:
        raise YabbyError(f"{program} failed: {' '.join(done.stderr.decode(errors='replace').split())[-300:]}")
