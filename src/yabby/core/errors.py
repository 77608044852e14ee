"""Failures that are shown to the owner as a sentence, never as a traceback."""

from yabby.core.notices import Notice


class YabbyError(Exception):
    """Something failed. The message names the cause and, where there is one, the fix."""


class UsageError(YabbyError):
    """What the owner typed or set cannot be used as it is."""


class HaltedError(YabbyError):
    def __init__(self) -> None:
        super().__init__(Notice("yabby is halted. To go on, run `yabby resume`, or say /resume."))


class StoppedError(YabbyError):
    def __init__(self) -> None:
        super().__init__(Notice("Stopped before it began."))
