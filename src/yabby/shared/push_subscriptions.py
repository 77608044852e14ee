"""`PushSubscriptions`: the browsers that have asked for Web Push, and the key that signs what they are sent."""

from collections.abc import Callable
from contextlib import suppress
from secrets import token_bytes

from pydantic import Field

from yabby.config.home import Home
from yabby.core.values import Value
from yabby.workspace.disk import replace_file


class Subscription(Value):
    login: str
    """The web app's login that it belongs to, and ends with. A login has one subscription at most."""
    endpoint: str
    keys: dict[str, str]
    """The browser's `p256dh` and `auth`, with which each push is encrypted."""
    last_message: int = 0
    """The id of the newest unread message that the owner has been told of."""
    cards: tuple[str, ...] = ()
    """The open cards that the owner has been told of."""


class _Saved(Value):
    private_key: str = Field(default_factory=lambda: token_bytes(32).hex())
    """The VAPID key, a P-256 scalar. Each subscription is bound to it."""
    subscriptions: tuple[Subscription, ...] = ()


class PushSubscriptions:
    """Only the gateway changes them."""

    def __init__(self, home: Home) -> None:
        self._path, self._saved, self._is_on_disk = home.push, _Saved(), False
        with suppress(OSError, ValueError):  # then each browser subscribes again when it next opens the app
            self._saved, self._is_on_disk = _Saved.model_validate_json(self._path.read_bytes()), True

    def all(self) -> tuple[Subscription, ...]:
        return self._saved.subscriptions

    def of_login(self, login: str) -> Subscription | None:
        return next((each for each in self.all() if each.login == login), None)

    def private_key(self) -> bytes:
        if not self._is_on_disk:
            self._write()
        return bytes.fromhex(self._saved.private_key)

    def save(self, new: Subscription) -> None:
        """Add a subscription, in place of any with the same login or endpoint."""
        self._replace([*(x for x in self.all() if x.login != new.login and x.endpoint != new.endpoint), new])

    def remove(self, is_ended: Callable[[Subscription], bool]) -> None:
        self._replace([each for each in self.all() if not is_ended(each)])

    def _replace(self, subscriptions: list[Subscription]) -> None:
        if sorted(subscriptions, key=str) != sorted(self.all(), key=str):
            self._saved = self._saved.model_copy(update={"subscriptions": tuple(subscriptions)})
            with suppress(OSError):  # on a full disk they last until a restart, and pushes go on
                self._write()

    def _write(self) -> None:
        replace_file(self._path, self._saved.model_dump_json().encode(), 0o600)
        self._is_on_disk = True
