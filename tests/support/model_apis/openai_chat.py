"""A fake of OpenAI's Chat Completions API."""

import json

from support.model_apis.base import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, ModelApi, need_tool_name, pieces, stream
from support.servers.loopback_server import need


def chunks(*deltas, finish="stop", model="test", usage=True):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": model, "provider": "Test"}
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    if not finish:
        return stream([{**head, "choices": [each]} for each in choices])
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    used = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
    }
    last = [{**head, "choices": [], "usage": used}] if usage else []
    return stream([*({**head, "choices": [each]} for each in choices), *last, "[DONE]"])


def piece(index=0, id=None, name=None, arguments="", **more):
    call = {"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}, **more}
    return {"tool_calls": [{key: value for key, value in call.items() if value is not None}]}


class OpenAIChat(ModelApi):
    api, key_header, path = "openai-chat", "Authorization", r"/v1/chat/completions"
    kimi = False
    """Whether to act like Kimi: call ids repeat between replies, and a message with calls needs `reasoning_content`."""

    def __init__(self, key):
        super().__init__(key)
        self.url += "/v1"

    def check(self, request):
        need(request.get("stream") and request["stream_options"]["include_usage"], "Expected a stream with usage.")
        need(not (self.kimi and {"temperature", "top_p"} & request.keys()), "Sampling fields are not allowed.")
        waiting = []
        for message in request["messages"]:
            if message["role"] == "tool":
                need(message["tool_call_id"] in waiting, "A tool message answers no call.")
                need(isinstance(message["content"], str), "A tool message holds only text.")
                waiting.remove(message["tool_call_id"])
                continue
            need(not waiting, "Each tool call must be followed by its tool message.")
            calls = message.get("tool_calls") or []
            need(message.get("content") or calls, "A message must not be empty.")
            need(not (self.kimi and calls) or "reasoning_content" in message, "reasoning_content is missing.")
            waiting = [each["id"] for each in calls]
            need(all(0 < len(each) <= 40 for each in waiting) and len(set(waiting)) == len(waiting), "Bad call ids.")
            for each in calls:
                need_tool_name(each["function"]["name"])
                need(isinstance(json.loads(each["function"]["arguments"]), dict), "Arguments must be an object.")
        need(not waiting, "Each tool call must be followed by its tool message.")

    def render(self, say, request):
        deltas = [{"role": "assistant"}]
        if say.thought is not None:
            deltas += [{"reasoning_content": each} for each in pieces(say.thought) or [""]]
        deltas += [{"content": each} for each in pieces(say.text)]
        for index, (name, arguments) in enumerate(say.calls):
            deltas.append(piece(index, f"functions.{name}:{index}" if self.kimi else f"call_{next(self.serial)}", name))
            deltas += [piece(index, arguments=each) for each in pieces(arguments)]
        finish = None if say.broken else "length" if say.cut else "tool_calls" if say.calls else "stop"
        return chunks(*deltas, finish="content_filter" if say.declined else finish, model=request["model"])

    def history(self, request):
        return request["messages"]

    def reasoning(self, request):
        return [each["reasoning_content"] for each in request["messages"] if each.get("reasoning_content")]
