"""Removes the addresses and numbers for which an organisation's filter refuses a text. They are never disguised."""

import re

from yabby.channels import Rich
from yabby.core.notices import Notice
from yabby.translations import Language

_GAP = "[…]"  # no longer than anything that it replaces, so the card still fits
_NOTE = Notice(
    "Your organisation's filter refused the addresses or numbers at {gap}. The whole text is in yabby's web app.",
    gap=_GAP,
)
_GUARDED = re.compile(
    r"[-A-Za-z0-9_.%+']{1,64}@[-A-Za-z0-9]+(?:\.[-A-Za-z0-9]+)+"
    r"|(?P<date>(?:19|20)\d\d-[01]\d-[0-3]\d(?![-\d]))"
    r"|[+(]?\d(?:[- ()]{0,2}\d){6,}(?:[Xx](?![A-Za-z]))?"  # an identity card's number can end in X
)


def redacted(text: Rich, language: Language) -> Rich | None:
    """Return the redacted text, or None if nothing is removed. It is plain, since a link can hold an address."""
    whole = text.plain().text
    rest = _GUARDED.sub(lambda found: found["date"] or _GAP, whole)
    return Rich(f"{rest}\n\n{language.translate(_NOTE)}") if rest != whole else None
