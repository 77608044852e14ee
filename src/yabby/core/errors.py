"""Failures that are shown to the owner as a sentence, never as a traceback."""


class YabbyError(Exception):
    """Something failed. The message names the cause and, where there is one, the fix."""


class UsageError(YabbyError):
    """What the owner typed or set cannot be used as it is."""
