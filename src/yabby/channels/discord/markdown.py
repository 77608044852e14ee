"""Writes styled text in Discord's markdown, where a backslash escapes any mark except in code, URLs and link labels."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import groupby
from urllib.parse import quote

from yabby.channels import Rich, Style
from yabby.channels.runs import Run, blocks, marked

NO_PINGS: dict[str, list[str]] = {"parse": []}
SUPPRESS_EMBEDS = 4  # for a preview Discord would call the address, and so send what is in it

_ZERO_WIDTH_SPACE = "\u200b"
_MARKS: dict[Style, str] = {"strike": "~~", "bold": "**", "italic": "*"}
_MARKUP = re.compile(r"[\\*_~`|<\[]|:(?=//|[\w+-]+:)|@(?=everyone|here)")
_LINE_MARKUP = re.compile(r"^([^\S\n]*)([#>-])|^([^\S\n]*\d+)(\.)(?!\S)", re.M)
_ADDRESS = re.compile(r"(https?://[\w\[](?:[\w.:/?#\[\]@!$&+,;=%~-]|\([\w.,%-]*\))*(?<![.,:;!?]))")


def to_markdown(rich: Rich, has_links: bool = True) -> str:
    """Return the markdown. The app tidies a URL that it shows as a link, so `has_links=False` keeps every character."""
    text = ""
    for block in blocks(rich):
        if block.kind == "code":
            language = block.language if re.fullmatch(r"[\w+.#-]{1,30}", block.language, re.A) else ""
            code = re.sub(r"`{3,}", lambda found: _ZERO_WIDTH_SPACE.join(found[0]), block.text)
            text = _joined(text, f"```{language}\n{code}\n```")
            continue
        part = reduce(_joined, _pieces(block.runs, has_links), "")
        if block.kind == "quote":
            part = re.sub(r"\n(?!\Z)", "\n> ", part)
            part = f"> {part}" if not text or text.endswith("\n") else part
        text = _joined(text, part)
    return text


def _joined(before: str, after: str) -> str:
    """Join two pieces, with a zero-width space between marks that would otherwise be read as one."""
    marks_touch = after[:1] in ("*", "~", "`") and before.endswith(after[0])
    return before + _ZERO_WIDTH_SPACE + after if marks_touch else before + after


def _pieces(runs: Sequence[Run], has_links: bool) -> Iterator[str]:
    for link, grouped in groupby(runs, lambda each: each.link):
        group, address = list(grouped), quote(link, safe=":/?#[]@!$&+,;=%'").replace("~", "%7E")
        if link and all(_can_be_a_label(each.text) for each in group):
            yield from (marked([each], _MARKS, partial(_link, address=address)) for each in group)
            continue
        yield from (_styled(each, has_links) for each in group)
        if link:
            yield f" (<{address}>)"


def _can_be_a_label(text: str) -> bool:
    """Whether text is safe as a link's label. Discord shows bare markup if it has an emoji or looks like a URL."""
    is_plain = text.strip() and _escaped(text) == text and not re.search(r"[\]/\n]", text)
    return bool(is_plain) and all(unicodedata.category(each) != "So" for each in text)


def _link(run: Run, address: str) -> str:
    return f"[{_code(run.text) if 'code' in run.styles else run.text}](<{address}>)"


def _styled(run: Run, has_links: bool) -> str:
    """Write one run. Its style is left out if a mark inside its code or URL would end that style early."""
    text = _code(run.text) if "code" in run.styles else _prose(run.text, has_links)
    if "~~" in text or ("code" in run.styles and "*" in text):
        return text
    if "strike" in run.styles:
        text = re.sub(r"~(?=\s*$)", f"~{_ZERO_WIDTH_SPACE}", text, flags=re.M)
    return marked([replace(run, text=text)], _MARKS, lambda each: each.text)


def _code(text: str) -> str:
    if "`" not in text:
        return f"`{text}`"
    inner = re.sub("`(?=`)", f"`{_ZERO_WIDTH_SPACE}", text)
    return "``" + re.sub(r"\A(?=`)|(?<=`)\Z", " ", inner) + "``"


def _prose(text: str, has_links: bool) -> str:
    """Escape plain text. A URL goes in angle brackets, so that it does not swallow what follows it."""
    pieces = _ADDRESS.split(text) if has_links else [text]  # every second one is a URL
    return "".join(f"<{each}>" if at % 2 else _escaped(each) for at, each in enumerate(pieces))


def _escaped(text: str) -> str:
    return _LINE_MARKUP.sub(r"\1\3\\\2\4", _MARKUP.sub(r"\\\g<0>", text))
