"""Registers the approvals feature."""

from yabby.features.approvals.answer import APPROVALS_COMMAND, APPROVE_COMMAND, DENY_COMMAND, AnswerApproval
from yabby.features.approvals.word_answers import WordAnswers
from yabby.features.feature import Feature

FEATURE = Feature(
    chat_commands=[APPROVE_COMMAND, DENY_COMMAND, APPROVALS_COMMAND],
    requests=[AnswerApproval],
    session_services=[WordAnswers],
)
