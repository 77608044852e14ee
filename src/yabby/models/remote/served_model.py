"""`ServedModelCache`: keeps what the server says about a model, and fits each request to that."""

import json
import time
from dataclasses import replace

from yabby.core.notices import Notice
from yabby.core.prompt.request import AssistantMessage, Message, Piece, Request, ToolMessage, UserMessage
from yabby.core.protocols import ModelError
from yabby.core.text import compact_json
from yabby.core.values import Call, Fault, Label, Part, Section, Words
from yabby.models.providers import Provider
from yabby.models.remote.listing import ServedModel, describe

FRESH_SECONDS = 60.0
"""How long the answer of the owner's own server is kept. It can be restarted with another window at any time."""
FITS_ANY_HOSTED_MODEL = 7_000
"""The tokens up to which a hosted model's window is not asked for, so that a short chat does not wait for the list."""

_HOW_TO_CALL = (
    "To use one of these tools, reply with nothing but\n"
    '<tool_call>\n{"name": TOOL, "arguments": {...}}\n</tool_call>\nIts result then comes in <tool_response> tags.'
)


class ServedModelCache:
    def __init__(self, provider: Provider, name: str, on_own_server: bool) -> None:
        self._provider, self._name, self._on_own_server = provider, name, on_own_server
        self._served = ServedModel()
        self._asked_at: float | None = None

    @property
    def tokens(self) -> int:
        """Return the window. A hosted model keeps the assumed one at most, since every token in it is paid for."""
        provider, stated = self._provider, self._served.window
        if stated and self._on_own_server and not provider.is_window_set:
            return stated
        return min(provider.context_window, stated or provider.context_window)

    @property
    def needs_a_grammar(self) -> bool:
        return self._served.needs_a_grammar

    async def refresh(self, request: Request) -> None:
        if self._is_stale(request):
            self._served, self._asked_at = await describe(self._provider, self._name), time.monotonic()

    def fitted(self, request: Request) -> Request:
        """Return the request in a form that the model can read. Raises `ModelError` if it is too large."""
        served = self._served
        if served.window and request.size > served.window:  # some servers would drop the excess in silence
            cause = Notice("this does not fit its window of {n} tokens.", n=f"{served.window:,}")
            more = Notice("Load the model with a larger context length, or send less.") if self._on_own_server else None
            raise ModelError(Fault.OVERFLOW, Notice.sentences(cause, more))
        if request.tools and not served.sees_tools:
            text = "\n".join([_HOW_TO_CALL, *(compact_json(each.model_dump()) for each in request.tools)])
            listed = Section(kind="instructions", name="tools", text=text, label=Label.OWNER)
            request = replace(request, system=(*request.system, listed), tools=())
        if not (served.sees_tools and served.sees_own_calls):
            request = replace(request, messages=tuple(map(_as_text, request.messages)))
        return request

    def _is_stale(self, request: Request) -> bool:
        if not self._on_own_server:
            return self._asked_at is None and request.size > FITS_ANY_HOSTED_MODEL
        return self._asked_at is None or self._served.may_change or time.monotonic() - self._asked_at > FRESH_SECONDS


def _as_text(message: Message) -> Message:
    """Write calls and results out, for a chat template that would drop them."""
    match message:
        case AssistantMessage(parts):
            return replace(message, parts=tuple(map(_written_out, parts)))
        case ToolMessage(_, text, images):
            inside = text.replace("</tool_response>", "</ tool_response>")
            return UserMessage((Piece("note", f"<tool_response>\n{inside}\n</tool_response>", message.label),), images)
    return message


def _written_out(part: Part) -> Part:
    if not isinstance(part, Call):
        return part
    return Words(
        text=f'<tool_call>\n{{"name": {json.dumps(part.name)}, "arguments": {part.arguments or "{}"}}}\n</tool_call>'
    )
