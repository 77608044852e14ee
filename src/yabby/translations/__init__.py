"""Translates what yabby's own code says. The gettext catalogues are in this folder, one for each language."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from string import Formatter

from yabby.core.notices import CONTEXT_END, Notice

ENGLISH, SIMPLIFIED, TRADITIONAL = "en", "zh-Hans", "zh-Hant"
LANGUAGES = {ENGLISH: "English", SIMPLIFIED: "简体中文", TRADITIONAL: "繁體中文"}

_WIDE = r"[\u3000-\u9fff\uff00-\uffef]"
# Where parts are joined, Chinese has no space between two of its characters, nor after its own punctuation.
_NEEDLESS_SPACE = rf"(?<={_WIDE}) (?={_WIDE})|(?<=[。！？；：，、]) (?=\S)"


def catalogue_name(code: str) -> str:
    return f"{code.replace('-', '_')}.po"


@dataclass(frozen=True)
class _Catalogue:
    forms: Mapping[str, tuple[str, ...]]
    """The translation's plural forms, by each English form. A context stands before the English, as in a `Notice`."""
    form_for: Callable[[int], int]


class Language:
    def __init__(self, code: str) -> None:
        self.code = code

    def __call__(self, template: str, /, **values: object) -> str:
        """Translate a text that is shown at once, as on a web page. Whole numbers get their commas."""
        shown = {name: f"{each:,}" if isinstance(each, int) else each for name, each in values.items()}
        return self.translate(Notice(template, **shown))

    def plural(self, one: str, many: str, n: int, /, **values: object) -> str:
        return self.translate(Notice.plural(one, many, n, **values))

    def verb(self, verb: str) -> str:
        return self.translate(Notice("{verb}", verb=verb))

    def translate(self, text: str) -> str:
        """Translate a `Notice`, with the notices among its values and an action's `verb`. Other text stays as it is."""
        if self.code == ENGLISH or not isinstance(text, Notice):
            return text
        runs = groupby(self._pieces(text), key=lambda piece: piece[1])
        joined = (("".join(words for words, _ in run), is_ours) for is_ours, run in runs)
        return "".join(re.sub(_NEEDLESS_SPACE, "", words) if is_ours else words for words, is_ours in joined)

    def messages(self) -> Iterator[tuple[str, str]]:
        """Yield each English template of the catalogue with its translation."""
        return ((english.rpartition(CONTEXT_END)[2], forms[0]) for english, forms in self._catalogue.forms.items())

    def _pieces(self, notice: Notice) -> Iterator[tuple[str, bool]]:
        """Yield the translation piece by piece, each with whether it is yabby's own words and not a value."""
        found = self._form(notice.template, notice.values.get("n", ""))
        template = found or notice.template.rpartition(CONTEXT_END)[2]
        if not notice.values:
            yield found or self._separator(template), True
            return
        for literal, name, _, _ in Formatter().parse(template):
            yield literal if found else self._separator(literal), True
            if isinstance(value := notice.values.get(name or "", ""), Notice):
                yield from self._pieces(value)
            elif name == "verb" and (verb := self._form(f"verb{CONTEXT_END}{value}")):
                yield verb, True
            elif value:
                yield value, False

    def _separator(self, text: str) -> str:
        return self._form(f"separator{CONTEXT_END}{text}") or text

    def _form(self, template: str, count: str = "") -> str | None:
        forms, digits = self._catalogue.forms.get(template, ()), count.replace(",", "")
        if len(forms) > 1 and digits.isdecimal():
            return forms[self._catalogue.form_for(int(digits))]
        return forms[0] if forms else None

    @cached_property
    def _catalogue(self) -> _Catalogue:
        """Read the catalogue when the first notice is shown, so that a command which shows none never loads Babel."""
        from gettext import c2py
        from importlib.resources import files

        from babel.messages.pofile import read_po

        with (files(__name__) / catalogue_name(self.code)).open("rb") as file:
            catalogue = read_po(file, ignore_obsolete=True)
        forms: dict[str, tuple[str, ...]] = {}
        for message in catalogue:
            english, translated = (_as_tuple(each) for each in (message.id, message.string))
            if message.id and all(translated) and not message.fuzzy:
                context = f"{message.context}{CONTEXT_END}" if message.context else ""
                forms |= {context + each: translated for each in english}
        return _Catalogue(forms, c2py(catalogue.plural_expr))


def _as_tuple(forms: str | tuple[str, ...] | list[str] | None) -> tuple[str, ...]:
    return tuple(forms) if isinstance(forms, tuple | list) else (forms or "",)


language = cache(Language)
