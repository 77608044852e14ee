"""Shows a bot's message as a QQ client would. Its markdown is taken to be CommonMark, with tables and strikes."""

import re

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from support.chat_apps.base import ShownMessage

_PARSER = MarkdownIt("commonmark").enable(["strikethrough", "table"])
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "code_inline": "code", "fence": "block", "link": "link"}
_PING = re.compile(r"<@!?\w+>|<qqbot-at-(user|everyone)[^>]*>|@everyone")
_TAG = re.compile(r"<(@!?\w+|#\d+|emoji:\d+|qqbot-[^>]*)>")
_PICTURE = re.compile(r"!\[[^\]]*\]\(http|<img\s")


def shown(chat, source, is_markdown):
    """The service is taken to find tags and pictures even in code, since its documentation does not rule that out."""
    message = ShownMessage(chat, _TAG.sub("", source), pings=bool(_PING.search(source)))
    if is_markdown:
        message.previews = bool(_PICTURE.search(source))
        message.text = _render(SyntaxTreeNode(_PARSER.parse(message.text)), message)
    message.text = _visible(message.text)
    return message


def _render(node, message):
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    if node.type in ("image", "html_inline", "html_block"):
        message.previews |= node.type == "image"
        return ""
    between = "\n\n" if node.type in ("root", "blockquote") else "\n" if node.type.endswith("_list") else ""
    text = between.join(_render(each, message) for each in node.children)
    if not node.is_root and not node.children and node.token:
        text = node.content.removesuffix("\n")
    if node.type in _STYLES:
        message.styles.setdefault(_STYLES[node.type], []).append(_visible(text))
    return text


def _visible(text):
    return text.replace("\u200b", "")
