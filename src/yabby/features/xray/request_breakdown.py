"""`RequestBreakdown`: rebuilds a past model request from the journal, and splits it into its parts."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from yabby.core.errors import UsageError
from yabby.core.events import Forgot, ModelConsulted
from yabby.core.prompt.render import render
from yabby.core.prompt.request import (
    IMAGE_TOKENS,
    AssistantMessage,
    Request,
    ToolMessage,
    UserMessage,
    side_request,
    tool_tokens,
)
from yabby.core.text import estimate_tokens
from yabby.core.values import Call, Image, Label, Section, Thought, Usage
from yabby.shared.model_registry import ModelRegistry
from yabby.store.event_reader import SessionName
from yabby.store.journal import JournalEntry
from yabby.store.store import Store

PARTS = ("tools", "instructions", "rules", "soul", "memory", "skills", "summary", "recalled", "history")
"""The parts of a request, in about the order in which providers read them, and so cache them."""

_OF_PIECES = {"recall": "recalled", "summary": "summary", "files": "memory"}
_THINNEST = 0.015
# The mark that the prompt gives the model in a file that was cut. The journal has the count only as this text.
_TOO_LONG = re.compile(r"^\[Too long: ([\d,]+) characters are left out here\.", re.M)


@dataclass
class RequestItem:
    part: str
    role: str
    name: str
    text: str
    tokens: int
    label: Label = Label.OWNER
    left_out: int = 0
    """The number of characters that were cut."""
    images: tuple[Image, ...] = ()
    cached: int = 0


@dataclass
class RequestPart:
    name: str
    items: list[RequestItem] = field(default_factory=list)

    def total(self, what: str) -> int:
        return sum(getattr(each, what) for each in self.items)

    @property
    def untrusted(self) -> int:
        return sum(each.tokens for each in self.items if each.label is Label.UNTRUSTED)


class RequestBreakdown:
    def __init__(
        self, name: SessionName, entry: JournalEntry, outcome: JournalEntry | None, store: Store, models: ModelRegistry
    ) -> None:
        """`entry` is the `ModelAsked` or `ModelConsulted`, and `outcome` what came of it."""
        self.entry, self.outcome, self.model = entry, outcome and outcome.event, getattr(entry.event, "model", "")
        self.window: int | None = None
        if isinstance(entry.event, ModelConsulted):
            whole = side_request(entry.event.instructions, entry.event.asked)
        else:
            whole = render(store.journal_until(*name, entry.seq).events)
        self.request = whole
        with suppress(UsageError):  # the model's provider may have left the settings
            model = models.open(self.model)
            self.request, self.window = model.fit(whole), model.context_window
        self.is_kept = not isinstance(entry.event, ModelConsulted) or bool(entry.event.asked)
        self.shortened_by = max(0, whole.size - self.request.size)
        self.was_erased_from = bool(store.event_reader.after(name, entry.seq, 1, [Forgot]))
        self.usage: Usage = getattr(self.outcome, "usage", Usage())
        self.items = list(_items(self.request, self.model)) if self.is_kept else []
        self.tokens = sum(each.tokens for each in self.items)
        self.parts = [RequestPart(part, [each for each in self.items if each.part == part]) for part in PARTS]
        # A provider says only how many tokens were cached. They are always the first.
        cached = round(self.tokens * self.usage.cached_tokens / (self.usage.input_tokens or 1))
        for item in self.items:
            item.cached, cached = min(cached, item.tokens), max(0, cached - item.tokens)

    def bar(self) -> Iterator[tuple[RequestPart, float, float]]:
        """Yield each non-empty part, with its start and its width as shares. No part is too thin to click."""
        present = [each for each in self.parts if each.total("tokens")]
        widths = [max(_THINNEST, each.total("tokens") / self.tokens) for each in present]
        for at, part in enumerate(present):
            yield part, sum(widths[:at]) / sum(widths), widths[at] / sum(widths)


def _items(request: Request, model: str) -> Iterator[RequestItem]:
    for tool in request.tools:
        text = json.dumps(tool.model_dump(), ensure_ascii=False, indent=2)
        yield RequestItem("tools", "tool", tool.name, text, tool_tokens(tool))
    for section in request.system:
        cut = _TOO_LONG.search(section.text)
        left_out = int(cut[1].replace(",", "") or 0) if cut else 0
        yield _item(_part_of(section), "system", section.name, str(section), section.label, left_out)
    for message in request.messages:
        match message:
            case UserMessage(pieces, images):
                time = ""
                for piece in pieces:
                    if piece.kind == "time":  # shown with the words that it dates
                        time += f"{piece.text}\n"
                        continue
                    yield _item(_OF_PIECES.get(piece.kind, "history"), piece.kind, "", time + piece.text, piece.label)
                    time = ""
                if images:
                    yield _item("history", "pictures", "", "", Label.UNTRUSTED, images=images)
            case AssistantMessage(parts):
                for part in parts:
                    if isinstance(part, Call):
                        yield _item("history", "call", part.name, part.arguments, message.label)
                    elif part.text and (message.model == model or not isinstance(part, Thought)):
                        yield _item("history", part.kind, "", part.text, message.label)
            case ToolMessage(call, text, images):
                yield _item("history", "result", call.name, text, message.label, message.left_out, images)


def _item(
    part: str, role: str, name: str, text: str, label: Label, left_out: int = 0, images: tuple[Image, ...] = ()
) -> RequestItem:
    return RequestItem(
        part, role, name, text, estimate_tokens(text) + IMAGE_TOKENS * len(images), label, left_out, images
    )


def _part_of(section: Section) -> str:
    if section.name == "skills":
        return "skills"
    if section.kind in ("instructions", "setting", "rules"):
        return "rules" if section.kind == "rules" else "instructions"
    return "memory" if section.kind == "daily_note" or section.name.lower() in ("memory.md", "user.md") else "soul"
