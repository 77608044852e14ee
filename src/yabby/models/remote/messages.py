"""Converts between yabby's messages and pydantic-ai's. The journal holds only yabby's, so the library may change."""

import base64
import json
import re

from pydantic_ai import messages as wire
from pydantic_ai.models import Model
from pydantic_core import to_jsonable_python

from yabby.core.prompt.request import AssistantMessage, Request, ToolMessage, UserMessage
from yabby.core.values import Call, Image, Part, Thought, Words

BLANK_REASONING = "yabby_blank_reasoning"
"""The mark of a reply whose `reasoning_content` was "". Kimi and DeepSeek want even that sent back."""

_STATE = ("id", "signature", "provider_name", "provider_details", "tool_call_id")


def parts_of(response: wire.ModelResponse) -> tuple[Part, ...]:
    parts: list[Part] = []
    call_ids: set[str] = set()
    for part in response.parts:
        state = {name: to_jsonable_python(value) for name in _STATE if (value := getattr(part, name, None))}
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
    """Convert a request for the model named `reference`, which gets back only its own reasoning, signatures and ids."""
    messages: list[wire.ModelMessage] = []
    pending: list[wire.ModelRequestPart] = [wire.SystemPromptPart(request.system_text)]
    calls: dict[str, wire.ToolCallPart] = {}
    for message in request.messages:
        match message:
            case UserMessage():
                pending.append(wire.UserPromptPart(_content(message.text, message.images)))
            case ToolMessage(call, text, images):
                content = _content(text, images)
                pending.append(wire.ToolReturnPart(calls[call.id].tool_name, content, calls[call.id].tool_call_id))
            case AssistantMessage():
                is_own = message.model == reference
                kept = [(part, _wire_part(part, is_own)) for part in message.parts if _is_sent(part, is_own)]
                calls = {x.id: sent for x, sent in kept if isinstance(x, Call) and isinstance(sent, wire.ToolCallPart)}
                messages += [wire.ModelRequest(pending)] if pending else []
                name, system = (model.model_name, model.system) if is_own else (None, None)
                messages.append(wire.ModelResponse([sent for _, sent in kept], model_name=name, provider_name=system))
                pending = []
    return [*messages, wire.ModelRequest(pending)]


def _content(text: str, images: tuple[Image, ...]) -> str | list[str | wire.BinaryContent]:
    pictures = [wire.BinaryContent(base64.b64decode(each.base64), media_type=each.media_type) for each in images]
    return [text, *pictures] if pictures else text


def _is_sent(part: Part, is_own: bool) -> bool:
    match part:
        case Thought():
            return is_own
        case Words():  # Anthropic refuses blank text, but Gemini signs it
            return bool(part.text.strip()) or (is_own and "provider_details" in part.state)
    return True


def _wire_part(part: Part, is_own: bool) -> wire.ModelResponsePart:
    state = part.state if is_own else {}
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
    """Wrap arguments that are not valid JSON as text. That includes NaN, which parses but cannot be encoded."""
    try:
        json.dumps(json.loads(arguments or "{}"), allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return json.dumps({"INVALID_JSON": arguments})
    return arguments
