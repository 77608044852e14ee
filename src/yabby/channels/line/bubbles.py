"""Writes text as a LINE message, in which there is no markup.

LINE fetches a preview of each address in a text message, and a bot cannot turn that off. So text with an address goes
as a Flex bubble, where nothing is fetched until a link is tapped. Buttons need a bubble too.
"""

import json
import re
from collections.abc import Sequence
from urllib.parse import quote

from publicsuffixlist import PublicSuffixList

from yabby.channels import Button, Rich
from yabby.channels.common import Json
from yabby.channels.splitting import utf16_length

MAX_UNITS = 5_000
MAX_BUBBLE_BYTES = 27_000  # of 30 KB, with room for buttons
MAX_LINKS = 20
_LONGEST_LINK, _LONGEST_LABEL, _LONGEST_NOTIFICATION = 1_000, 40, 200

_LINK = re.compile(r"https?://(?:[!#-&*-;=?-~]|\([!-'*-~]*?\)|[^\W\x00-\x7f])+", re.I)
_NAME = re.compile(r"(?<![\w.-])((?:[\w-]+\.)+)([\w-]+)([/?]|:\d)?", re.A)
_DOMAINS = PublicSuffixList(accept_unknown=False)


def fits(rich: Rich) -> bool:
    text = rich.plain().text
    links = _links(text)
    size = len(json.dumps(text)) + sum(len(each) + 400 for each in links)
    return utf16_length(text) <= MAX_UNITS and len(links) <= MAX_LINKS and size <= MAX_BUBBLE_BYTES


def message(text: str, buttons: Sequence[Button] = (), with_links: bool = True) -> Json:
    if not buttons and not _has_an_address(text):
        return {"type": "text", "text": text}
    if buttons:  # a link in an approval is what is being asked about
        return _bubble(text, [_press(each) for each in buttons])
    links = [each for each in _links(text) if with_links and len(each) <= _LONGEST_LINK]
    return _bubble(text, [_link(each.partition("//")[2], each) for each in links])


def download(name: str, url: str) -> Json:
    return _bubble(f"📎 {name}", [_link("⬇", f"{url}?openExternalBrowser=1")])  # LINE's own browser saves no files


def _has_an_address(text: str) -> bool:
    """Whether LINE might fetch a preview that could carry a secret.

    main.py and README.md are domains too, but have no place for a secret, and text in a bubble cannot be copied.
    """
    return "://" in text or any(
        (more or name.count(".") > 1 or end in ("com", "net", "org"))
        and (_DOMAINS.publicsuffix(name + end) or (more and name.count(".") == 3 and end.isdigit()))
        for name, end, more in _NAME.findall(re.sub(r"(?<!\w)\.+", " ", text.lower(), flags=re.A))
    )


def _links(text: str) -> list[str]:
    return list(dict.fromkeys(quote(each.rstrip(".,;:!?"), "%/:=&?#+,;@()!$*") for each in _LINK.findall(text)))


def _press(button: Button) -> Json:
    action = {"type": "postback", "label": button.label, "data": button.command, "displayText": button.label}
    return {"type": "button", "style": "secondary", "height": "sm", "action": action}


def _link(label: str, url: str) -> Json:
    action = {"type": "uri", "label": label[:_LONGEST_LABEL], "uri": url}
    return {"type": "button", "style": "link", "height": "sm", "action": action}


def _bubble(text: str, buttons: list[Json]) -> Json:
    box = {"type": "box", "layout": "vertical", "spacing": "sm"}
    bubble = {
        "type": "bubble",
        "size": "giga",
        "body": {**box, "contents": [{"type": "text", "text": text, "wrap": True}]},
        **({"footer": {**box, "contents": buttons}} if buttons else {}),
    }
    return {"type": "flex", "altText": text[:_LONGEST_NOTIFICATION], "contents": bubble}
