"""Guesses whether a request deletes or pays, by its method, address and fields. Typed text is not judged."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from urllib.parse import parse_qsl, unquote, urlsplit

from yabby.core.language.request_words import (
    COMMAND_FIELDS,
    CONFIRM_WORDS,
    DELETE_WORDS,
    FALSE_VALUES,
    HARMLESS_TO_DELETE,
    PAY_WORDS,
    PAYMENT_NOUNS,
    READ_ONLY_WORDS,
    SETTING_WORDS,
    STATISTICS_WORDS,
    VIEW_WORDS,
)
from yabby.core.language.risky_controls import RiskyAction

READ_METHODS = ("GET", "HEAD", "OPTIONS")

_MAX_FIELDS, _MAX_DEPTH = 20_000, 4
_IDENTIFIER = re.compile(r"\d+|[0-9a-f-]{16,}", re.I)
_DJANGO_DELETE_PAGE = re.compile(r".*admin[^/]*/\w+/\w+/[^/]+/delete/")


def _words(name: str) -> list[str]:
    """Split a name such as "deleteItem", "form-0-DELETE" or "bulk_delete" into words."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).lower())


def _risk_in(words: Sequence[str]) -> RiskyAction | None:
    if VIEW_WORDS.intersection(words):
        return None
    if DELETE_WORDS.intersection(words):
        return "delete"
    is_finished = CONFIRM_WORDS.intersection(words) and {"order", "checkout", *PAYMENT_NOUNS}.intersection(words)
    return "pay for" if is_finished or PAY_WORDS.intersection(words) else None


def _flattened(value: object, name: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and depth < _MAX_DEPTH:
        for key, each in value.items():
            yield from _flattened(each, key, depth + 1)
    elif isinstance(value, list) and depth < _MAX_DEPTH and name not in ("ops", "delta"):  # those are edits to a text
        for each in value:
            yield from _flattened(each, name, depth + isinstance(each, list))
    elif not isinstance(value, dict | list):
        yield name, str(value)


def fields_in(body: str) -> list[tuple[str, str]]:
    with suppress(ValueError, RecursionError):
        return list(islice(_flattened(json.loads(body)), _MAX_FIELDS))
    if body.startswith("--"):
        return re.findall(r'; name="([^"]*)"\r\n\r\n([^\r]{0,200})', body)
    return parse_qsl(body)[:_MAX_FIELDS]


@dataclass(frozen=True)
class PageRequest:
    method: str
    url: str
    fields: Sequence[tuple[str, str]] = ()

    @classmethod
    def of(cls, method: str, url: str, headers: Mapping[str, str], body: str) -> "PageRequest":
        overrides = [("_method", value) for name, value in headers.items() if "http-method" in name.lower()]
        return cls(method.upper(), url, [*overrides, *fields_in(body)])

    def __str__(self) -> str:
        return f"{self.method} {self.url}"

    @property
    def sends(self) -> bool:
        return self.method not in READ_METHODS

    @cached_property
    def _segments(self) -> list[str]:
        path = re.sub(r"\.(?:php|aspx?|jsp|do|action|cgi|json)$", "", unquote(urlsplit(self.url).path))
        return [each for each in path.split("/") if each]

    @cached_property
    def _query(self) -> list[tuple[str, str]]:
        return parse_qsl(urlsplit(self.url).query)

    @cached_property
    def _last_words(self) -> list[str]:
        return _words(next((x for x in reversed(self._segments) if not _IDENTIFIER.fullmatch(x)), ""))

    @cached_property
    def risk(self) -> RiskyAction | None:
        if self.only_asks:
            return None
        risk = self._apparent_risk()
        return None if risk == "delete" and HARMLESS_TO_DELETE.fullmatch(urlsplit(self.url).path) else risk

    def _apparent_risk(self) -> RiskyAction | None:
        if self.method == "DELETE":
            return "delete"
        if self._ends_in(STATISTICS_WORDS):  # it tells of a click on "Delete", and deletes nothing
            return None
        by_fields = next(filter(None, (self._by_field(*each) for each in (*self._query, *self.fields))), None)
        return by_fields or (self._by_path() if self.sends else self._by_link())

    @property
    def only_asks(self) -> bool:
        """Whether Django's admin answers this with a confirmation page. Elsewhere the like may well delete at once."""
        if not self.sends:
            return bool(_DJANGO_DELETE_PAGE.fullmatch(urlsplit(self.url).path))
        fields = dict(self.fields)
        return fields.get("action") == "delete_selected" and "select_across" in fields and not fields.get("post")

    @property
    def is_idle(self) -> bool:
        """Whether it only searches, logs in or reports statistics, although it may be a POST."""
        queries = [value.lstrip() for name, value in self.fields if name == "query"]
        is_a_query = bool(queries) and all(re.match(r"(?:query\b[^{]*)?\{", each) for each in queries)
        return self.only_asks or is_a_query or self._ends_in(STATISTICS_WORDS | READ_ONLY_WORDS)

    @property
    def stores_a_layout(self) -> bool:
        return self.method == "PUT" and bool({"layout", "preferences", "workspaces"}.intersection(self._segments))

    @property
    def mentions_deleting(self) -> bool:
        return any(_risk_in(_words(each)) == "delete" for each in (*self._segments, *map(" ".join, self._query)))

    def _ends_in(self, names: set[str]) -> bool:
        return bool(self._segments) and self._segments[-1].lower() in names

    def _by_field(self, name: str, value: str) -> RiskyAction | None:
        words = _words(name)
        if value.strip().lower() in FALSE_VALUES or not words or SETTING_WORDS.intersection(words):
            return None
        if name == "query" and value.lstrip().startswith("mutation"):
            return _risk_in([x for each in re.findall(r"(\w+)\s*\(", value[:5_000]) for x in _words(each)])
        if (words[-1] in COMMAND_FIELDS or name == "operationName") and len(value) <= 40:
            is_a_kind = words[-1] in ("type", "mode", "event", "method")  # as in payment_method=apple_pay
            risk = None if words[-1] == "type" and not self.sends else _risk_in(_words(value))
            return None if risk == "pay for" and (is_a_kind or not self.sends) else risk
        if not self.sends:
            return "delete" if words[0] in DELETE_WORDS - {"trash"} and words[1:] in ([], ["id"]) else None
        if {words[0], words[-1]} & DELETE_WORDS or words[-1] in ("deleted", "trashed"):
            return "delete"
        return "pay for" if {"cvc", "cvv"}.intersection(words) or "".join(words[-2:]) == "cardnumber" else None

    def _by_path(self) -> RiskyAction | None:
        """Judge by a short verb near the path's end. Further up it is rather a name: /repos/delete-old-logs/issues."""
        last, before = self._last_words, _words(" ".join(self._segments[-3:-1]))
        if self.method != "POST":
            return "delete" if last and set(last) <= DELETE_WORDS else None
        if any(each.lower() in DELETE_WORDS - {"trash"} for each in self._segments[-3:]):
            return "delete"
        if last and set(last) <= CONFIRM_WORDS:
            return "pay for" if {"order", "checkout", *PAYMENT_NOUNS}.intersection(before) else None
        if len(last) == 1 and last[0] in PAYMENT_NOUNS and not _IDENTIFIER.fullmatch(self._segments[-1]):
            return "pay for"
        return _risk_in(last) if len(last) <= 3 else None

    def _by_link(self) -> RiskyAction | None:
        """Judge a GET. It must name what to delete, since /docs/delete and /help/delete-account are pages to read."""
        has_id = any(_words(name)[-1:] in (["id"], ["ids"]) for name, _ in self._query)
        for at, each in enumerate(self._segments):
            words = _words(each)
            if words[:1] and words[0] in DELETE_WORDS - {"trash"} and len(words) <= 2 and "." not in each:
                near = self._segments[max(0, at - (len(words) == 1)) : at + 2]
                if has_id or any(map(_IDENTIFIER.fullmatch, near)) or words[1:] == ["all"]:
                    return "delete"
        return None
