"""`Faults`: builds the errors that every chat app can have, in the same words for each, and with no secret in them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from yabby.channels import MarkupRefused, OutcomeUnknown, Rejected, RetryLater
from yabby.core.notices import Notice

_MAX_DETAIL = 300


@dataclass(frozen=True)
class Faults:
    title: str
    """The app's name."""
    secrets: Callable[[], Iterable[str | None]] = tuple
    """Returns the secrets that a service or a library may repeat in its own words."""

    def detail(self, why: object) -> str:
        """Return a service's or a library's words as one short line. A `Notice` is yabby's own, and stays as it is."""
        if isinstance(why, Notice):
            return why
        text = str(why)
        for each in filter(None, self.secrets()):
            text = text.replace(each, "[a secret]")
        return " ".join(text.split())[:_MAX_DETAIL].rstrip(".")

    def not_connected(self) -> RetryLater:
        return RetryLater(Notice("{title} is not connected.", title=self.title))

    def connection_lost(self) -> Notice:
        return Notice("The connection to {title} was lost.", title=self.title)

    def unreachable(self, why: object = "") -> RetryLater:
        """Return the error for a request that never left."""
        return RetryLater(Notice("{title} cannot be reached: {why}.", title=self.title, why=self._cause(why)))

    def no_clear_answer(self, why: object = "") -> OutcomeUnknown:
        return OutcomeUnknown(Notice("{title} gave no clear answer: {why}.", title=self.title, why=self._cause(why)))

    def wait(self, seconds: float) -> RetryLater:
        """Return the error for a rate limit."""
        return RetryLater(
            Notice("{title} asks to wait {seconds} s.", title=self.title, seconds=f"{seconds:g}"), seconds
        )

    def refusal(self, why: object, advice: str | None = None) -> Notice:
        """Word a refusal, for `Rejected` or one of its subclasses."""
        refused = Notice("{title} refuses it: {why}.", title=self.title, why=self.detail(why))
        return Notice.sentences(refused, advice)

    def bad_credentials(self, why: object, advice: str) -> RetryLater:
        """Return the error for a refused login. Messages wait, since the owner can put it right."""
        refused = Notice("{title} refuses the credentials: {why}.", title=self.title, why=self.detail(why))
        return RetryLater(Notice.sentences(refused, advice))

    def _cause(self, why: object) -> str:
        return self.detail(why) or Notice("it timed out or broke off")


def too_large(max_bytes: int) -> Rejected:
    """Return the error for an incoming file."""
    template = "It is larger than {limit} MB, the most that yabby takes from this app."
    return Rejected(Notice(template, limit=max_bytes // 1_000_000))


@contextmanager
def plain_file_if_refused(is_media: bool = True) -> Iterator[None]:
    """Turn the refusal of a picture or a recording into `MarkupRefused`, so that yabby sends it as a plain file."""
    try:
        yield
    except Rejected as refusal:
        if not is_media:
            raise
        raise MarkupRefused(Notice.of(refusal)) from None
