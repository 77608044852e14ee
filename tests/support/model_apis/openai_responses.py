"""A fake of OpenAI's Responses API."""

from support.model_apis.base import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, ModelApi, need_tool_name, pieces, stream
from support.servers.loopback_server import need


class OpenAIResponses(ModelApi):
    api, key_header, path = "openai-responses", "Authorization", r"/v1/responses"

    def __init__(self, key):
        super().__init__(key)
        self.url += "/v1"

    def check(self, request):
        need(request.get("stream"), "Expected a stream.")
        items, waiting = request["input"], set()
        for at, item in enumerate(items):
            kind = item.get("type", "message")
            if kind == "reasoning":
                need(item["id"] in self.signed, f"Item with id {item['id']} not found.")
                need(self.signed[item["id"]] == item.get("encrypted_content"), "The encrypted content is invalid.")
                follows = items[at + 1] if items[at + 1 :] else {}
                need(follows.get("id") in self.signed, "A reasoning item came without its required following item.")
            elif kind == "function_call":
                need_tool_name(item["name"])
                need(0 < len(item["call_id"]) <= 64, "Invalid call_id.")
                waiting.add(item["call_id"])
            elif kind == "function_call_output":
                need(item["call_id"] in waiting, "No tool call found for a function call output.")
                waiting.remove(item["call_id"])
            elif item["role"] == "user":
                need(not waiting, "No tool output found for a function call.")
            elif item.get("id") in self.signed:
                need(item.get("phase") == self.signed[item["id"]], "The message's phase must be kept.")
        need(not waiting, "No tool output found for a function call.")

    def render(self, say, request):
        head = {"id": f"resp_{next(self.serial)}", "object": "response", "created_at": 1, "model": request["model"]}
        head |= {"output": [], "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
        events, output = [{"type": "response.created", "response": {**head, "status": "in_progress"}}], []

        def add(begun, done, delta_type, parts):
            place = {"output_index": len(output), "item_id": done["id"], "content_index": 0, "summary_index": 0}
            events.append({"type": "response.output_item.added", **place, "item": {**done, **begun}})
            events.extend({"type": delta_type, **place, "delta": each, "logprobs": []} for each in parts)
            events.append({"type": "response.output_item.done", **place, "item": done})
            output.append(done)

        if say.thought is not None:
            item = {"type": "reasoning", "id": f"rs_{next(self.serial)}", "summary": []}
            if "reasoning.encrypted_content" in request.get("include", []):
                self.signed[item["id"]] = item["encrypted_content"] = f"sealed {say.thought}"
            add({"encrypted_content": "not the final one"}, item, "", [])
        if say.text:
            item = {"type": "message", "id": f"msg_{next(self.serial)}", "role": "assistant", "status": "completed"}
            self.signed[item["id"]] = item["phase"] = "commentary" if say.calls else "final_answer"
            item["content"] = [{"type": "output_text", "text": say.text, "annotations": []}]
            add({"content": []}, item, "response.output_text.delta", pieces(say.text))
        for name, arguments in say.calls:
            number = next(self.serial)
            item = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}", "name": name}
            self.signed[item["id"]] = None
            item["arguments"] = "".join(pieces(arguments))
            add({"arguments": ""}, item, "response.function_call_arguments.delta", pieces(arguments))
        usage = {
            "input_tokens": INPUT_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        status = "incomplete" if say.cut or say.declined else "completed"
        ending = {**head, "status": status, "output": output, "usage": usage}
        reason = "content_filter" if say.declined else "max_output_tokens"
        ending["incomplete_details"] = {"reason": reason} if status == "incomplete" else None
        events += [] if say.broken else [{"type": f"response.{status}", "response": ending}]
        return stream([{**each, "sequence_number": at} for at, each in enumerate(events)], named=True)

    def history(self, request):
        return [request.get("instructions"), *request["input"]]

    def reasoning(self, request):
        sealed = [each["encrypted_content"] for each in request["input"] if each.get("type") == "reasoning"]
        return [each.removeprefix("sealed ") for each in sealed]
