"""A page as the model sees it: Playwright's accessibility tree, cut down to its words and what can be acted on."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from urllib.parse import urljoin

from pydantic import Field

from yabby.core.language.risky_controls import RiskyAction
from yabby.core.links import canonical, site_of
from yabby.core.text import fix_surrogates, one_line
from yabby.core.values import Value
from yabby.features.browser.inspection.secret_mask import SecretMask
from yabby.features.browser.inspection.surroundings import ControlContext

MAX_LINES, MAX_DEPTH = 20_000, 200

AriaNode = dict[str, Any]

_CONTROLS = {
    *("button", "link", "textbox", "searchbox", "checkbox", "radio", "combobox", "listbox", "option", "switch"),
    *("slider", "spinbutton", "tab", "menuitem", "menuitemcheckbox", "menuitemradio", "treeitem"),
}
_NAMED = {"dialog", "alertdialog", "alert", "navigation", "iframe", "radiogroup", "progressbar", "img"}
_INLINE = {"text", "strong", "emphasis", "code", "superscript", "subscript", "time", "mark", "deletion", "insertion"}
_ONE_LINE = {"paragraph", "listitem", "row", "heading"}
_STATES = ("checked", "selected", "pressed", "expanded", "disabled", "required", "invalid")
_MAX_OPTIONS, _MAX_NAME = 30, 300


class Element(Value):
    role: str
    name: str
    site: str
    """The site of its frame, or empty if that has no web address."""
    href: str = ""
    nth: int = 0
    """Its index among the elements that are otherwise the same, by which it is found when the page is reopened."""
    context: ControlContext | None = None

    def is_like(self, other: "Element") -> bool:
        return (self.role, self.name, self.site, self.href) == (other.role, other.name, other.site, other.href)

    def __str__(self) -> str:
        return f"{self.role} “{self.name}”" if self.name else self.role


class HeldRequestSummary(Value):
    """The requests that are held. `deed` is what they would do."""

    deed: RiskyAction | None
    site: str
    what: str


class PendingConfirmation(Value):
    """A deletion or a payment that the last step has started, and that the page now asks to confirm."""

    deed: RiskyAction
    questions: tuple[str, ...]
    is_approved: bool


class PageSnapshot(Value):
    """What the gate needs to judge the next call. It is stored, since an approval can come from another process."""

    url: str = ""
    site: str = ""
    elements: dict[str, Element] = Field(default_factory=dict)
    dialog: str | None = None
    waiting: HeldRequestSummary | None = None
    begun: PendingConfirmation | None = None
    is_touched: bool = False
    """Whether something was entered or pressed since it loaded, so that reopening would not give the same page."""
    is_final: bool = False
    """Whether it came of a deletion or a payment, which reopening it could repeat."""
    holders: tuple[str, ...] = ()
    """The `sites` of its tab's `TabTaint`."""
    echoes: bool = False
    """The `echoes` of its tab's `TabTaint`."""


def with_role(role: str, nodes: list[Any], depth: int = 0) -> Iterator[AriaNode]:
    for node in nodes if depth < MAX_DEPTH else ():
        if isinstance(node, dict):
            if node["role"] == role and "ref" in node:
                yield node
            yield from with_role(role, node.get("children", []), depth + 1)


class PageOutline:
    def __init__(
        self,
        nodes: list[Any],
        base: str,
        site: str,
        frames: Mapping[str, str],
        hidden: Collection[str],
        title: str,
        mask: SecretMask,
    ) -> None:
        """`frames` gives each iframe's site. A field whose value is `hidden` is a password's."""
        self.title = one_line(title, 200)
        self.lines: list[str] = []
        self.elements: dict[str, Element] = {}
        self._site, self._frames, self._hidden, self._mask = site, frames, hidden, mask
        self._seen, self._line = Counter[tuple[str, ...]](), list[str]()
        self._children({"children": nodes}, base, site, 0, False)
        self._end_line()
        if len(self.lines) > MAX_LINES:
            self.lines[MAX_LINES:] = [f"[The page has more than {MAX_LINES:,} lines. The rest is left out.]"]

    @property
    def questions(self) -> set[str]:
        return {x.context.about for x in self.elements.values() if x.context and x.context.is_an_answer}

    def _end_line(self) -> None:
        if line := " ".join(" ".join(self._line).split()).removesuffix("|").rstrip():
            self.lines.append(fix_surrogates(self._mask(line)))
        self._line = []

    def _block(self, text: str) -> None:
        """Add a text with its line breaks and indentation. Several lines are fenced, and count as one of `lines`."""
        self._end_line()
        text = fix_surrogates(text.replace("\xa0", " ").strip("\n").rstrip())
        fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`{3,}", text))])
        self.lines.append(f"{fence}\n{text}\n{fence}" if "\n" in text else text)

    def _children(self, node: AriaNode, base: str, site: str, depth: int, inline: bool) -> None:
        children = node.get("children", []) if depth < MAX_DEPTH else ["[nested too deeply]"]
        labels = {x["name"] for x in children if isinstance(x, dict) and x["role"] in _CONTROLS and "name" in x}
        for child in children:
            if isinstance(child, dict):
                self._node(child, base, site, depth + 1, inline)
            elif child not in labels:
                self._line.append(child)

    def _node(self, node: AriaNode, base: str, site: str, depth: int, inline: bool) -> None:
        role, name, text = node["role"], node.get("name", ""), node.get("text", "")
        is_control = "ref" in node and (role in _CONTROLS or node.get("cursor") == "pointer")
        if node.get("ariaHidden") and not is_control:
            return
        is_block = not (inline or is_control or role in _INLINE)
        if is_block:
            self._end_line()
        if is_control:
            self._control(node, base, site, depth)
            return
        if "block" in node:
            self._block(node["block"])
            for each in _controls_in(node, depth):
                self._control(each, base, site, depth)
            self._end_line()
            return
        if role == "iframe":
            base, site = node.get("baseURI", base), self._frames.get(node.get("ref", ""), "")
            name = site
        if role == "heading":
            self._line.append("#" * node.get("level", 1))
        if role in _NAMED and (name or role != "img"):
            self._line.append(f"({role}{': ' if name else ''}{one_line(name, 200)})")
        elif "children" not in node:
            self._line.append(name)
        self._line.append(f"~~{text}~~" if role == "deletion" else text)
        self._children(node, base, site, depth, inline or role in _ONE_LINE)
        if role in ("cell", "gridcell", "columnheader", "rowheader"):
            self._line.append("|")
        if is_block or role in ("listitem", "row"):
            self._end_line()

    def _control(self, node: AriaNode, base: str, site: str, depth: int) -> None:
        role, value = node["role"] if node["role"] in _CONTROLS else "clickable", node.get("text", "")
        options = [x for x in node.get("children", []) if isinstance(x, dict) and x["role"] == "option"]
        is_list = bool(options) and not any("ref" in each for each in options)
        is_field = role in ("textbox", "searchbox", "combobox", "spinbutton", "slider")
        pieces = [] if is_field else list(dict.fromkeys(_words({**node, "name": ""}, depth)))
        words = self._mask(" ".join(pieces))
        # Its parts are shown by themselves, so that each can be read and clicked.
        is_wrapper = not is_list and any(_stands_alone(each, depth) for each in node.get("children", []))
        is_wrapper |= role == "clickable" and "block" not in node and (len(words) > _MAX_NAME or len(pieces) > 2)
        name = one_line(node.get("name") or ("" if is_wrapper else words) or node.get("placeholder", ""), _MAX_NAME)
        href = _href(base, node)
        key = (role, fix_surrogates(name), site, fix_surrogates(href))
        element = Element(
            role=role, name=key[1], site=site, href=key[3], nth=self._seen[key], context=node.get("context")
        )
        self.elements[node["ref"]] = element
        self._seen[key] += 1
        parts = [node["ref"], str(element), *(each for each in _STATES if node.get(each)), *node.get("marks", ())]
        if href:
            is_near = site_of(canonical(href) or "") == self._site
            parts.append(one_line(f"/{href.split('/', 3)[-1]}" if is_near and href.count("/") > 2 else href, 150))
        block = node.get("block") if not is_wrapper else None
        if is_field and block:
            parts.append("=")
        elif is_field and value:
            parts.append(f"= {'(a password)' if value in self._hidden else one_line(value, 2_000)}")
        if is_list:
            chosen = [each.get("name", "") for each in options if each.get("selected")]
            names = [one_line(each.get("name", ""), 60) for each in options[:_MAX_OPTIONS]]
            more = f" and {len(options) - _MAX_OPTIONS} more" if len(options) > _MAX_OPTIONS else ""
            parts.append(f"= {', '.join(chosen)}; options: {' | '.join(names)}{more}")
        self._line.append(f"[{' '.join(parts)}]")
        if block:
            self._block(block)
        elif is_wrapper:
            self._line.append("" if is_field else value)
            self._children(node, base, site, depth, role != "clickable")
        elif not is_list and "".join(words.split()) not in "".join(name.split()):
            self._line.append(words)


def _href(base: str, node: AriaNode) -> str:
    """Return a link's web address, or nothing if only a script gives the link a meaning."""
    try:
        whole = urljoin(base, node["url"].strip()) if node.get("url", "#").strip() not in ("#", "") else ""
    except ValueError:
        return ""
    return whole if canonical(whole) else ""


def _controls_in(node: AriaNode, depth: int) -> Iterator[AriaNode]:
    for each in node.get("children", []) if depth < MAX_DEPTH else ():
        if isinstance(each, dict):
            yield from [each] if each["role"] in _CONTROLS and "ref" in each else _controls_in(each, depth + 1)


def _stands_alone(node: AriaNode | str, depth: int) -> bool:
    """Whether the node is, or holds, a control or a block of code."""
    if isinstance(node, str) or depth > MAX_DEPTH:
        return False
    is_one = (node["role"] in _CONTROLS and "ref" in node) or "block" in node
    return is_one or any(_stands_alone(each, depth + 1) for each in node.get("children", []))


def _words(node: AriaNode | str, depth: int) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif text := node.get("name") or node.get("text"):
        yield text
    elif depth <= MAX_DEPTH:
        for each in node.get("children", []):
            yield from _words(each, depth + 1)


def changes(before: list[str], after: list[str]) -> list[str] | None:
    """Return the lines that are new or gone, or None if the whole page would be about as short."""
    new, gone = Counter(after) - Counter(before), Counter(before) - Counter(after)
    lines = [*(f"gone: {one_line(each, 60)}" for each in gone), *(f"now: {each}" for each in new)]
    return lines if 2 * sum(map(len, lines)) < sum(map(len, after)) else None
