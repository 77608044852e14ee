"""`PendingPushes`: works out what a browser has not been told of. What belongs to a chat app is left to that app."""

from collections.abc import Iterator
from dataclasses import asdict

from yabby.config import routing
from yabby.config.source import ConfigSource
from yabby.core.cards import Card
from yabby.core.messages import OWNER
from yabby.core.services import Services
from yabby.shared.push_subscriptions import Subscription
from yabby.store.store import Store
from yabby.store.unread import UnreadRow
from yabby.translations import Language
from yabby.ui.web.notifications import Notification, Notifications, card_key
from yabby.ui.web.session_titles import SessionTitles

MAX_AT_ONCE = 5
"""The messages that are pushed one by one. Of more, a browser gets the newest, and the number of the others."""

_MAX_LOOKED_AT = 1_000

Payload = dict[str, object]


class PendingPushes:
    def __init__(self, language: Language, config: ConfigSource, store: Store, services: Services) -> None:
        self._language, self._config, self._store = language, config.current, store
        self._notifications = services.call(Notifications, language, services.call(SessionTitles, language))

    def all_told(self, subscription: Subscription) -> Subscription:
        """Return the subscription as it is once it has been told of everything that waits."""
        newest = max([subscription.last_message, *(each.id for each in self._store.unread.newest(1))])
        cards = tuple(map(card_key, self._notifications.questions))
        return subscription.model_copy(update={"last_message": newest, "cards": cards})

    def pushes(self, subscription: Subscription) -> Iterator[tuple[Payload | None, Subscription]]:
        """Yield each payload, with the subscription as it is once that has been sent. The last has no payload."""
        finally_told, rows = (
            self.all_told(subscription),
            self._store.unread.newest(_MAX_LOOKED_AT, subscription.last_message),
        )
        cards = [x for x in self._notifications.questions if card_key(x) not in subscription.cards]
        rows = [each for each in rows if not self._is_for_a_chat_app(each)]
        if earlier := rows[:-MAX_AT_ONCE]:
            text = self._language.plural(
                "{n} earlier message is unread.", "{n} earlier messages are unread.", len(earlier)
            )
            subscription = subscription.model_copy(update={"last_message": earlier[-1].id})
            yield self._payload(Notification("earlier", "yabby", text, "/sessions")), subscription
        for row in rows[-MAX_AT_ONCE:]:
            subscription = subscription.model_copy(update={"last_message": row.id})
            yield self._payload(self._notifications.of_message(row)), subscription
        for card in [each for each in cards if not self._is_asked_in_a_chat_app(each)]:
            subscription = subscription.model_copy(update={"cards": (*subscription.cards, card_key(card))})
            yield self._payload(self._notifications.of_card(card)), subscription
        yield None, finally_told

    def _payload(self, notification: Notification) -> Payload:
        return {**asdict(notification), "count": self._notifications.by_chat.total()}

    def _is_for_a_chat_app(self, row: UnreadRow) -> bool:
        if not row.is_from_outbox or row.message.is_held:
            return False
        if key := row.message.session:
            return key.partition(":")[0] in self._config.accounts
        return routing.owner_chat(self._config.settings, row.agent) != OWNER

    def _is_asked_in_a_chat_app(self, card: Card) -> bool:
        """The turn's chat decides, and not its session: the web app can write in a chat app's session too."""
        chat = self._store.journal(card.agent, card.session).state.turn.chat if card.session else None
        return bool(chat and chat.channel)
