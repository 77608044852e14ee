"""Registers the gateway's parts, which only the gateway's process has."""

from yabby.features.feature import Feature
from yabby.features.push.sender import PushSender
from yabby.gateway.alerts import AlertSender
from yabby.gateway.channel_supervisor import ChannelSupervisor
from yabby.gateway.delivery.blocked_chats import BlockedChats
from yabby.gateway.delivery.sender import OutboxSender
from yabby.gateway.delivery.turn_progress import TurnProgress
from yabby.gateway.gateway import Gateway
from yabby.gateway.inbound.approval_expiry import ApprovalExpiry
from yabby.gateway.inbound.attachments import AttachmentLoader
from yabby.gateway.inbound.dispatcher import Dispatcher
from yabby.gateway.inbound.edits import MessageEdits
from yabby.gateway.inbound.filter import InboundFilter
from yabby.gateway.inbound.holds import InboxHolds
from yabby.gateway.inbound.key_messages import KeyMessages
from yabby.gateway.inbound.runner import InboxRunner
from yabby.gateway.inbound.voice_notes import VoiceNotes
from yabby.gateway.settings_follower import SettingsFollower
from yabby.gateway.ticker import Ticker
from yabby.ui.web.feed import Feed, StreamingReply
from yabby.ui.web.logins import Logins
from yabby.ui.web.relay import RelayTasks

GATEWAY = Feature(
    services=[
        *(Gateway, Ticker, SettingsFollower, AlertSender, ChannelSupervisor, OutboxSender),
        *(InboundFilter, Dispatcher, InboxRunner, InboxHolds, AttachmentLoader, VoiceNotes, ApprovalExpiry),
        *(KeyMessages, MessageEdits, RelayTasks, Logins, Feed, PushSender, BlockedChats),
    ],
    session_services=[TurnProgress, StreamingReply],
)
