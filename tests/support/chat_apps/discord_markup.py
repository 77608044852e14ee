"""Parses a message's markup as Discord's app does: at each position, the first rule that matches wins."""

import re
from collections import defaultdict
from urllib.parse import unquote

_INLINE = {
    "escape": r"\\([^0-9A-Za-z\s])",
    "block": r"```(?:[\w+.#-]+\n)?\n*([^\n].*?)\n*```",
    "code": r"(?P<ticks>`+)(.*?[^`])(?P=ticks)(?!`)",
    "masked": r"\[([^\[\]]*)\]\(<?(https?://[^\s>)]+)>?\)",
    "object": r"<(?:@[!&]?|#|t:|a?:\w+:|/\w+:)\d+(?::\w)?>|@everyone|@here|:(?:smile|100|x):",
    "address": r"<([^: >]+:/[^ >]+)>|((?:https?|steam)://[^\s<]+[^<.,:;\"')\]\s])",
    "bold": r"\*\*((?:\\.|[^\\])+?)\*\*(?!\*)",
    "underline": r"__((?:\\.|[^\\])+?)__(?!_)",
    "italic": r"\*(?=\S)((?:\*\*|\\.|[^*\\])+?)(?<!\s)\*(?!\*)|_((?:__|\\.|[^\\_])+?)_(?![0-9A-Za-z_])",
    "strike": r"~~(.+?)~~(?!_)",
    "spoiler": r"\|\|(.+?)\|\|",
}
_LINE = {
    "quote": r" *(?:>>>|>) ([^\n]*)",
    "heading": r" *(?:#{1,3}|-#) +([^\n]*)",
    "list": r" *(?:[*-]|\d+\.) +([^\n]*)",
}
_INLINE_RULES = {name: re.compile(each, re.S) for name, each in _INLINE.items()}
_LINE_RULES = {name: re.compile(each) for name, each in _LINE.items()} | _INLINE_RULES
_PLAIN = re.compile(r"[^\\`\[<@:hs*_~|\n]+|.", re.S)


def read(content):
    """Return the visible text and its pieces by style. The style `target` lists the addresses of labelled links."""
    styles = defaultdict(list)
    return _read(content, styles, True).replace("\u200b", ""), dict(styles)


def _read(source, styles, starts_a_line):
    text, at = "", 0
    while at < len(source):
        rules = _LINE_RULES if (source[at - 1] == "\n" if at else starts_a_line) else _INLINE_RULES
        name, found = next(((x, m) for x, rule in rules.items() if (m := rule.match(source, at))), ("", None))
        found = found or _PLAIN.match(source, at)
        text, at = text + (_shown(name, found, styles) if name else found[0]), found.end()
    return text


def _shown(name, found, styles):
    inner = found[found.lastindex or 0]
    if name == "escape":
        return inner
    if name == "object":
        inner = "\ufffc"
    elif name == "address":
        inner = unquote(inner)
    elif name == "code":
        inner = re.sub(r"^ (?= *`)|(?<=`) $", "", found[2])
    elif name == "masked":
        if re.search("://|[\U0001f300-\U0001faff]", found[1]) or not found[1].strip():
            return found[0]
        styles["target"].append(found[2])
        name, inner = "link", found[1] if "\\" in found[1] else _read(found[1], styles, False)
    elif name != "block":
        inner = _read(inner, styles, name == "quote")
    styles[name].append(inner.replace("\u200b", ""))
    return inner
