"""Removes from a page what a person would not see, which is where instructions for a model get planted."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError
from tinycss2.color3 import RGBA, parse_color

MAX_SELECTORS = 2_000
MAX_DEPTH = 120

_NEVER_SHOWN = {"script", "style", "template", "noscript", "head", "title", "svg", "canvas", "iframe", "object"}
_NEVER_SHOWN |= {"img", "video", "audio", "input", "select", "datalist", "noembed", "noframes", "rp", "annotation"}
_SHIFTS = ("left", "top", "right", "text-indent", "margin-left", "margin-top")
_SIZES = ("width", "height", "max-width", "max-height")
_PROPERTIES = {"display", "visibility", "content-visibility", "opacity", "font", "font-size", "overflow", "transform"}
_PROPERTIES |= {"color", "background", "background-color", "background-image", "clip", "clip-path", *_SHIFTS, *_SIZES}
_LENGTH = re.compile(r"(-?\d*\.?\d+)(px|pt|r?em|%|vw|vh)?")
_PIXELS = {"em": 16, "rem": 16, "%": 0.16, "vw": 10, "vh": 10}

Style = dict[str, str]


@dataclass(frozen=True)
class _TextStyle:
    """The text properties that an element inherits, and that a child can set again."""

    visible: bool = True
    legible: bool = True
    colour: RGBA | None = None
    background: RGBA | None = None

    @property
    def shows(self) -> bool:
        colour, background = self.colour, self.background
        blends = colour and background and all(abs(colour[at] - background[at]) < 0.04 for at in range(3))
        return self.visible and self.legible and not blends and not (colour and colour.alpha < 0.05)


def drop_hidden(page: LexborHTMLParser) -> None:
    """Remove hidden nodes, and flatten what is deeper than `MAX_DEPTH`, so that a recursive walk is safe."""
    if not page.body:
        return
    styles = _cascade(page)
    # A style sheet that is not in the page may darken the background, so white text is then not taken as hidden.
    background = None if page.css_first("link[rel~=stylesheet]") else RGBA(1, 1, 1, 1)
    root = _inherit(_TextStyle(background=background), styles.get(page.root.mem_id, {}) if page.root else {})
    hidden: list[LexborNode] = []
    deep: list[LexborNode] = []
    pending = [(page.body, root, 0)]
    while pending:
        node, text, depth = pending.pop()
        if not node.is_element_node:
            if not (node.is_text_node and text.shows):
                hidden.append(node)
            continue
        attributes = node.attributes
        style = {"color": attributes.get("color") or "", "background-color": attributes.get("bgcolor") or ""}
        style |= styles.get(node.mem_id, {})
        if depth and (node.tag in _NEVER_SHOWN or _marked_hidden(node.tag, attributes) or _styled_away(style)):
            hidden.append(node)  # a hidden body is kept, since a script is going to reveal it
            continue
        if depth == MAX_DEPTH:
            deep.append(node)
        text = _inherit(text, style) if depth else replace(_inherit(text, style), visible=True)
        pending += [(child, text, depth + 1) for child in node.iter(include_text=True)]
    for node in hidden:
        node.decompose()
    for node in deep:
        node.replace_with(node.text(separator=" "))


def _marked_hidden(tag: str | None, attributes: dict[str, str | None]) -> bool:
    closed = tag == "dialog" and "open" not in attributes
    unseen = {"sr-only", "visually-hidden", "screen-reader-text"}.intersection((attributes.get("class") or "").split())
    return "hidden" in attributes or (attributes.get("aria-hidden") or "").lower() == "true" or closed or bool(unseen)


def _styled_away(style: Style) -> bool:
    def at_most(name: str, pixels: float) -> bool:
        return (value := _pixels(style.get(name, ""))) is not None and value <= pixels

    shapes = " ".join(style.get(name, "") for name in ("clip", "clip-path", "transform"))
    return (
        style.get("display") == "none"
        or style.get("content-visibility") == "hidden"
        or at_most("opacity", 0.05)
        or any(at_most(name, -500) for name in _SHIFTS)
        or (style.get("overflow") in ("hidden", "clip") and any(at_most(name, 1) for name in _SIZES))
        or bool(re.search(r"rect\((?:[01](?:px)?[ ,]*){4}\)|inset\((?:50|100)%|scale[xy]?\(0\)|\(-\d{4}", shapes))
    )


def _inherit(text: _TextStyle, style: Style) -> _TextStyle:
    if "visibility" in style:
        text = replace(text, visible=style["visibility"] not in ("hidden", "collapse"))
    if size := style.get("font-size") or style.get("font", "").partition("/")[0].partition(" ")[0]:
        relative = size.endswith("%") or (size.endswith("em") and not size.endswith("rem"))
        pixels = _pixels(size)
        text = replace(text, legible=(pixels is None or pixels > 2) and (text.legible or not relative))
    if style.get("color"):
        text = replace(text, colour=_colour(style["color"]))
    for name in ("background", "background-color", "background-image"):
        background = _colour(style.get(name, ""))
        if style.get(name, "") not in ("", "none") and not (background and background.alpha == 0):
            text = replace(text, background=background if background and background.alpha == 1 else None)
    return text


def _pixels(value: str) -> float | None:
    found = _LENGTH.fullmatch(value)
    return float(found[1]) * _PIXELS.get(found[2], 1) if found else None


def _colour(value: str) -> RGBA | None:
    colour = parse_color(value) if value else None
    return colour if isinstance(colour, RGBA) else None


def _cascade(page: LexborHTMLParser) -> dict[int, Style]:
    """Return each element's relevant properties: the page's own style sheets by specificity, then inline styles."""
    sheets = [tinycss2.parse_stylesheet(each.text(), True, True) for each in page.css("style") if _on_screen(each)]
    rules = [each for sheet in sheets for each in _rules(sheet)][:MAX_SELECTORS]
    matched: list[tuple[list[LexborNode], list[Any]]] = []
    for selector, declarations in sorted(rules, key=lambda rule: _specificity(rule[0])):
        with suppress(SelectolaxError):
            matched.append((page.css(selector), declarations))
    matched += [([node], _declarations(node.attributes["style"] or "")) for node in page.css("[style]")]
    styles: dict[int, Style] = {}
    for important in (False, True):
        for nodes, declarations in matched:
            values = {x.lower_name: _value(x) for x in declarations if x.important is important}
            for node in nodes if values else []:
                styles.setdefault(node.mem_id, {}).update(values)
    return styles


def _on_screen(sheet: LexborNode) -> bool:
    return "print" not in (sheet.attributes.get("media") or "")


def _rules(sheet: list[Any], nested: bool = False) -> Iterator[tuple[str, list[Any]]]:
    for rule in sheet:
        if rule.type == "qualified-rule" and (declarations := _declarations(rule.content)):
            for selector in re.split(r",(?![^(\[]*[)\]])", tinycss2.serialize(rule.prelude)):
                if not re.search(r"::|:(?:before|after|hover|focus|active)", selector):
                    yield selector.strip(), declarations
        elif rule.type == "at-rule" and rule.content and not nested and _holds_on_a_desktop(rule):
            yield from _rules(tinycss2.parse_rule_list(rule.content, True, True), nested=True)


def _holds_on_a_desktop(rule: Any) -> bool:
    conditional = rule.lower_at_keyword in ("media", "layer", "supports")
    return conditional and not re.search(r"print|max-width|prefers-", tinycss2.serialize(rule.prelude))


def _declarations(block: Any) -> list[Any]:
    parsed = tinycss2.parse_blocks_contents(block, True, True)
    return [each for each in parsed if each.type == "declaration" and each.lower_name in _PROPERTIES]


def _value(declaration: Any) -> str:
    return str(tinycss2.serialize(each for each in declaration.value if each.type != "comment")).strip().lower()


def _specificity(selector: str) -> tuple[int, int, int]:
    return selector.count("#"), len(re.findall(r"[.\[:]", selector)), len(re.findall(r"(?:^|[\s>+~])\w", selector))
