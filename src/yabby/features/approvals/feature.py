"""Registers the approvals feature."""

from yabby.features.approvals.answer import AnswerApproval
from yabby.features.approvals.chat_commands import APPROVE_COMMAND, DENY_COMMAND
from yabby.features.feature import Feature

FEATURE = Feature(chat_commands=[APPROVE_COMMAND, DENY_COMMAND], requests=[AnswerApproval])
