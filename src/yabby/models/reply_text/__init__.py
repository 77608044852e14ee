"""Separates a model's answer from what open models write around it: reasoning, tool calls and a copied time stamp.

A server usually does that, but only for the models whose format it knows, and only if it was started with the right
options. This is the only place where text becomes a tool call, and it is given nothing but the model's own reply.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from yabby.core.prompt.request import AssistantMessage, Request
from yabby.core.values import Call, Part, Thought, Words
from yabby.models.reply_text import reasoning, text_calls

_STAMP = re.compile(r"\s*+\[(?:\w{2,3} ?)?\d{4}-\d\d-\d\d \d\d:\d\d ?[+-]\d\d:?\d\d\]\s*+")
"""yabby's own stamp, perhaps without its weekday. A line of a log has seconds, or no offset."""
_LONGEST_OPENING = 40
"""The characters after which it is clear whether a reply opens with a time stamp or with a call as bare JSON."""
_MARKERS = (*reasoning.MARKERS, *text_calls.MARKERS)
_MARKER = re.compile("|".join(map(re.escape, _MARKERS)))
_MARKER_STARTS = frozenset(each[:length] for each in _MARKERS for length in range(1, len(each)))
_LONGEST_MARKER = max(map(len, _MARKERS))
_MAY_BE_AN_OPENING = re.compile(r"\[[^\]]*|`{1,3}|```\w*+\s*+|")
_OPENS_WITH_JSON = re.compile(r"(?:```\w*+\s*+)?\[?\s*+\{")
_ESCAPE_OR_PUNCTUATION = re.compile(r"\\+[nrt]|[\W_]")


@dataclass
class ModelHabits:
    """What one model has shown in its earlier replies."""

    starts_inside_reasoning: bool = False
    """Whether its chat template opens the reasoning tag, so that only the closing one is in the reply."""


class ReplyText:
    """One reply. While it streams, `show` gets only the text that is sure to be part of the answer."""

    def __init__(self, request: Request, habits: ModelHabits, show: Callable[[str], None]) -> None:
        self._request, self._habits, self._show = request, habits, show
        self._shown: list[str] = []
        self._held = ""
        self._is_holding_all = habits.starts_inside_reasoning

    def feed(self, delta: str) -> None:
        if self._is_holding_all:  # `finish` works from the reply's parts
            return
        self._held += delta
        if not self._shown and self._is_opening_unclear():
            return
        if marker := _MARKER.search(self._held):
            self._is_holding_all, end = True, marker.start()
        else:
            tail = range(max(0, len(self._held) - _LONGEST_MARKER), len(self._held))
            end = next((at for at in tail if self._held[at:] in _MARKER_STARTS), len(self._held))
        if (text := self._held[:end]) and (self._shown or text.strip()):
            self._held = self._held[end:]
            self._shown.append(text)
            self._show(text)

    def _is_opening_unclear(self) -> bool:
        self._held = _without_stamp(self._held).lstrip()
        self._is_holding_all = bool(self._request.tools and _OPENS_WITH_JSON.match(self._held))
        is_short = len(self._held) < _LONGEST_OPENING
        return self._is_holding_all or bool(is_short and _MAY_BE_AN_OPENING.fullmatch(self._held))

    def finish(self, parts: tuple[Part, ...], is_cut: bool) -> tuple[Part, ...]:
        """Return the reply's parts with its text taken apart, and show whatever was held back of the answer."""
        has_calls = any(isinstance(each, Call) for each in parts)
        cleaned = tuple(new for part in parts for new in self._split(part, is_cut, has_calls))
        answer = "\n\n".join(each.text for each in cleaned if isinstance(each, Words)).lstrip()
        if answer.startswith(shown := "".join(self._shown).lstrip()):
            rest = answer[len(shown) :]
        else:  # what was shown has turned out to be reasoning, or ended in spaces before a call
            rest = "" if shown.startswith(answer) else f"\n\n{answer}"
        if rest:
            self._show(rest)
        return cleaned

    def _split(self, part: Part, is_cut: bool, has_calls: bool) -> Iterator[Part]:
        if not isinstance(part, Words):
            yield part
            return
        found = reasoning.split(_without_stamp(part.text), is_cut)
        self._habits.starts_inside_reasoning |= found.was_open_already
        words, calls = _without_stamp(found.answer), list[Call]()
        if self._request.tools:
            words, calls = self._without_calls(words)
        if words == part.text:
            yield part
            return
        # Reasoning with this id goes back to its model in tags, as it came.
        yield from (Thought(text=each, state={"id": "content"}) for each in found.thoughts)
        yield from [part.model_copy(update={"text": words})] if words.strip() or part.state else []
        yield from [] if has_calls else calls  # some servers both parse a call and leave its text in

    def _without_calls(self, words: str) -> tuple[str, list[Call]]:
        if not (calls := text_calls.as_bare_json(words)):
            return text_calls.split(words, self._is_quoted, self._is_a_tool)
        is_asked_for = any("json" in each.lower() for each in self._request.pieces("message")[-1:])
        is_an_answer = is_asked_for or not all(self._is_a_tool(each.name) for each in calls)
        return (words, []) if is_an_answer or self._is_quoted(words.strip().removeprefix("```json")) else ("", calls)

    def _is_quoted(self, markup: str) -> bool:
        """Whether the model is only repeating a page, a file or a message, however that was quoted or escaped there."""
        request, wanted = self._request, _ESCAPE_OR_PUNCTUATION.sub("", markup)
        given = [each.text for each in request.messages if not isinstance(each, AssistantMessage)]
        return any(wanted in _ESCAPE_OR_PUNCTUATION.sub("", each) for each in (request.system_text, *given))

    def _is_a_tool(self, name: str) -> bool:
        """Whether the model has been told of such a tool: in the list, in its instructions, or by `find_tools`."""
        request = self._request
        if any(each.name == name for each in request.tools):
            return True
        results = (each.text for each in request.messages if not isinstance(each, AssistantMessage))
        instructions = " ".join(each.text for each in request.system if each.kind == "instructions")
        return f"{name} tool" in instructions or any(f'"name":"{name}"' in each for each in results)


def _without_stamp(text: str) -> str:
    return text[stamp.end() :] if (stamp := _STAMP.match(text)) else text
