"""The words that outside services use: mail programs, Chinese providers in errors, and Chinese chat apps."""

import re

INBOX_NAMES = ("INBOX", "收件箱")
REPLY_PREFIX = re.compile(r"^(?:re|回[复覆]) ?[:：] ?", re.I)

BUDGET_IS_SPENT = "余额不足|欠费"
NO_SUCH_MODEL = "模型不存在"
PROMPT_IS_TOO_LONG = "prompt 超长"
CONTENT_IS_DECLINED = "不安全或敏感内容"

QQ_HISTORY_HEADING = re.compile(r"^=== 消息 \d+ ===$", re.M)
"""The heading that QQ puts above each message of a forwarded chat history."""
WECHAT_IN_CHINESE = "微信"
"""One of the names by which OpenClaw's settings can mean WeChat's plugin."""
