"""`DisplayEvent`: one thing for a terminal to show, as plain data that the gateway can send to a command."""

from collections.abc import Sequence
from typing import Any

DisplayEvent = Sequence[Any]
"""One of:

("doing", what)                   until the next event
("text", delta)                   more of a reply
("replied", words)                the reply is whole
("void",)                         the reply so far does not count
("done", line)                    a call or a retry
("failed", call, cause)
("notice", text)
("progress", task, done, total)
"""
