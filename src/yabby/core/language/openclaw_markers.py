"""Removes the markers with which prompts and skills written for OpenClaw say how to send a reply.

Markers are dropped from a reply's start and end. Anywhere else they are being talked about, and dropping one could join
two halves of a secret.
"""

import re

_MARKER = r"\[\[ ?(?:reply_to_current|reply_to: ?[\w.:=-]{1,64}|audio_as_voice) ?\]\]"
_AT_THE_START = re.compile(rf"\A(?:\s*{_MARKER})+\s*")
_AT_THE_END = re.compile(rf"(?:{_MARKER}\s*)+\Z")
_MAY_BE_THE_END = re.compile(rf"(?:{_MARKER}\s*)*(?:\[(?:\[[\w .:=-]*\]?)?)?\Z")
_MAX_END = 200


def without_markers(text: str) -> str:
    text = _AT_THE_START.sub("", text)
    found = _AT_THE_END.search(text, max(0, len(text) - _MAX_END))
    return text[: found.start()].rstrip() if found else text


class MarkerFilter:
    """`without_markers` for a reply that is still streaming."""

    def __init__(self) -> None:
        self._held, self._has_begun = "", False

    def feed(self, delta: str) -> str:
        text = self._held + delta
        partial = _MAY_BE_THE_END.search(text, max(0, len(text) - _MAX_END))
        cut = partial.start() if partial else len(text)
        shown, self._held = text[:cut] if self._has_begun else _AT_THE_START.sub("", text[:cut]), text[cut:]
        self._has_begun |= bool(shown.strip())
        return shown

    def flush(self) -> str:
        return _AT_THE_END.sub("", self._held) if self._has_begun else without_markers(self._held)
