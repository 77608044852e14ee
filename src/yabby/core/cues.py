"""What a terminal is told to show. A cue is plain data, which the gateway can send to a command."""

from collections.abc import Sequence
from typing import Any

Cue = Sequence[Any]
"""One of:

("doing", what)                   until the next cue
("text", delta)                   more of a reply
("replied", words)                the reply is whole
("void",)                         the reply so far does not count
("done", line)                    a call or a retry
("failed", call, cause)
("notice", text)
("progress", task, done, total)
"""

SUB_AGENTS = "Sub-agents"
"""The one task whose progress stays in view when it is complete."""
