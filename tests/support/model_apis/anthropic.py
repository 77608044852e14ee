"""A fake of Anthropic's Messages API."""

import json
import re

from support.model_apis.base import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, ModelApi, need_tool_name, pieces, stream
from support.servers.loopback_server import need


def unmarked(value):
    """Remove cache marks, which may move between requests and are not part of the prefix."""
    if isinstance(value, dict):
        return {key: unmarked(each) for key, each in value.items() if key != "cache_control"}
    return [unmarked(each) for each in value] if isinstance(value, list) else value


class Anthropic(ModelApi):
    """Anthropic's API. As with its newest models, a signature covers the system prompt, tools and earlier messages."""

    api, key_header, path = "anthropic", "Authorization", r"/v1/messages(\?beta=true)?"

    def check(self, request):
        messages = request["messages"]
        need(request.get("max_tokens") and request.get("stream"), "max_tokens: Field required.")
        need("temperature" not in request, "temperature is not supported.")
        need(json.dumps(request).count('"cache_control"') <= 4, "At most 4 blocks may have cache_control.")
        need(messages[0]["role"] == messages[-1]["role"] == "user", "The user must speak first and last.")
        waiting, seen = [], set()
        for at, message in enumerate(messages):
            blocks = message["content"]
            need(message["role"] in ("user", "assistant") and blocks, "A message must have content.")
            need(all(each["text"].strip() for each in blocks if each["type"] == "text"), "Text must not be blank.")
            answered = [each["tool_use_id"] for each in blocks if each["type"] == "tool_result"]
            need(sorted(answered) == sorted(waiting), "Each tool_use needs its tool_result in the next message.")
            need(all(each["type"] == "tool_result" for each in blocks[: len(answered)]), "Results must come first.")
            waiting = [each["id"] for each in blocks if each["type"] == "tool_use"]
            for each in blocks:
                if each["type"] == "tool_use":
                    need(re.fullmatch(r"[a-zA-Z0-9_-]+", each["id"]) and each["id"] not in seen, "Bad tool_use id.")
                    need_tool_name(each["name"])
                    seen.add(each["id"])
                if each["type"] == "thinking":
                    original = (each["thinking"], self._prefix(request, at))
                    need(self.signed.get(each["signature"]) == original, "Invalid `signature` in `thinking` block")
                    need(blocks[1] == {"type": "redacted_thinking", "data": each["signature"]}, "A block was modified.")

    def _prefix(self, request, length):
        return unmarked([request["model"], request["system"], request["tools"], request["messages"][:length]])

    def render(self, say, request):
        usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS - 100, "output_tokens": 1}
        usage |= {"cache_read_input_tokens": CACHED_TOKENS, "cache_creation_input_tokens": 100}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": request["model"], "content": []}
        events, blocks = [{"type": "message_start", "message": {**message, "usage": usage}}, {"type": "ping"}], []
        if say.thought is not None:
            signature = f"signature{next(self.serial)}"
            self.signed[signature] = (say.thought, self._prefix(request, len(request["messages"])))
            deltas = [{"type": "thinking_delta", "thinking": each} for each in pieces(say.thought)]
            deltas.append({"type": "signature_delta", "signature": signature})
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
            blocks.append(({"type": "redacted_thinking", "data": signature}, []))
        if say.text:
            blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": x} for x in pieces(say.text)]))
        for name, arguments in say.calls:
            start = {"type": "tool_use", "id": f"toolu_{next(self.serial)}", "name": name, "input": {}}
            blocks.append((start, [{"type": "input_json_delta", "partial_json": each} for each in pieces(arguments)]))
        for index, (start, deltas) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [{"type": "content_block_delta", "index": index, "delta": each} for each in deltas]
            events.append({"type": "content_block_stop", "index": index})
        if not say.broken:
            reason = "max_tokens" if say.cut else "tool_use" if say.calls else "end_turn"
            ending = {
                "delta": {"stop_reason": "refusal" if say.declined else reason},
                "usage": {"output_tokens": OUTPUT_TOKENS},
            }
            events += [{"type": "message_delta", **ending}, {"type": "message_stop"}]
        return stream(events, named=True)

    def history(self, request):
        return unmarked([request["system"], *request["messages"]])

    def reasoning(self, request):
        return [block["thinking"] for each in request["messages"] for block in each["content"] if "thinking" in block]
