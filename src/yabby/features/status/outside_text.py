"""`OutsideText`: decides which text from outside goes into the result of `status`, and keeps track of its label.

One untrusted word makes the whole conversation untrusted, and the owner then gets cards that they would not have got.
So a conversation that is still clean is given such text only when it says why something is failing now.
"""

import re
from dataclasses import dataclass

from yabby.core.notices import Notice
from yabby.core.text import one_line
from yabby.core.values import Label

LEFT_OUT = "[left out]"

_MAX_CHARACTERS = 300


@dataclass
class OutsideText:
    conversation: Label
    label: Label = Label.OWNER
    """The label of all that has been let through."""
    has_left_out: bool = False

    def optional(self, text: str, label: Label = Label.UNTRUSTED, otherwise: str = LEFT_OUT) -> str:
        """Return the text, unless it would make a clean conversation untrusted."""
        if self.conversation is Label.OWNER and not _is_trusted(text, label):
            self.has_left_out = True
            return otherwise
        return self.needed(text, label)

    def needed(self, text: str, label: Label = Label.UNTRUSTED) -> str:
        if not _is_trusted(text, label):
            self.label = Label.UNTRUSTED
        return one_line(text, _MAX_CHARACTERS)


def _is_trusted(text: str, label: Label) -> bool:
    return label is Label.OWNER or _is_written_by_code(text)


def _is_written_by_code(text: str) -> bool:
    """Whether the text is made only of templates from the source, and numbers."""
    if isinstance(text, Notice):
        return all(map(_is_written_by_code, text.values.values()))
    return bool(re.fullmatch(r"[\d,.]{0,12}", text, re.A))
