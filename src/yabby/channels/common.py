"""Helpers that the built-in adapters share, for reading an app's messages and reporting its failures."""

import logging
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from yabby.channels import Item, OutcomeUnknown, RetryLater
from yabby.core.messages import Attachment
from yabby.core.notices import Notice
from yabby.core.values import FileKind

T = TypeVar("T")
Json = dict[str, Any]

PARSE_ERRORS = (TypeError, LookupError, ValueError, AttributeError)
"""The errors that come of reading JSON which has an unexpected shape."""
PROBABLY_SPLIT = 3_500
"""The length from which a message is probably one part of a long paste. Apps split those at about 4,000."""

_FILE_KINDS: dict[str, FileKind] = {"image": "photo", "audio": "audio", "video": "video"}

log = logging.getLogger(__name__)


class NoAnswer(RetryLater):
    """The app gave no clear answer to a request that is safe to repeat."""


class Recent(OrderedDict[str, T]):
    """A dictionary that keeps only the entries that were set last, for a cache that other people's messages fill."""

    def __init__(self, max_size: int = 1_000) -> None:
        super().__init__()
        self._max_size = max_size

    def __setitem__(self, key: str, value: T) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > self._max_size:
            self.popitem(last=False)


@contextmanager
def nothing_sent() -> Iterator[None]:
    """Turn `OutcomeUnknown` into `NoAnswer`, around a request that puts nothing in a chat."""
    try:
        yield
    except OutcomeUnknown as error:
        raise NoAnswer(Notice.of(error)) from None


def file_kind(media_type: str | None) -> FileKind:
    return _FILE_KINDS.get((media_type or "").partition("/")[0], "file")


def attachment_label(attachment: Attachment) -> str:
    return f"({attachment.kind}: {attachment.name})"


def summary(text: str, attachments: Iterable[Attachment], items: Iterable[Item] = ()) -> str:
    """Return a quoted message's text, with its items and a line for each of its attachments."""
    return "\n".join([text, *(each.text for each in items), *map(attachment_label, attachments)]).strip()


@contextmanager
def skipping_unreadable(title: str) -> Iterator[None]:
    """Pass over one event of an unexpected shape, so that it does not block all the others for ever."""
    try:
        yield
    except PARSE_ERRORS:
        log.exception("An event from %s cannot be read, and is passed over", title)
