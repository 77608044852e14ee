"""Shows a sign-in's link in a terminal, and takes the address that the owner may paste there."""

import asyncio
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from yabby.core.notices import Notice
from yabby.net.redirect_listener import RedirectListener, ShowLink
from yabby.ui.terminal.output import out, warn

_STDIN = 0


@contextmanager
def terminal_sign_in(say: Callable[[Notice], None] = out) -> Iterator[ShowLink]:
    """Standard input is read only inside this block, so that a later question gets its answer."""
    loop = asyncio.get_running_loop()

    def read(listener: RedirectListener) -> None:
        if not (typed := os.read(_STDIN, 65_536)):
            loop.remove_reader(_STDIN)
        for line in filter(None, map(str.strip, typed.decode(errors="replace").splitlines())):
            if listener.take(line):
                loop.remove_reader(_STDIN)
            else:
                warn(Notice("That is not the address that this sign-in has led to. Paste all of it."))

    def show(url: str, listener: RedirectListener) -> None:
        template = (
            "Open this address, and sign in:\n{url}\n"
            "If the browser is on another computer, its last page fails to load. Paste that page's address here."
        )
        say(Notice(template, url=url))
        sys.stdout.flush()
        with suppress(OSError):  # a file cannot be waited on, and nobody types into one
            loop.add_reader(_STDIN, read, listener)

    try:
        yield show
    finally:
        loop.remove_reader(_STDIN)
