"""Registers the approvals feature."""

from yabby.features.approvals.answer import APPROVE_COMMAND, DENY_COMMAND, AnswerApproval
from yabby.features.feature import Feature

FEATURE = Feature(chat_commands=[APPROVE_COMMAND, DENY_COMMAND], requests=[AnswerApproval])
