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
_REST_IS_MARKUP = re.compile(r"(?:\s*+<\|\w{1,30}\|>){0,3}\s*+")


@dataclass(frozen=True)
class SplitReply:
    thoughts: list[str]
    answer: str
    was_open_already: bool


def split(text: str, is_cut: bool) -> SplitReply:
    """Take the reasoning out of a reply. Once the answer has begun, only a <think> that starts a line counts."""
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
            if not (is_first or _REST_IS_MARKUP.fullmatch(text, searched)):
                continue
            answer.append(text[start : found.start()])
        elif tag in _CLOSE_OF_AN_OPEN_TAG:
            before = text[found.start() - 1 : found.start()]
            is_at_a_line_end = before == "\n" or (before != " " and text[searched : searched + 1] == "\n")
            if is_changed or not (is_first or is_at_a_line_end) or f"<{tag[2:]}" in text[: found.start()]:
                continue
            thoughts, was_open_already, has_answer = [text[: found.start()]], not is_first, False
        elif not (is_first or (tag == "<think>" and text[found.start() - 1] == "\n")):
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
