"""Finds the messages in an IMAP folder that hold some words, also where the server's own search is wrong.

QQ answers a search for words with every message, and NetEase with none. Others miss Chinese words, which have no spaces
around them. There the messages are fetched and searched here.
"""

import re
import time
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from html import unescape
from secrets import token_hex
from typing import Any

from yabby.features.mail.mime import MailMessage
from yabby.net import NetError

SCAN_SECONDS = 30.0
"""The time after which a scan stops, and says how far it has got."""
HEADERS_AT_ONCE, MESSAGES_AT_ONCE = 500, 25

_BYTES_OF_A_MESSAGE = 500_000
"""The part of a message that a scan reads. The text comes before the attachments."""
_UNRELIABLE = ("qq.com", "foxmail.com", "163.com", "126.com", "yeah.net")
_MARKUP = re.compile(r"<style\b[^<]*</style>|<[^<>]*>", re.I)


@dataclass(frozen=True)
class MailQuery:
    words: Mapping[str, Sequence[str]]
    """The words that must occur, in any letter case, under each of FROM, SUBJECT and TEXT."""
    unread: bool = False
    since: date | None = None
    before_id: int | None = None


@dataclass(frozen=True)
class MailSearchResult:
    ids: list[int]
    """The matches, newest first."""
    unsearched: int = 0
    """The number of older messages that there was no time to search."""
    oldest_searched: int = 0


def is_unreliable(host: str) -> bool:
    return f".{host.lower()}".endswith(tuple(f".{each}" for each in _UNRELIABLE))


def find(client: Any, query: MailQuery, trusts_server: bool) -> MailSearchResult:
    """Search the folder that `client` has selected."""
    criteria = ["UNDELETED", *(["UNSEEN"] if query.unread else []), *(["SINCE", query.since] if query.since else [])]
    ids = sorted((x for x in client.search(criteria) if not query.before_id or x < query.before_id), reverse=True)
    words = {key: each for key, each in query.words.items() if each}
    if not (words and ids):
        return MailSearchResult(ids)
    claimed = _ask(client, words) if trusts_server and _rejects_nonsense(client, words) else None
    if claimed is not None and str(words).isascii() and (claimed or _finds_a_known_message(client, words, ids[0])):
        return MailSearchResult([each for each in ids if each in claimed])
    return _scan(client, ids, words, claimed or set())


def _ask(client: Any, words: Mapping[str, Sequence[str]]) -> set[int] | None:
    """Return the server's own matches, or None if it refuses the search."""
    criteria = [each for key, wanted in words.items() for word in wanted for each in (key, word)]
    try:
        return set(client.search(criteria, None if str(criteria).isascii() else "UTF-8"))
    except client.AbortError:
        raise
    except client.Error:
        return None


def _rejects_nonsense(client: Any, words: Mapping[str, Sequence[str]]) -> bool:
    nonsense = token_hex(8) if str(words).isascii() else "龘靐齉爨"
    return all(_ask(client, {key: [nonsense]}) == set() for key in words)


def _finds_a_known_message(client: Any, words: Mapping[str, Sequence[str]], number: int) -> bool:
    for message in _fetch(client, [number], with_text=False).values():
        known = {key: re.findall(r"\b[A-Za-z]{3,}\b", message["from" if key == "FROM" else "subject"]) for key in words}
        if all(known.values()):
            return number in (_ask(client, {key: [max(each, key=len)] for key, each in known.items()}) or ())
    return False


def _scan(client: Any, ids: list[int], words: Mapping[str, Sequence[str]], claimed: set[int]) -> MailSearchResult:
    """Fetch and search the messages, newest first. Those in `claimed` are already known to match."""
    deadline, found = time.monotonic() + SCAN_SECONDS, set(claimed)
    in_headers = {key: each for key, each in words.items() if key != "TEXT"}
    size, done = MESSAGES_AT_ONCE if "TEXT" in words else HEADERS_AT_ONCE, 0
    while done < len(ids) and not (done and time.monotonic() > deadline):
        batch = [each for each in ids[done : done + size] if each not in claimed]
        for wanted, with_text in ((in_headers, False), ({"TEXT": words.get("TEXT", ())}, True)):
            if any(wanted.values()):
                batch = [number for number, x in _fetch(client, batch, with_text).items() if _matches(x, wanted)]
        found.update(batch)
        done = min(done + size, len(ids))
    return MailSearchResult([each for each in ids if each in found], len(ids) - done, ids[done - 1])


def _fetch(client: Any, ids: list[int], with_text: bool) -> dict[int, MailMessage]:
    headers = "BODY.PEEK[HEADER.FIELDS (FROM SUBJECT CONTENT-TYPE)]"
    part = f"BODY.PEEK[]<0.{_BYTES_OF_A_MESSAGE}>" if with_text else headers
    messages = {}
    for number, data in (client.fetch(ids, [part]) if ids else {}).items():
        body = next((value for key, value in data.items() if key.startswith(b"BODY[")), None)
        with suppress(NetError):  # one damaged message must not hide the others
            messages[number] = MailMessage(body or b"")
    return messages


def _matches(message: MailMessage, words: Mapping[str, Sequence[str]]) -> bool:
    for key, wanted in words.items():
        text = _folded(_text_of(message) if key == "TEXT" else message[key])
        if not all(_folded(each) in text for each in wanted):
            return False
    return True


def _text_of(message: MailMessage) -> str:
    from yabby.net import html_to_markdown

    texts = [message.heading]
    for part in message.parts():
        text = part.name or html_to_markdown.decode(part.as_response())
        texts.append(unescape(_MARKUP.sub("", text)) if part.content_type.startswith("text/html") else text)
    return "\n".join(texts)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
