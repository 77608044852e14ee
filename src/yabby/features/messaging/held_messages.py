"""`HeldMessages`: the messages that stay in the outbox because the owner has no chat app to send them to."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from yabby.config import routing
from yabby.config.source import ConfigSource
from yabby.core.messages import OWNER, OutboxMessage
from yabby.core.notices import Notice
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.event_reader import SessionName
from yabby.store.outbox import OutboxRow
from yabby.store.store import Store

MAX_SHOWN = 30


@dataclass
class HeldMessages:
    _config: ConfigSource
    _store: Store
    _approvals: OpenApprovals

    def all(self) -> list[OutboxRow]:
        settings = self._config.current.settings
        return [each for each in self._store.outbox.waiting(OWNER) if routing.owner_chat(settings, each.agent) == OWNER]

    def dismiss(self, rows: Sequence[int]) -> None:
        with self._store.transaction() if rows else nullcontext():
            for each in rows:
                self._store.outbox.finish(each)
            self._store.unread.mark_read(rows)

    def mark_shown(self, agent: str, key: str) -> None:
        """Count a session's messages as read, because the owner has its chat open in the web app."""
        if not any(each.message.report for each in self._store.inbox.waiting(agent, key)):  # or it is not shown yet
            self.mark_read((agent, key))

    def mark_read(self, *sessions: SessionName) -> None:
        for agent, key in sessions:
            if routing.owner_chat(self._config.current.settings, agent) == OWNER:
                self.dismiss(self._store.outbox.held_for(agent, key))
            self._store.unread.mark_read_in_session(agent, key)

    def take_for_terminal(self) -> list[Notice]:
        """Dismiss all held messages, and return what a terminal is to show."""
        held = self.all()
        self.dismiss([each.id for each in held])
        has_cards = any(each.message.approval for each in held)
        still_open = {each.id for each in self._approvals.all()} if has_cards else set()
        messages = [each.message for each in held if each.message.approval in (None, *still_open)]
        notices = list(map(_as_notice, messages[-MAX_SHOWN:]))
        if (older := len(messages) - MAX_SHOWN) > 0:
            left_out = Notice.plural(
                "{n} earlier message is left out. `yabby cron runs` has what jobs said.",
                "{n} earlier messages are left out. `yabby cron runs` has what jobs said.",
                older,
            )
            notices.insert(0, left_out)
        return notices


def _as_notice(message: OutboxMessage) -> Notice:
    if message.kind == "reply" and not message.file:
        return Notice("Meanwhile it said: {text}", text=message.text)
    return Notice.of(message.text)
