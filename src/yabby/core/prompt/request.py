"""A model request, in a form that is independent of any provider."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Literal, cast

from yabby.core.text import estimate_tokens
from yabby.core.values import Call, Image, Label, Part, Section, ToolSpec

IMAGE_TOKENS = 1_600  # about what providers charge for a picture of the size that `read` sends
_PARTS = {"time": "messages", "message": "messages", "recall": "recalled notes", "summary": "summary"}


@dataclass(frozen=True)
class Piece:
    kind: Literal["time", "message", "note", "files", "recall", "summary", "report"]
    text: str
    label: Label = field(default=Label.OWNER, compare=False)


class _Sized:
    @cached_property
    def size(self) -> int:
        """The message's estimated tokens. They are counted once, since each later request holds the same message."""
        return sum(tokens for _, tokens in message_sizes(cast("Message", self)))


@dataclass(frozen=True)
class UserMessage(_Sized):
    pieces: tuple[Piece, ...]
    images: tuple[Image, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join(piece.text for piece in self.pieces)


@dataclass(frozen=True)
class AssistantMessage(_Sized):
    parts: tuple[Part, ...]
    model: str | None
    """The only model that may be sent these parts' thoughts and state."""
    label: Label = field(default=Label.OWNER, compare=False)


@dataclass(frozen=True)
class ToolMessage(_Sized):
    call: Call
    text: str
    images: tuple[Image, ...] = ()
    label: Label = field(default=Label.OWNER, compare=False)
    left_out: int = field(default=0, compare=False)
    """How many characters of the result were pruned."""
    has_failed: bool = field(default=False, compare=False)


Message = UserMessage | AssistantMessage | ToolMessage


@dataclass(frozen=True)
class Request:
    """What is sent to a model. Each call in `messages` is followed by exactly one result."""

    system: tuple[Section, ...]
    tools: tuple[ToolSpec, ...]
    messages: tuple[Message, ...]
    files: tuple[Section, ...]
    """The workspace files as the model now knows them: those in `system`, with every later change applied."""
    label: Label
    cache_key: str = ""
    look: str = ""
    """The name of its question, if it is a second look."""
    answer_schema: dict[str, Any] | None = None
    """The JSON schema of a second look's answer. Its prompt says the same, so a model may ignore this."""

    @property
    def system_text(self) -> str:
        return "\n\n".join(map(str, self.system))

    @property
    def has_images(self) -> bool:
        return any(not isinstance(message, AssistantMessage) and message.images for message in self.messages)

    def sizes(self) -> dict[str, int]:
        """Return the estimated tokens of each part."""
        system = [(section.name, estimate_tokens(str(section))) for section in self.system]
        tools = [("tools", tool_tokens(tool)) for tool in self.tools]
        sizes: dict[str, int] = {}
        for name, tokens in chain(system, tools, *map(message_sizes, self.messages)):
            sizes[name] = sizes.get(name, 0) + tokens
        return sizes

    @cached_property
    def size(self) -> int:
        system = sum(estimate_tokens(str(section)) for section in self.system)
        return system + sum(map(tool_tokens, self.tools)) + sum(each.size for each in self.messages)

    def pieces(self, kind: str) -> list[str]:
        """Return the text of each piece of that kind in the user's messages."""
        return [
            x.text for each in self.messages if isinstance(each, UserMessage) for x in each.pieces if x.kind == kind
        ]


def tool_tokens(tool: ToolSpec) -> int:
    return estimate_tokens(tool.model_dump_json())


def side_request(instructions: str, text: str) -> Request:
    """Build the request for a call outside the conversation, such as for a summary."""
    system = Section(kind="instructions", name="instructions", text=instructions, label=Label.OWNER)
    return Request((system,), (), (UserMessage((Piece("message", text, Label.UNTRUSTED),)),), (), Label.UNTRUSTED)


def message_sizes(message: Message) -> Iterator[tuple[str, int]]:
    match message:
        case UserMessage(pieces):
            for piece in pieces:
                yield _PARTS.get(piece.kind, "notes"), estimate_tokens(piece.text)
        case AssistantMessage(parts):
            for part in parts:
                if isinstance(part, Call):
                    yield "tool calls", estimate_tokens(part.name + part.arguments)
                else:
                    yield ("replies" if part.kind == "words" else "reasoning"), estimate_tokens(part.text)
        case ToolMessage(_, text):
            yield "tool results", estimate_tokens(text)
    if not isinstance(message, AssistantMessage) and message.images:
        yield "images", IMAGE_TOKENS * len(message.images)
