"""Decides when a turn needs a second look. Most turns need none, and so cost nothing more."""

from collections.abc import Sequence
from dataclasses import dataclass

from yabby.core.events import Status
from yabby.core.journal.follow_ups import jobs_made
from yabby.core.journal.state import SessionState
from yabby.core.journal.unsaved_memories import claims_to_remember, has_saved
from yabby.core.language.control_words import has_control_word
from yabby.core.language.hints.messages import is_only_acknowledged
from yabby.core.second_look.owner_messages import UnreadMessage
from yabby.core.second_look.replies import MAX_ALL_CLEAR, ReadReplies, replies_to_read
from yabby.core.values import Call, Label


@dataclass(frozen=True)
class ReadMessages:
    """A step that gives the owner's messages their second look. Without `asks_model`, patterns read them."""

    messages: Sequence[UnreadMessage]
    asks_model: bool = True


def look_before_call(state: SessionState, call: Call, context: Label) -> ReadMessages | None:
    """A rule must hold from the turn's first call. And after untrusted text, only the look can vouch for a fact."""
    saves_a_fact = context is Label.UNTRUSTED and call.name in ("remember", "add_rule")
    is_wanted = any(saves_a_fact or each.hinted for each in state.unread)
    return ReadMessages(tuple(state.unread)) if is_wanted else None


def look_at_the_end(state: SessionState, status: Status, is_private: bool) -> ReadMessages | ReadReplies | None:
    """Return the next look for a turn that is about to end. One that has failed has no model to ask."""
    unread = tuple(state.unread) if is_private else ()
    if status is Status.FAILED:
        return ReadMessages(unread, asks_model=False) if any(each.hinted for each in unread) else None
    if any(each.hinted for each in unread) or (unread and _was_only_acknowledged(state)):
        return ReadMessages(unread)
    if not state.turn.replies_read and (step := _look_at_replies(state, is_private)):
        return step
    return ReadMessages(unread) if unread and claims_to_remember(state) and not has_saved(state) else None


def _was_only_acknowledged(state: SessionState) -> bool:
    reply = state.turn.reply
    return bool(reply and not state.turn.calls and is_only_acknowledged(state.unread[-1].text, reply.visible_text))


def _look_at_replies(state: SessionState, is_private: bool) -> ReadReplies | None:
    turn, task = state.turn, state.task
    if not (replies := [each.visible_text for each in turn.recent_replies if each.visible_text]):
        return None
    message = state.message.text if state.message and state.message.by_owner else ""
    closing = turn.recent_replies[-1]
    is_routine = task and (task.role == "heartbeat" or has_control_word(closing.text)) and not closing.media_paths
    may_be_all_clear = bool(is_routine and not closing.calls and 0 < len(closing.visible_text) <= MAX_ALL_CLEAR)
    is_dealt_with = has_saved(state) or any(each.instructions or each.to_remember for each in turn.messages_read)
    may_claim = is_private and bool(turn.unchecked_messages) and not is_dealt_with
    return replies_to_read(message, replies, jobs_made(state), may_claim, may_be_all_clear, bool(turn.calls))
