"""`ManualIndex`: ranks the manual's sections for a question, by BM25 over their text and their headings."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cache

from yabby.core.language.terms import is_distinctive, terms
from yabby.features.manual.pages import ManualPage, ManualSection, installed_pages
from yabby.features.manual.vocabulary import Meaning, meanings

_SATURATION, _LENGTH_EFFECT = 1.2, 0.6  # BM25's k1 and b
_IN_ITS_HEADING, _IN_THE_TITLE = 0.3, 0.5
"""What a term adds when it is in the section's heading or the page's title. In the text it adds up to 1."""
_EVERYDAY_WORD = 0.5
_OPENCLAW_PAGE, _OPENCLAW_PAGE_WEIGHT = "start/openclaw", 0.5
"""It counts less unless asked about: it names nearly every setting by OpenClaw's name, which a model would then try."""
_LEAST_SHARE_OF_THE_BEST = 0.4


class ManualIndex:
    def __init__(self, pages: Iterable[ManualPage]) -> None:
        self._sections = [each for page in pages for each in page.sections if each.text]
        self._counts = [Counter(terms(" ".join([*each.headings, each.text]))) for each in self._sections]
        self._headings = [set(terms(each.headings[-1])) for each in self._sections]
        self._titles = [set(terms(f"{x.headings[0]} {x.page.rpartition('/')[2]}")) for x in self._sections]
        self._spread = Counter(term for each in self._counts for term in each)
        lengths = [each.total() for each in self._counts]
        self._relative_lengths = [each * len(lengths) / sum(lengths) for each in lengths]

    def search(self, question: str) -> list[ManualSection]:
        """Return the sections that fit the question, the best first."""
        wanted = meanings(question)
        scores = [sum(self._score(at, each) for each in wanted) for at in range(len(self._sections))]
        if not any(term in each for each in wanted for term in terms("openclaw import")):
            for at, section in enumerate(self._sections):
                if section.page == _OPENCLAW_PAGE:
                    scores[at] *= _OPENCLAW_PAGE_WEIGHT
        least = _LEAST_SHARE_OF_THE_BEST * max(scores)
        ranked = sorted(range(len(scores)), key=lambda at: -scores[at])
        return [self._sections[at] for at in ranked if scores[at] > least]

    def _score(self, at: int, meaning: Meaning) -> float:
        return max(weight * self._term_score(at, term) for term, weight in meaning.items())

    def _term_score(self, at: int, term: str) -> float:
        if not (count := self._counts[at][term]):
            return 0
        rarity = math.log(1 + (len(self._sections) - self._spread[term] + 0.5) / (self._spread[term] + 0.5))
        damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * self._relative_lengths[at])
        places = _IN_ITS_HEADING * (term in self._headings[at]) + _IN_THE_TITLE * (term in self._titles[at])
        return rarity * (count / (count + damping) + places) * (1 if is_distinctive(term) else _EVERYDAY_WORD)


@cache
def installed_index() -> ManualIndex:
    return ManualIndex(installed_pages())
