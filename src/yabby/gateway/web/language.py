"""The app's three languages. A text is written in English where it is used, and `words.toml` has the other two."""

import re
import tomllib
from functools import cache
from importlib.resources import files

LANGUAGES = {"en": "English", "zh-Hans": "简体中文", "zh-Hant": "繁體中文"}

_LONGEST_TOLD = 600


@cache
def catalogue() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads((files(__package__) / "words.toml").read_text("utf-8"))


def preferred(chosen: str | None, accepted: str) -> str:
    """`accepted` is the browser's list, which has the most wanted first."""
    if chosen in LANGUAGES:
        return chosen
    for tag in re.findall(r"(?:^|,)\s*([a-z-]+)", accepted.lower()):
        first, *rest = tag.split("-")
        if first == "zh":
            return "zh-Hant" if "hans" not in rest and {"hant", "tw", "hk", "mo"}.intersection(rest) else "zh-Hans"
        if first == "en":
            break
    return "en"


class Language:
    def __init__(self, code: str) -> None:
        self.code, column = code, list(LANGUAGES).index(code) - 1
        self._pages, self._verbs, told = (
            {english: others[column] for english, others in catalogue()[table].items() if column >= 0}
            for table in ("pages", "verbs", "told")
        )
        self._patterns = [
            (re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.+?)", re.escape(english))), other)
            for english, other in told.items()
        ]

    def __call__(self, text: str, /, **values: object) -> str:
        """A text with a | has its singular before it, for an `n` of 1."""
        one, _, many = self._pages.get(text, text).partition("|")
        shown = {name: f"{each:,}" if isinstance(each, int) else each for name, each in values.items()}
        return (many if many and values.get("n") != 1 else one).format(**shown)

    def verb(self, verb: str) -> str:
        return self._verbs.get(verb, verb)

    def told(self, text: str) -> str:
        """Notices, reasons and errors are stored in English. Those of a known form are translated, line by line.

        In such a form {why} and {rest} stand for more of yabby's own words, and {verb} for an action's.
        """
        return "\n".join(map(self._line, text.split("\n"))) if self._patterns else text

    def _line(self, line: str) -> str:
        for pattern, other in self._patterns if len(line) <= _LONGEST_TOLD else ():
            if found := pattern.fullmatch(line):
                inner = {"why": self._line, "rest": self._line, "verb": self.verb}
                return other.format(**{name: inner.get(name, str)(each) for name, each in found.groupdict().items()})
        return line


language = cache(Language)
