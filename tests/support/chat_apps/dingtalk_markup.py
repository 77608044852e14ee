"""Shows a DingTalk message as its clients do, and takes the worse of their ways where they differ."""

import re

from markdown_it import MarkdownIt

from support.chat_apps.base import ShownMessage

_PARSER = MarkdownIt("commonmark").enable("table").disable(["escape", "entity"])  # neither is documented
_PARSER.validateLink = lambda address: True
_STYLES = {"strong": "bold", "em": "italic", "link": "link", "blockquote": "quote"}
_EMOTICONS = {"[OK]": "👌", "[Like]": "👍", "[微笑]": "🙂"}


def read_text(chat, content):
    for name, emoticon in _EMOTICONS.items():
        content = content.replace(name, emoticon)
    return ShownMessage(chat, content)


def read_markdown(chat, source):
    """The addresses of the links are listed as the style "address". Tags, list marks and rules leave no text."""
    text, styles, starts = "", {}, {}
    previews = bool(re.search(r"<img\b|!\[[^\]]*\]\(", source, re.I))  # a client without code blocks loads those too
    for token in (each for block in _PARSER.parse(source) for each in block.children or [block]):
        name, _, edge = token.type.rpartition("_")
        if name in _STYLES and edge == "open":
            starts.setdefault(name, []).append(len(text))
            if name == "link":
                styles.setdefault("address", []).append(token.attrs["href"])
        elif name in _STYLES:
            styles.setdefault(_STYLES[name], []).append(text[starts[name].pop() :].strip("\n"))
        elif token.type in ("code_inline", "fence", "code_block"):
            code = token.content.removesuffix("\n")
            styles.setdefault("code" if token.type == "code_inline" else "block", []).append(code)
            text += code if token.type == "code_inline" else f"{code}\n\n"
        elif token.type == "text":
            text += token.content
        else:
            text += {"softbreak": " ", "hardbreak": "\n", "paragraph_close": "\n\n"}.get(token.type, "")
            previews = previews or token.type == "image"
    return ShownMessage(chat, text.replace("\xa0", " ").rstrip("\n"), styles, previews=previews)
