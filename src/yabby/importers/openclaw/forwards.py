"""Decides whether an imported message can be trusted not to be a forward, since OpenClaw often does not mark one.

OpenClaw 2026.9.6 marks a forward in the text on Discord and Slack. On Telegram it tells only the model, in a block that
older releases stored with the message. On WhatsApp it does not read the flag at all, and no other
app is relied on to mark one.
"""

import re
from functools import cached_property

from yabby.importers.openclaw.channels.apps import app_named
from yabby.importers.openclaw.source_home import SourceHome, parse_object
from yabby.importers.openclaw.user_messages import SourceMessage

_RELAYED = ("forward_origin", "forward_date", "via_bot")


class ForwardDetector:
    def __init__(self, source: SourceHome) -> None:
        self._source = source

    def rules_out(self, app: str, incoming: SourceMessage) -> bool:
        """Whether a forward in this chat app would have left a sign."""
        if app == "telegram":
            key = (incoming.sender, incoming.id, _letters(incoming.text))
            return incoming.has_stored_context or key in self._typed_on_telegram
        return app_named(app).marks_forwards

    @cached_property
    def _typed_on_telegram(self) -> set[tuple[str, str, str]]:
        """The typed messages among the 3,000 that OpenClaw caches. Ids repeat across chats, so the text is included."""
        rows = [x for x in self._source.state("plugin_state_entries") if x.get("namespace") == "telegram.message-cache"]
        messages = [parse_object(each.get("value_json"))["sourceMessage"] for each in rows]
        typed = [x for x in messages if x["text"].text() and not any(x[field] for field in _RELAYED)]
        return {(str(x["from"]["id"].value), str(x["message_id"].value), _letters(x["text"].text())) for x in typed}


def _letters(text: str) -> str:
    """Drop spaces and Markdown marks, which the transcript has where Telegram has styles."""
    return re.sub(r"[\s*_~`]", "", text)
