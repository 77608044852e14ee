"""Finds where a text matches a search, and cuts the text down to the part around that place."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from markupsafe import Markup

from yabby.channels.markdown import styled
from yabby.core.language.terms import fold, has_content, is_cjk, terms
from yabby.core.text import escape_controls

Span = tuple[int, int]

_WORD = re.compile(r"[\u3041-\U0003ffff]|[0-9]+|(?:(?![\u3041-\U0003ffff])[^\W\d_])+")
_LEAD = 30
"""The characters that are kept before the match. On a phone, more would push it out of the first lines."""
_SHORTEST_STEM = 4


@dataclass(frozen=True)
class Snippet:
    text: str
    spans: Sequence[Span]
    """The matches in `text`, in order."""

    @property
    def matched(self) -> str:
        """The words that match, one on each line. A page that is given them as `mark` highlights them."""
        return "\n".join(dict.fromkeys(self.text[start:end] for start, end in self.spans))

    def __html__(self) -> Markup:
        edges = [0, *(edge for span in self.spans for edge in span), len(self.text)]
        pieces = [escape_controls(self.text[start:end]) for start, end in pairwise(edges)]
        return Markup().join(Markup("<mark>{}</mark>").format(x) if at % 2 else x for at, x in enumerate(pieces))


def as_one_line(markdown: str) -> str:
    """Return a message's words without their markup. A table's cells are set apart by dots."""
    cells_apart = re.sub(r" ?\|[-|:\s]*", " · ", re.sub(r"(?i)<br ?/?>", " ", markdown))
    return " ".join(styled(cells_apart).text.split())


def snippet(text: str, spans: Sequence[Span], width: int) -> Snippet:
    """Return the `width` characters of a one-line text that hold the most different matches."""
    if len(text) <= width:
        return Snippet(text, spans)

    def variety(first: Span) -> int:
        return len({text[start:end].lower() for start, end in spans if first[0] <= start and end <= first[0] + width})

    start = max(0, max(spans[:100], key=variety)[0] - _LEAD) if spans else 0
    if start and (space := text.find(" ", start, start + _LEAD // 2)) >= 0:
        start = space + 1
    end, before = start + width, "…" if start else ""
    kept = [(x - start + len(before), min(y, end) - start + len(before)) for x, y in spans if start <= x < end]
    return Snippet(f"{before}{text[start:end]}{'…' if end < len(text) else ''}", kept)


def spans_of_terms(text: str, query: str) -> list[Span]:
    """Return the words that memory search takes for the query's: any form of a word, in either Chinese script."""
    asked = set(filter(has_content, terms(query)))
    stems = [each for each in asked if len(each) >= _SHORTEST_STEM and each.isalpha()]
    words = [(each.span(), next(iter(terms(each[0])), "")) for each in _WORD.finditer(text)]
    pairs = [
        (first[0], second[1])
        for (first, one), (second, other) in pairwise(words)
        if first[1] == second[0] and one and is_cjk(one) and one + other in asked
    ]

    def is_match(term: str) -> bool:
        if term and is_cjk(term):  # a lone character would be marked all over the text
            return term in asked and not pairs
        is_long = len(term) >= _SHORTEST_STEM
        return term in asked or (is_long and any(x.startswith(term) or term.startswith(x[:5]) for x in stems))

    return _merged([*pairs, *(span for span, term in words if is_match(term))])


def spans_of_words(text: str, words: Iterable[str]) -> list[Span]:
    """Return the places of these folded words, even inside longer ones. There are none unless the text has them all."""
    folded = fold(text)
    origins: Sequence[int] = range(len(text))
    if len(folded) != len(text):  # as with "…" or "ß"
        pieces = list(map(fold, text))
        folded, origins = "".join(pieces), [at for at, each in enumerate(pieces) for _ in each]
    found = [[x.span() for x in re.finditer(re.escape(word), folded)] for word in words]
    return (
        _merged((origins[start], origins[end - 1] + 1) for each in found for start, end in each) if all(found) else []
    )


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
