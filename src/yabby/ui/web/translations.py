"""Translates the web app. A text is in English where it is used, and `translations.toml` has the Chinese ones."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from yabby.core.notices import Notice

LANGUAGES = {"en": "English", "zh-Hans": "简体中文", "zh-Hant": "繁體中文"}


@cache
def catalogue() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads((files(__package__) / "translations.toml").read_text("utf-8"))


def preferred(chosen: str | None, accepted: str) -> str:
    """Return the language to use. `accepted` is the browser's list, which has the most wanted first."""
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
        self._pages, self._verbs, self._notices = (
            {english: others[column] for english, others in catalogue()[table].items() if column >= 0}
            for table in ("pages", "verbs", "notices")
        )

    def __call__(self, text: str, /, **values: object) -> str:
        """Translate a page's text. A text with a | has its singular before it, for an `n` of 1."""
        one, _, many = self._pages.get(text, text).partition("|")
        shown = {name: f"{each:,}" if isinstance(each, int) else each for name, each in values.items()}
        return (many if many and values.get("n") != 1 else one).format(**shown)

    def verb(self, verb: str) -> str:
        return self._verbs.get(verb, verb)

    def translate(self, text: str) -> str:
        """Translate a `Notice`, with the notices among its values and an action's `verb`. Other text stays as it is."""
        if not isinstance(text, Notice):
            return text
        values = {
            name: self.verb(each) if name == "verb" else self.translate(each) for name, each in text.values.items()
        }
        template = self._notices.get(text.template, text.template)
        return template.format_map(values) if values else template


language = cache(Language)
