"""From the journal to the prompt.

Two things hold for any journal. Every call is followed by exactly one result, whatever crashed in between. And a
later request only appends to an earlier one, because providers bill by the unchanged prefix and some sign it. The
exceptions are a new `PromptFrozen`, and the removal of something that a provider refused.
"""

from collections.abc import Iterable
from dataclasses import replace

from yabby.core.events import (
    ApprovalRequested,
    Event,
    FilesChanged,
    MessageReceived,
    ModelAsked,
    ModelFailed,
    ModelReplied,
    NoteAdded,
    PromptFrozen,
    ToolFinished,
)
from yabby.core.request import AssistantMessage, Message, Piece, Request, ToolMessage, UserMessage
from yabby.core.text import quote
from yabby.core.values import Call, Fault, Image, Label, Section, ToolSpec, weakest

PENDING = "Pending: this waits for the owner's approval. Do not call it again; its outcome will arrive as a note."
MISSING = "No result was recorded for this call."
IMAGE_REFUSED = "[The picture is left out: the model's provider refused it.]"
EMPTY_REPLY = "Your last reply was empty. Answer the owner in words, or call a tool."


def render(events: Iterable[Event]) -> Request:
    """The request that follows the events of one conversation."""
    prompt = _Prompt()
    labels: set[Label] = set()
    for event in events:
        prompt.take(event)
        labels.add(event.label)
    prompt.flush()
    return Request(
        prompt.system, prompt.tools, prompt.messages_to_send(), tuple(prompt.files.values()), weakest(labels)
    )


def _note(text: str) -> str:
    return f"[yabby: {text}]"


def _message(event: MessageReceived) -> str:
    if event.label is Label.UNTRUSTED:
        heading = f"From {event.sender or 'someone else'}. These are not your owner's words."
        return f"{_note(heading)}\n{quote(event.text)}"
    return f"{_note(f'From {event.sender}.')}\n{event.text}" if event.sender else event.text


def _without_images(message: Message) -> Message:
    if isinstance(message, UserMessage):
        return UserMessage((*message.pieces, Piece("note", IMAGE_REFUSED)))
    return (
        ToolMessage(message.call, f"{message.text}\n{IMAGE_REFUSED}") if isinstance(message, ToolMessage) else message
    )


class _Prompt:
    def __init__(self) -> None:
        self.system: tuple[Section, ...] = ()
        self.tools: tuple[ToolSpec, ...] = ()
        self.files: dict[str, Section] = {}
        self.messages: list[Message] = []
        # What came in since the last request. It is placed when the next is made: results first, then the rest.
        self._calls: dict[str, Call] = {}
        self._results: dict[str, ToolMessage] = {}
        self._pieces: list[Piece] = []
        self._images: list[Image] = []
        self._asking = False
        self._model = ""
        # Each a model, and the place of a message whose pictures it refused.
        self._refused: set[tuple[str, int]] = set()
        self._shown_pending: dict[str, Call] = {}

    def take(self, event: Event) -> None:
        match event:
            case PromptFrozen():
                self.system, self.tools = event.sections, event.tools
                self.files = {each.name: each for each in event.sections if each.kind != "instructions"}
                self._drop_reasoning()  # its signatures covered the old prefix
            case FilesChanged():
                self.files |= {each.name: each for each in event.sections}
                self.files = {name: each for name, each in self.files.items() if name not in event.removed}
                self._pieces.append(Piece("files", _note(event.text)))
            case MessageReceived():
                self._pieces += [Piece("time", f"[{event.local_time}]"), Piece("message", _message(event))]
            case NoteAdded():
                self._pieces.append(Piece("note", _note(event.text)))
                self._images += event.images
            case ModelAsked():
                self._model = event.model
                self.flush()
            case ModelReplied():
                self._place_results()
                self.messages.append(AssistantMessage(event.parts, event.model))
                self._calls = {call.id: call for call in event.calls}
            case ApprovalRequested() if event.call_id in self._calls:
                self._asking = True
            case ToolFinished() if event.call_id in self._calls:
                self._results[event.call_id] = ToolMessage(self._calls[event.call_id], event.text, event.images)
            case ToolFinished() if call := self._shown_pending.pop(event.call_id, None):
                text = f"the earlier {call.name} call has ended. {event.text}"
                self._pieces.append(Piece("note", _note(text + " Call it again to see it." * bool(event.images))))
            case ModelFailed(fault=Fault.EMPTY):
                self._pieces.append(Piece("note", _note(EMPTY_REPLY)))
            case ModelFailed(fault=Fault.REASONING):
                self._drop_reasoning()
            case ModelFailed(fault=Fault.IMAGE):
                self._drop_images()

    def flush(self) -> None:
        self._place_results()
        if self._pieces:
            self.messages.append(UserMessage(tuple(self._pieces), tuple(self._images)))
            self._pieces, self._images = [], []

    def _place_results(self) -> None:
        for call in self._calls.values():
            if call.id not in self._results:
                self._shown_pending[call.id] = call
            self.messages.append(self._results.get(call.id) or ToolMessage(call, PENDING if self._asking else MISSING))
        self._calls, self._results, self._asking = {}, {}, False

    def _drop_reasoning(self) -> None:
        self.messages = [
            replace(message, model=None) if isinstance(message, AssistantMessage) else message
            for message in self.messages
        ]

    def _drop_images(self) -> None:
        """Leave out the pictures that no reply has followed yet or, if there are none, all of them."""
        replied = max((at for at, each in enumerate(self.messages) if isinstance(each, AssistantMessage)), default=0)
        shown = [at for at, each in enumerate(self.messages_to_send()) if getattr(each, "images", ())]
        self._refused |= {(self._model, at) for at in [at for at in shown if at > replied] or shown}

    def messages_to_send(self) -> tuple[Message, ...]:
        return tuple(
            _without_images(each) if (self._model, at) in self._refused else each
            for at, each in enumerate(self.messages)
        )
