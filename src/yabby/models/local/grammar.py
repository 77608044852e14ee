"""Restricts a local model's output to one JSON object, which is a tool call or a reply.

Small models cannot keep to a tool-call format by themselves, and some chat templates drop the tool list. llama.cpp
turns this schema into a grammar, and samples nothing outside it.
"""

import json
from typing import Any

from pydantic_core import from_json

from yabby.core.prompt.request import AssistantMessage, Request, ToolMessage
from yabby.core.values import Call, Part, Words

REPLY = "reply"
APPEND = "append"
"""`write` with `append`. A small model chooses a tool far better than it sets an option."""


def schema(request: Request) -> dict[str, Any]:
    choices = {tool.name: tool.parameters["properties"] for tool in request.tools if not _is_stuck(request)}
    choices[REPLY] = {"text": {"type": "string", "minLength": 1}}
    shapes = ({"tool": {"const": name}, **arguments} for name, arguments in choices.items())
    objects = [{"type": "object", "properties": x, "required": [*x], "additionalProperties": False} for x in shapes]
    return {"oneOf": objects}


def _is_stuck(request: Request) -> bool:
    """Whether the last two calls failed or were the same. A small model never recovers, so it must then reply."""
    match request.messages[-3:]:
        case [ToolMessage() as first, AssistantMessage(), ToolMessage() as second]:
            same = [(each.call.name, each.call.arguments, each.text) for each in (first, second)]
            return (first.has_failed and second.has_failed) or same[0] == same[1]
    return False


def to_json(part: Call | Words) -> str:
    """Return `part` as the model would have written it."""
    name, arguments = (part.name, _read(part.arguments)) if isinstance(part, Call) else (REPLY, {"text": part.text})
    name = APPEND if name == "write" and arguments.pop("append", False) else name
    return json.dumps({"tool": name, **arguments}, ensure_ascii=False)


def words_so_far(raw: str) -> str:
    output = _read(raw)
    return str(output.get("text", "")) if output.get("tool") == REPLY else ""


def parts(raw: str) -> tuple[Part, ...]:
    """Parse the model's output. A cut-off call is returned too: the reply's `cut` flag keeps it from running."""
    output = _read(raw)
    name = str(output.pop("tool", REPLY))
    if name == REPLY:
        return (Words(text=output.get("text", "")),)
    if name == APPEND:
        line = str(output.get("content", "")).removesuffix("\n")
        name, output = "write", output | {"content": f"{line}\n", "append": True}
    return (Call(name=name, arguments=json.dumps(output, ensure_ascii=False)),)


def _read(raw: str) -> dict[str, Any]:
    try:
        value = from_json(raw, allow_partial="trailing-strings")
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
