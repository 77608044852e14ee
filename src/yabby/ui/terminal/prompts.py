"""Asks the owner questions in a terminal."""

import getpass
import shutil
import sys
from collections.abc import Callable

from yabby.core.errors import YabbyError
from yabby.core.language.short_answers import DECLINING, YES
from yabby.core.notices import Notice
from yabby.ui.terminal.output import out, translated, warn


def ask(question: str, default: str = "", is_secret: bool = False) -> str:
    prompt = f"  {translated(question)}{default and f' [{default}]'} "
    try:
        answer = getpass.getpass(prompt) if is_secret and sys.stdin.isatty() else input(prompt)
    except EOFError:
        raise KeyboardInterrupt(
            Notice.lines(["", Notice("Setup was cut short. The steps before this one are saved.")])
        ) from None
    return answer.lstrip("\ufeff").strip().strip("\"'“”") or default


def agrees(question: str) -> bool:
    return ask(Notice.sentences(question, "(y/n)"), "y").lower() not in DECLINING


def tell(*texts: str, indent: str = "  ") -> None:
    from yabby.ui.terminal.wrapping import wrapped  # it loads rich

    width = shutil.get_terminal_size().columns - len(indent)
    for line in (line for each in texts for line in translated(each).split("\n")):
        for part in wrapped(line, width) if sys.stdout.isatty() else [line]:
            out(part and indent + part)
    sys.stdout.flush()


def until_it_works(title: str, step: Callable[[], None]) -> bool:
    """Run a step until it succeeds or the owner gives up. Returns whether it has succeeded."""
    out(Notice("\n{title}", title=title))
    while True:
        try:
            step()
            return True
        except YabbyError as error:
            tell(Notice("✗ {why}", why=error))
            if not agrees(Notice("Try again?")):
                return False


def confirm(question: str) -> bool | None:
    """Ask on stderr before something that cannot be taken back. Returns None if stdin has no answer."""
    warn(Notice.sentences(question, "(y/n)"))
    try:
        return input().strip().lower() in YES
    except EOFError:
        return None
