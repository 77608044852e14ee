"""Registers the messaging feature."""

from yabby.features.feature import Feature
from yabby.features.messaging.chat_notes import ChatNoteHooks, ChatNotes
from yabby.features.messaging.held_messages import HeldMessages
from yabby.features.messaging.reply_files import ReplyFileSender
from yabby.features.messaging.tool import MessageTool, Messenger, chat_apps_section

FEATURE = Feature(
    tools=[MessageTool],
    services=[ChatNotes, HeldMessages],
    session_services=[Messenger, ChatNoteHooks],
    turn_services=[chat_apps_section, ReplyFileSender],
)
