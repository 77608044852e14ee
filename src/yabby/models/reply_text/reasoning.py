"""Finds the reasoning that a model has written into its reply, between tags."""

import re
from dataclasses import dataclass

from yabby.models.reply_text.code_spans import CodeSpans

_NAMES = ("think", "thinking", "thought", "reasoning", "scratchpad", "seed:think", "mm:think")
_TAGS = {
    **{f"<{name}>": f"</{name}>" for name in _NAMES},
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",  # Cohere
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|end|>",  # gpt-oss
}
_AROUND_THE_ANSWER = (
    *("<|begin_of_solution|>", "<|end_of_solution|>", "<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    *("<|start|>assistant", "<|channel|>final<|message|>", "<|return|>", "<|im_end|>", "<|eot_id|>"),
)
_CLOSE_OF_AN_OPEN_TAG = ("</think>", "</mm:think>", "</seed:think>")
"""The tags that some chat templates open before the model starts to write."""

MARKERS = (*_TAGS, *_AROUND_THE_ANSWER, *_CLOSE_OF_AN_OPEN_TAG)

_MARKER = re.compile("|".join(map(re.escape, MARKERS)))


@dataclass(frozen=True)
class SplitReply:
    thoughts: list[str]
    answer: str
    was_open_already: bool


def split(text: str, is_cut: bool) -> SplitReply:
    """Take the reasoning out of a reply. A tag in code or in the middle of a line is left as it is."""
    if not _MARKER.search(text):
        return SplitReply([], text, False)
    code, thoughts, answer = CodeSpans(text), list[str](), list[str]()
    start = searched = 0
    is_changed = was_open_already = has_answer = False
    unclosed: set[str] = set()
    while found := _MARKER.search(text, searched):
        tag, searched = found[0], found.end()
        is_first = not has_answer and not text[start : found.start()].strip()
        has_answer = not is_first
        if found.start() in code and not is_first:
            continue
        if tag in _AROUND_THE_ANSWER:
            answer.append(text[start : found.start()])
        elif tag in _CLOSE_OF_AN_OPEN_TAG:
            is_at_a_line_end = text[found.start() - 1 : found.start()] == "\n" or text[searched : searched + 1] == "\n"
            if is_changed or f"<{tag[2:]}" in text[: found.start()] or not (is_first or is_at_a_line_end):
                continue
            thoughts, was_open_already, has_answer = [text[: found.start()]], not is_first, False
        elif not (is_first or text[found.start() - 1] == "\n"):
            continue
        elif tag not in unclosed and (end := text.find(_TAGS[tag], searched)) >= 0:
            answer.append(text[start : found.start()])
            thoughts.append(text[searched:end])
            searched = end + len(_TAGS[tag])
        elif not is_first:
            unclosed.add(tag)
            continue
        elif is_cut:
            return SplitReply([*thoughts, text[searched:]], "", was_open_already)
        # Otherwise the model finished without closing its tag, so the answer is inside it.
        start, is_changed = searched, True
    rest = "".join([*answer, text[start:]])
    return SplitReply(
        [x.strip() for x in thoughts if x.strip()], rest.strip() if is_changed else text, was_open_already
    )
