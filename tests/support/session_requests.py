"""Shorthands for the requests that front ends send to a session."""

from yabby.features.approvals.answer import AnswerApproval
from yabby.features.conversation.greeting import Greet
from yabby.features.undo.service import Undo
from yabby.sessions.requests import Resume


async def answer_approval(session, approval, answer):
    return (await session.run(AnswerApproval(approval, answer)))[0]


async def resume_turn(session):
    return (await session.run(Resume()))[0]


async def undo_changes(session, change_set=None):
    return (await session.run(Undo(change_set)))[1]


async def greet(session):
    return (await session.run(Greet()))[1]
