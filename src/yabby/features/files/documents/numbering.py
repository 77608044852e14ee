"""Works out the labels of Word's numbered paragraphs, such as "4.2" or "第三条". The file stores only their rules."""

import re

from yabby.core.language.calendar_words import in_chinese
from yabby.features.files.documents.package import Element, attribute, children, find

_LEVELS = 9
_ROMAN_VALUES = (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1)
_ROMAN_LETTERS = ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i")


class Numbering:
    def __init__(self, root: Element | None) -> None:
        self._definitions = {attribute(each, "abstractNumId"): each for each in children(root, "abstractNum")}
        self._lists = {attribute(each, "numId"): each for each in children(root, "num")}
        self._counts: dict[str, dict[int, int]] = {}
        self._started: set[tuple[str, int]] = set()

    def next_label(self, list_id: str, depth: int) -> str:
        """Count one more paragraph of the list, and return its label. It is empty if the list is not defined."""
        used = self._lists.get(list_id)
        definition_id = _value(used, "abstractNumId")
        levels = {int(attribute(each, "ilvl")): each for each in children(self._definitions.get(definition_id), "lvl")}
        overrides = {int(attribute(each, "ilvl")): each for each in children(used, "lvlOverride")}
        levels |= {at: level for at, each in overrides.items() if (level := find(each, "lvl")) is not None}
        if depth not in levels:
            return ""

        # Lists with one definition share their count, unless one of them says where it starts.
        counts = self._counts.setdefault(definition_id, {})
        restart = _value(overrides.get(depth), "startOverride")
        if restart and (list_id, depth) not in self._started:
            counts[depth] = int(restart)
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else _start(levels[depth])
        self._started.add((list_id, depth))
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)
        if _value(levels[depth], "numFmt") == "bullet":
            return "-"

        def number(placeholder: re.Match[str]) -> str:
            at = int(placeholder[1]) - 1
            form = "decimal" if find(levels[depth], "isLgl") is not None else _value(levels.get(at), "numFmt")
            return written(counts.setdefault(at, _start(levels.get(at))), form)

        return re.sub(r"%([1-9])", number, _value(levels[depth], "lvlText"))


def _value(element: Element | None, name: str) -> str:
    return attribute(find(element, name), "val")


def _start(level: Element | None) -> int:
    return int(_value(level, "start") or 1)


def written(number: int, form: str) -> str:
    """Return a number in one of the forms that Word names, such as "lowerRoman"."""
    if form == "none":
        return ""
    if form.endswith(("Letter", "Roman")) and 0 < number < 4000:
        letters = _roman(number) if form.endswith("Roman") else chr(97 + (number - 1) % 26) * ((number + 25) // 26)
        return letters.upper() if form.startswith("upper") else letters
    if form.startswith(("chineseCounting", "taiwaneseCounting", "japaneseCounting")) and 0 < number < 100:
        return in_chinese(number)
    return f"{number:02}" if form == "decimalZero" else str(number)


def _roman(number: int) -> str:
    letters = ""
    for value, letter in zip(_ROMAN_VALUES, _ROMAN_LETTERS, strict=True):
        count, number = divmod(number, value)
        letters += letter * count
    return letters
