"""Chooses the screen that suits the output: a live one for a terminal, and a plain one for a pipe or a file."""

import sys

from yabby.ui.terminal.plain_screen import PlainScreen


def open_screen(is_chat: bool) -> PlainScreen:
    """A chat shows everything on stdout. Any other command shows progress on stderr, and prints the reply itself."""
    if not (sys.stdout if is_chat else sys.stderr).isatty():
        return PlainScreen(is_chat)
    from yabby.ui.terminal.live_screen import LiveScreen

    return LiveScreen(is_chat)
