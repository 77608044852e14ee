"""`SecretMask`: finds stored secrets in what a page shows, in the spellings that addresses, HTML and scripts use.

Only a whole secret is found. If a part of one were masked, the model could guess it letter by letter.
"""

import re
from collections.abc import Iterable
from html.entities import html5
from typing import Any

_GAP = r"\s*+"  # a page can put each letter in an element of its own
_CUT_VALUE = re.compile(r"=[^\s&=]+…")


def _spellings(character: str) -> str:
    """Return a pattern for one character: as it is, percent-encoded up to three times, or escaped."""
    code = ord(character)
    names = [] if character.isalnum() else [f"&{x}" for x, text in html5.items() if text == character and ";" in x]
    encoded = rf"(?i:%(?:25){{0,2}}{code:02x}|&#x0*{code:x};|\\u{code:04x}|\\x{code:02x})|&#0*{code};"
    plain = r"\+|%2B|" if character == " " else re.escape(character)
    escaped = [] if character.isalnum() else [re.escape(f"\\{character}")]
    return f"(?:{'|'.join([encoded, *names, *escaped, plain])})"


class SecretMask:
    def __init__(self, secrets: Iterable[tuple[str, str]] = ()) -> None:
        """`secrets` are pairs of a name and a value."""
        self._patterns = []
        for name, value in sorted(set(secrets), key=lambda each: -len(each[1])):
            spellings = {each: _spellings(each) for each in set(value)}
            self._patterns.append((f"[hidden secret {name}]", re.compile(_GAP.join(spellings[x] for x in value))))

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def __call__(self, text: str) -> str:
        for mask, pattern in self._patterns:
            text = pattern.sub(mask, text)
        return text

    def is_in(self, text: str) -> bool:
        return any(pattern.search(text) for _, pattern in self._patterns)

    def in_shortened(self, text: str) -> str:
        """Mask a text whose addresses were already cut short. The value at a cut may be the start of a secret."""
        return _CUT_VALUE.sub("=…", self(text)) if self else text

    def in_json(self, value: Any) -> Any:
        """Mask every string of a script's answer in place, and return the answer."""
        pending = [value] if self else []
        for each in pending:
            items = each.items() if isinstance(each, dict) else enumerate(each) if isinstance(each, list) else ()
            for key, item in list(items):
                if isinstance(item, str):
                    each[key] = self(item)
                else:
                    pending.append(item)
        return value
