"""The words that mail programs use for the inbox and for a reply."""

import re

INBOX_NAMES = ("INBOX", "收件箱")
REPLY_PREFIX = re.compile(r"^(?:re|回[复覆]) ?[:：] ?", re.I)
