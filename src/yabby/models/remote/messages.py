"""Between yabby's messages and pydantic-ai's. The journal holds only yabby's, so the library is free to change."""

import base64
import json
import re
from typing import Any

from pydantic_ai import messages as wire
from pydantic_ai.models import Model
from pydantic_core import to_jsonable_python

from yabby.core.prompt.request import AssistantMessage, Request, ToolMessage, UserMessage
from yabby.core.values import Call, Image, Part, Thought, Words

BLANK_REASONING = "yabby_blank_reasoning"
"""Marks a reply whose `reasoning_content` was "". Kimi and DeepSeek want even that back."""

_STATE = ("id", "signature", "provider_name", "provider_details", "tool_call_id")


def parts_of(response: wire.ModelResponse) -> tuple[Part, ...]:
    parts: list[Part] = []
    call_ids: set[str] = set()
    for part in response.parts:
        state: dict[str, Any] = {
            name: to_jsonable_python(value) for name in _STATE if (value := getattr(part, name, 0))
        }
        match part:
            case wire.TextPart():
                parts.append(Words(text=part.content, state=state))
            case wire.ThinkingPart():
                parts.append(Thought(text=part.content, state=state))
            case wire.ToolCallPart():
                if part.tool_call_id in call_ids:
                    del state["tool_call_id"]
                call_ids.add(part.tool_call_id)
                arguments = part.args if isinstance(part.args, str) else json.dumps(part.args or {}, ensure_ascii=False)
                parts.append(Call(name=part.tool_name or "", arguments=arguments, state=state))
    reasoned = any(isinstance(part, Thought) and part.state.get("id") != "content" for part in parts)
    if call_ids and not reasoned and (response.provider_details or {}).get(BLANK_REASONING):
        parts.insert(0, Thought(text="", state={"id": "reasoning_content", "provider_name": response.provider_name}))
    return tuple(parts)


def history(request: Request, reference: str, model: Model) -> list[wire.ModelMessage]:
    """`reference` names `model`: it gets back its own reasoning, signatures and ids, and nobody else's."""
    messages: list[wire.ModelMessage] = []
    asked: list[wire.ModelRequestPart] = [wire.SystemPromptPart(request.system_text)]
    calls: dict[str, wire.ToolCallPart] = {}
    for message in request.messages:
        match message:
            case UserMessage():
                asked.append(wire.UserPromptPart(_content(message.text, message.images)))
            case ToolMessage(call, text, images):
                content = _content(text, images)
                asked.append(wire.ToolReturnPart(calls[call.id].tool_name, content, calls[call.id].tool_call_id))
            case AssistantMessage():
                own = message.model == reference
                kept = [(part, _wire_part(part, own)) for part in message.parts if _is_sent(part, own)]
                calls = {
                    part.id: sent
                    for part, sent in kept
                    if isinstance(part, Call) and isinstance(sent, wire.ToolCallPart)
                }
                messages += [wire.ModelRequest(asked)] if asked else []
                messages.append(
                    wire.ModelResponse(
                        [sent for _, sent in kept],
                        model_name=model.model_name if own else None,
                        provider_name=model.system if own else None,
                    )
                )
                asked = []
    return [*messages, wire.ModelRequest(asked)]


def _content(text: str, images: tuple[Image, ...]) -> str | list[str | wire.BinaryContent]:
    pictures = [wire.BinaryContent(base64.b64decode(each.base64), media_type=each.media_type) for each in images]
    return [text, *pictures] if pictures else text


def _is_sent(part: Part, own: bool) -> bool:
    match part:
        case Thought():
            return own
        case Words():  # Anthropic refuses blank text, but Gemini signs it
            return bool(part.text.strip()) or (own and "provider_details" in part.state)
    return True


def _wire_part(part: Part, own: bool) -> wire.ModelResponsePart:
    state = part.state if own else {}
    match part:
        case Words():
            return wire.TextPart(part.text, **state)
        case Thought():
            return wire.ThinkingPart(part.text, **state)
        case Call():
            # A made-up name with other characters would have every later request refused.
            name = re.sub(r"[^A-Za-z0-9_-]", "_", part.name)[:64]
            state = {"tool_call_id": part.id, **(state if name == part.name else {})}
            return wire.ToolCallPart(name, _sendable(part.arguments), **state)


def _sendable(arguments: str) -> str:
    """Arguments such as NaN parse, and then cannot be encoded. They go back as text, like those that do not parse."""
    try:
        json.dumps(json.loads(arguments or "{}"), allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return json.dumps({"INVALID_JSON": arguments})
    return arguments
