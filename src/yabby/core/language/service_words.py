"""The words that outside services use: mail programs for the inbox and a reply, and Chinese providers in errors."""

import re

INBOX_NAMES = ("INBOX", "收件箱")
REPLY_PREFIX = re.compile(r"^(?:re|回[复覆]) ?[:：] ?", re.I)

BUDGET_IS_SPENT = "余额不足|欠费"
NO_SUCH_MODEL = "模型不存在"
PROMPT_IS_TOO_LONG = "prompt 超长"
CONTENT_IS_DECLINED = "不安全或敏感内容"
