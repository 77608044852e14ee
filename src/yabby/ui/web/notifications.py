"""`Notifications`: what waits for the owner, unread messages and open cards, as a toast or a push tells of it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from yabby.config.source import ConfigSource
from yabby.core.cards import Card
from yabby.core.notices import Notice
from yabby.core.text import escape_controls, one_line
from yabby.shared.open_approvals import OpenApprovals
from yabby.store.event_reader import SessionName
from yabby.store.store import Store
from yabby.store.unread import UnreadRow
from yabby.translations import Language
from yabby.ui.web.session_titles import SessionTitles, plain
from yabby.ui.web.urls import url

LONGEST_TEXT = 200
MAX_TOASTS = 3


@dataclass(frozen=True)
class Notification:
    id: str
    title: str
    text: str
    address: str
    """The page that shows it."""


@dataclass
class Notifications:
    """What waits at one moment. Make a new one to see later changes."""

    _language: Language
    _titles: SessionTitles
    _config: ConfigSource
    _store: Store
    _approvals: OpenApprovals

    @cached_property
    def cards(self) -> list[Card]:
        return self._approvals.all()

    @cached_property
    def unread(self) -> Counter[SessionName]:
        """The unread messages of each chat. Those with an empty key belong to no chat, and are on the Activity page."""
        return Counter(self._store.unread.counts())

    @cached_property
    def questions(self) -> list[Card]:
        """The cards that some work waits for. An offer can wait for weeks, and so stays out of the count."""
        return [each for each in self.cards if not each.is_offer]

    @cached_property
    def by_chat(self) -> Counter[SessionName]:
        return self.unread + Counter(self._titles.parent_or_self((x.agent, x.session)) for x in self.questions)

    @property
    def on_the_activity_page(self) -> int:
        return len(self.cards) + sum(count for (_, key), count in self.unread.items() if not key)

    def toasts(self) -> list[Notification]:
        messages = self._store.unread.newest(MAX_TOASTS)
        return [*map(self.of_message, messages), *map(self.of_card, self.questions[-MAX_TOASTS:])]

    def of_message(self, row: UnreadRow) -> Notification:
        text = self._translated(row.message.text) or (row.message.file.name if row.message.file else "")
        words = plain(text, LONGEST_TEXT) if row.message.kind != "notice" else ""
        return self._notification(f"message-{row.id}", (row.agent, row.message.session), words or text)

    def of_card(self, card: Card) -> Notification:
        question = self._translated(card.question)
        text = f"{question[:1].upper()}{question[1:]} {self._translated(card.details[: 2 * LONGEST_TEXT])}"
        return self._notification(card_key(card), self._titles.parent_or_self((card.agent, card.session)), text)

    def _notification(self, key: str, chat: SessionName, text: str) -> Notification:
        title, address = (self._titles.title(chat).text, url("/chat", chat)) if chat[1] else ("yabby", "/activity")
        return Notification(key, title, escape_controls(one_line(text, LONGEST_TEXT)), address)

    def _translated(self, text: str) -> str:
        return self._language.translate(self._config.current.secrets.mask(Notice.of(text)))


def card_key(card: Card) -> str:
    """Return a name for one asking. A call that asks a second time has the same id, but expires later."""
    return f"card-{card.id}-{card.expires.timestamp() if card.expires else 0:.0f}"
