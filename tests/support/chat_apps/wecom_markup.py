"""Renders a bot's markdown as WeCom's app is known to: CommonMark with tables, tags and formulas."""

import re

from markdown_it import MarkdownIt

from support.chat_apps.base import ShownMessage

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "link"}


def rendered(chat, markdown):
    """Return what a person sees. Tags and the marks of headings, lists and tables vanish, as in the app."""
    shown, lines = ShownMessage(chat, pings=bool(re.search(r"<@[\w@.-]+>", markdown))), {}
    for token in PARSER.parse(markdown):
        if token.type in ("fence", "code_block"):
            text = visible(token.content.removesuffix("\n"))
            shown.styles.setdefault("block", []).append(text)
        elif token.type == "inline":
            text = _inline(token, shown)
        else:
            shown.previews |= token.type == "html_block" and "<img" in token.content
            continue
        lines[tuple(token.map or ())] = text
    end = 0
    for (start, stop), text in lines.items():
        shown.text += ("\n" * min(2, start - end + 1) if end else "") + text
        end = stop
    return shown


def visible(text):
    return text.replace("\u200b", "")


def _inline(token, shown):
    if re.search(r"\\[\[(]", re.sub(r"\\`|(`+).*?\1", "", token.content)):
        return "(a formula)"
    text, starts = "", []
    for each in token.children:
        kind, _, edge = each.type.rpartition("_")
        if edge == "open":
            starts.append(len(text))
        elif edge == "close":
            shown.styles.setdefault(STYLES[kind], []).append(text[starts.pop() :])
        elif each.type in ("image", "html_inline"):
            shown.previews |= each.type == "image" or "<img" in each.content
        else:
            text += {"hardbreak": "\n", "softbreak": " "}.get(each.type) or visible(each.content)
            if each.type == "code_inline":
                shown.styles.setdefault("code", []).append(visible(each.content))
    return text
