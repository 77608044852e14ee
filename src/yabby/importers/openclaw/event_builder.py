"""Converts OpenClaw's entries into a journal's events: whole turns, with a result for every call."""

import json
import re
from collections.abc import Callable
from datetime import datetime, tzinfo

from yabby.core.events import (
    Compacted,
    ConversationStarted,
    Event,
    MessageReceived,
    ModelAsked,
    ModelReplied,
    NoteAdded,
    Outcome,
    Status,
    ToolFinished,
    TurnEnded,
)
from yabby.core.journal.waking import format_local_time
from yabby.core.prompt import context_budget, instructions
from yabby.core.values import Call, Label, Part, Usage, Words, weakest
from yabby.importers.openclaw.json_node import JsonNode
from yabby.importers.openclaw.user_messages import SourceMessage, text_of
from yabby.store.old_imports import UNSURE_SENDER

_NO_RESULT = "OpenClaw recorded no result for this call."
_NO_START = "What led to the next reply was not imported."
_NO_REPLY = "That got no reply at the time. Do not act on it unless it is asked again."
_NO_SUMMARY = "The earlier messages are left out here."
# A model that saw these in its own replies would go on writing them, and yabby would send them as they are.
_MARKER = re.compile(r"\[\[ ?(?:reply_to_current|reply_to:[^\]\n]{1,200}|audio_as_voice) ?\]\] ?")


def calls_in(message: JsonNode) -> list[JsonNode]:
    return [x for x in message["content"].each() if x["type"].text() in ("toolCall", "toolUse", "tool_use")]


class EventBuilder:
    """The events for one session. A `public` one gets only the model's words, since its tools saw private things."""

    def __init__(self, public: bool, zone: tzinfo, mask: Callable[[str], str]) -> None:
        self._public, self._zone, self._mask = public, zone, mask
        self.events: list[tuple[datetime, Event]] = []
        self.messages = self.hidden_calls = 0
        self.is_continuation = False
        """Whether its first events go on from what an earlier import brought."""
        self._open_calls: dict[str, str] = {}
        self._label, self._start, self._in_turn, self._awaits_reply = Label.OWNER, 0, False, False
        self._has_input, self._last_words = False, ""

    def _add(self, at: datetime, event: Event) -> None:
        self.events.append((max(at, self.events[-1][0]) if self.events else at, event))
        self._label = weakest([self._label, event.label])

    def continue_earlier(self) -> None:
        self.is_continuation, self._label, self._has_input = True, Label.UNTRUSTED, True

    def taint(self) -> None:
        """Note that the model had read untrusted text which this session does not get."""
        self._label = Label.UNTRUSTED

    def reset(self, at: datetime) -> None:
        self.end_turn()
        if self.events or self.is_continuation:
            self._add(at, ConversationStarted())
        self._label, self._start, self._has_input = Label.OWNER, len(self.events), False

    def compact(self, at: datetime, summary: str | None) -> None:
        """Add a compaction. It comes before the first message that was kept, so no kept message need be named."""
        self.end_turn()
        given = instructions.in_force([event for _, event in self.events[self._start :]])
        kept, _ = instructions.split_by_budget(given, context_budget.instruction_tokens(context_budget.MAX_WINDOW))
        text, self._start = self._mask(summary) if summary and not self._public else _NO_SUMMARY, len(self.events)
        fields = {"kept": (), "links": (), "chosen_model": None, "usage": Usage(), "label": Label.UNTRUSTED}
        self._add(at, Compacted.model_validate({"summary": text, "instructions": tuple(kept), **fields}))
        self._has_input = True

    def message(self, at: datetime, incoming: SourceMessage, is_owners: bool) -> None:
        self.end_turn()
        is_trusted = is_owners and not (incoming.is_mixed or incoming.is_routine or incoming.may_be_forwarded)
        sender = "your owner" if is_owners else f"“{' '.join((incoming.name or incoming.sender).split())[:60]}”"
        sender = "a chat in OpenClaw" if sender == "“”" or (is_owners and not is_trusted) else sender
        sender = UNSURE_SENDER if is_owners and incoming.may_be_forwarded and not incoming.is_mixed else sender
        message = MessageReceived(
            text=self._mask(incoming.text) or "(no text)",
            local_time=format_local_time(at.astimezone(self._zone)),
            sender="OpenClaw" if incoming.is_routine else "" if is_trusted and not self._public else self._mask(sender),
            label=Label.OWNER if is_trusted else Label.UNTRUSTED,
        )
        self._add(at, message)
        self.note(at, incoming.context)
        self.messages += 1
        self._in_turn = self._awaits_reply = self._has_input = True
        self._last_words = ""

    def note(self, at: datetime, text: str) -> None:
        if text and not self._public:
            self._add(at, NoteAdded(text=self._mask(text), label=Label.UNTRUSTED))
        elif text:
            self._label = Label.UNTRUSTED

    def reply(self, at: datetime, message: JsonNode) -> None:
        words = self._mask(_MARKER.sub("", text_of(message["content"])).strip())
        blocks = calls_in(message)
        if self._public and blocks:
            self.hidden_calls, self._label, blocks = self.hidden_calls + len(blocks), Label.UNTRUSTED, []
        if not blocks and words in ("", self._last_words):  # OpenClaw mirrors what it has sent
            return
        self._close_calls()
        if not self._has_input:
            self._add(at, NoteAdded(text=_NO_START, label=Label.UNTRUSTED))
        calls = []
        for block in blocks:
            given = (block["arguments"] or block["input"]).value or {}
            arguments = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
            calls.append(call := Call(name=block["name"].text() or "unnamed", arguments=self._mask(arguments)))
            key = block["id"].text()
            self._open_calls[call.id if key in self._open_calls else key] = call.id
        # Under its plain name, a model would be sent these replies as its own, and miss their signatures.
        model = f"{message['provider'].text()}/{message['model'].text()} in OpenClaw".removeprefix("/").strip()
        self._add(at, ModelAsked(model=model))
        parts: tuple[Part, ...] = (*([Words(text=words)] if words else []), *calls)
        self._add(at, ModelReplied(model=model, parts=parts, label=self._label))
        self.messages += bool(words)
        self._in_turn, self._awaits_reply, self._has_input, self._last_words = True, False, True, words

    def result(self, at: datetime, message: JsonNode) -> None:
        text = self._mask(text_of(message["content"]))
        if call := self._open_calls.pop(message["toolCallId"].text() or message["toolUseId"].text(), None):
            outcome = Outcome.ERROR if message["isError"].flag() else Outcome.OK
            self._add(at, ToolFinished(call_id=call, outcome=outcome, text=text, label=Label.UNTRUSTED))
        else:
            self.note(at, text)

    def _close_calls(self) -> None:
        for call in self._open_calls.values():
            lost = ToolFinished(call_id=call, outcome=Outcome.INTERRUPTED, text=_NO_RESULT, label=Label.UNTRUSTED)
            self._add(self.events[-1][0], lost)
        self._open_calls = {}

    def end_turn(self, is_last: bool = False) -> None:
        self._close_calls()
        if self._awaits_reply and is_last:
            self._add(self.events[-1][0], NoteAdded(text=_NO_REPLY, label=Label.OWNER))
        if self._in_turn:
            self._add(self.events[-1][0], TurnEnded(status=Status.DONE))
        self._in_turn = self._awaits_reply = False
