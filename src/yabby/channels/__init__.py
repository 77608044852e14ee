"""Chat apps. An adapter only translates: who may speak, splitting, retries and duplicates are the gateway's."""

from yabby.channels.protocol import (
    Button,
    Channel,
    ChannelError,
    Credentials,
    Downloads,
    Editable,
    File,
    Host,
    Inbound,
    MarkupRefused,
    Outbound,
    OutcomeUnknown,
    Rejected,
    RetryLater,
    Typing,
    Webhook,
)
from yabby.channels.rich import Rich, Span

__all__ = [
    "Button",
    "Channel",
    "ChannelError",
    "Credentials",
    "Downloads",
    "Editable",
    "File",
    "Host",
    "Inbound",
    "MarkupRefused",
    "Outbound",
    "OutcomeUnknown",
    "Rejected",
    "RetryLater",
    "Rich",
    "Span",
    "Typing",
    "Webhook",
]
