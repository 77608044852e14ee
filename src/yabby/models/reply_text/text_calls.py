"""Finds the tool calls that a model has written as text, in the formats that open models are trained on."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

from yabby.core.values import Call
from yabby.models.reply_text.code_spans import CodeSpans

_BLOCKS = {
    "<tool_call>": "</tool_call>",  # Hermes, Qwen, GLM and SmolLM
    "<tool_calls>": "</tool_calls>",
    "<function_call>": "</function_call>",
    "<function_calls>": "</function_calls>",
    "<function=": "</function>",  # Llama
    "<|python_tag|>": "<|eom_id|>",
    "<minimax:tool_call>": "</minimax:tool_call>",
    "<seed:tool_call>": "</seed:tool_call>",
    "<TOOLCALL>": "</TOOLCALL>",  # Nemotron
    "[TOOL_CALL]": "[/TOOL_CALL]",
    "[TOOL_CALLS]": "[TOOL_CALLS]",  # Mistral, where a call lasts until the next
    "[TOOL_REQUEST]": "[END_TOOL_REQUEST]",  # LM Studio's format for models that have none
    "<|tool_calls_section_begin|>": "<|tool_calls_section_end|>",  # Kimi
    "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",  # DeepSeek
    "<｜DSML｜function_calls>": "</｜DSML｜function_calls>",
    "<｜DSML｜tool_calls>": "</｜DSML｜tool_calls>",
    "<|channel|>commentary to=": "<|call|>",  # gpt-oss
}
MARKERS = tuple(_BLOCKS)
MAX_CALLS = 50

_MARKER = re.compile("|".join(map(re.escape, MARKERS)))
_NAME = r"(?:functions\.)?(?P<name>[\w.-]{1,64})"
_NAME_THEN_JSON = re.compile(
    rf"(?:<\|tool_call_begin\|>\s*|<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?|<function=|\A\s*){_NAME}(?::\d+)?"
    r"(?:\s|>|\(|```json|json|\[ARGS\]|<\|\w+\|>|<｜tool▁sep｜>){0,12}(?=\{)"
)
_NAME_THEN_TAGS = re.compile(rf"(?:<function=|<(?:｜DSML｜)?invoke name=\"|\A\s*(?=[\w.-]+\s*(?:<arg_key>|\Z))){_NAME}")
_PARAMETER = re.compile(
    r"<parameter=(\w+)>|<(?:｜DSML｜)?parameter name=\"(\w+)\"[^>]{0,40}>|<arg_key>(\w+)</arg_key>\s*<arg_value>"
)
_PARAMETER_END = re.compile(r"</(?:(?:｜DSML｜)?parameter|arg_value)>")
_WHOLE_FENCE = re.compile(r"```\w*+[ \t]*+\n(.*)```", re.S)
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_DECODER = json.JSONDecoder(strict=False)


def as_bare_json(text: str) -> list[Call]:
    """Return the calls of a reply that is nothing but their JSON, with or without a code fence."""
    bare = fenced[1].strip() if (fenced := _WHOLE_FENCE.fullmatch(text.strip())) else text.strip()
    return _from_json(bare, is_bare=True) if bare.startswith(("{", "[")) else []


def split(text: str, is_quoted: Callable[[str], bool], is_a_tool: Callable[[str], bool]) -> tuple[str, list[Call]]:
    """Return the words before the calls, and the calls. What follows them is dropped: it makes up their results."""
    code = CodeSpans(text)
    calls, words, searched = list[Call](), text, 0
    for _ in range(MAX_CALLS):
        if not (found := _MARKER.search(text, searched)):
            break
        searched, closing = found.end(), _BLOCKS[found[0]]
        if found.start() in code and not calls:
            continue
        end = _end_of_block(text, found.end(), closing)
        body = text[found.start() if found[0] == "<function=" else found.end() : end]
        # A name with no arguments after a tag is how prose about these formats reads too.
        if found_calls := [
            each for each in in_block(body) if each.arguments != "{}" or "{" in body or is_a_tool(each.name)
        ]:
            searched = end
            if not is_quoted(text[found.start() : end]):
                words = words if calls else text[: found.start()].rstrip()
                calls += found_calls
    return words, calls


def _end_of_block(text: str, start: int, closing: str) -> int:
    """Return where the block's body ends. The closing tag may also stand inside one of its JSON strings."""
    with suppress(ValueError, RecursionError):
        start = _DECODER.raw_decode(text, len(text) - len(text[start:].lstrip()))[1]
    return end if (end := text.find(closing, start)) >= 0 else len(text)


def in_block(body: str) -> list[Call]:
    if (stripped := body.strip()).startswith(("{", "[")):
        if calls := _from_json(stripped, is_bare=False):
            return calls
        # Broken JSON is never repaired. As a call with unreadable arguments, it gets the model an error to act on.
        named = re.search(r"""["']?(?:name|tool)["']?\s*(?::|=>)\s*["']([\w.-]{1,64})""", stripped[:2000])
        return [Call(name=named[1] if named else "unnamed", arguments=stripped)]
    if found := list(islice(_NAME_THEN_JSON.finditer(body), MAX_CALLS)):
        return [Call(name=each["name"], arguments=_json_at(body, each.end())) for each in found]
    found = list(islice(_NAME_THEN_TAGS.finditer(body), MAX_CALLS))
    ends = [*(each.start() for each in found[1:]), len(body)]
    return [
        Call(name=x["name"], arguments=_from_tags(body[x.end() : end])) for x, end in zip(found, ends, strict=False)
    ]


def _json_at(text: str, start: int) -> str:
    try:
        return text[start : _DECODER.raw_decode(text, start)[1]]
    except (ValueError, RecursionError):
        return text[start:]


def _from_tags(text: str) -> str:
    """Return arguments that stand one to a tag. All are strings here, and get their types from the tool's schema."""
    arguments, searched = {}, 0
    while opening := _PARAMETER.search(text, searched):
        if not (closing := _PARAMETER_END.search(text, opening.end())):
            return text  # it was cut short
        value, searched = text[opening.end() : closing.start()], closing.end()
        arguments[opening[1] or opening[2] or opening[3]] = (
            value.removeprefix("\n").removesuffix("\n") if opening[1] else value
        )
    return json.dumps(arguments, ensure_ascii=False)


def _from_json(text: str, is_bare: bool) -> list[Call]:
    """Parse one object, several in a row, or a list. Without tags around it, it must have nothing but a call's keys."""
    values, at = list[Any](), 0
    while at < len(text) and len(values) < MAX_CALLS:
        try:
            value, at = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError):
            return []
        values += value if isinstance(value, list) else [value]
        at = len(text) - len(text[at:].lstrip(" \n\r\t;,"))
    calls = [_from_object(each, is_bare) for each in values]
    return [each for each in calls if each] if all(calls) else []


def _from_object(value: object, is_bare: bool) -> Call | None:
    match value:
        case {"function": dict(inner)}:
            return _from_object(inner, is_bare)
        case {"name": str(name), **rest} | {"tool": str(name), **rest} | {"function": str(name), **rest}:
            key = next((each for each in _ARGUMENT_KEYS if each in rest), None)
            if is_bare and not (key and rest.keys() <= {key, "type", "id"} and "properties" not in str(rest[key])[:40]):
                return None
            arguments = (rest[key] or {}) if key else rest
            as_text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
            return Call(name=name.removeprefix("functions."), arguments=as_text) if name.strip() else None
    return None
