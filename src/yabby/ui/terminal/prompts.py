"""Asks the owner questions in a terminal."""

import getpass
import sys
from collections.abc import Callable

from yabby.core.errors import YabbyError
from yabby.core.language.short_answers import DECLINING, YES
from yabby.ui.terminal.output import out, warn


def ask(question: str, default: str = "", is_secret: bool = False) -> str:
    prompt = f"  {question}{default and f' [{default}]'} "
    try:
        answer = getpass.getpass(prompt) if is_secret and sys.stdin.isatty() else input(prompt)
    except EOFError:
        raise KeyboardInterrupt("\nSetup was cut short. The steps before this one are saved.") from None
    return answer.lstrip("\ufeff").strip().strip("\"'“”") or default


def agrees(question: str) -> bool:
    return ask(f"{question} (y/n)", "y").lower() not in DECLINING


def tell(*lines: str) -> None:
    for each in lines:
        out(f"  {each}")
    sys.stdout.flush()


def until_it_works(title: str, step: Callable[[], None]) -> bool:
    """Run a step until it succeeds or the owner gives up. Returns whether it has succeeded."""
    out(f"\n{title}")
    while True:
        try:
            step()
            return True
        except YabbyError as error:
            tell(f"✗ {error}")
            if not agrees("Try again?"):
                return False


def confirm(question: str) -> bool | None:
    """Ask on stderr before something that cannot be taken back. Returns None if stdin has no answer."""
    warn(f"{question} (y/n)")
    try:
        return input().strip().lower() in YES
    except EOFError:
        return None
