"""A fake of Google's Gemini API."""

import base64

from support.model_apis.base import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, ModelApi, need_tool_name, pieces, stream
from support.servers.loopback_server import need

SKIP = b"skip_thought_signature_validator"


def signature_of(part):
    return base64.urlsafe_b64decode(part.get("thoughtSignature", ""))


class Gemini(ModelApi):
    """Gemini's API. It signs the first call of each reply, gives calls no ids, and finishes them with STOP."""

    api, key_header, path = "gemini", "x-goog-api-key", r"/v1beta/models/[^/]+:streamGenerateContent\?alt=sse"

    def check(self, request):
        contents, waiting = request["contents"], []
        need(contents[0]["role"] == contents[-1]["role"] == "user", "The user must speak first and last.")
        for content in contents:
            need(content["parts"], "contents.parts must not be empty.")
            answered = [each["functionResponse"]["name"] for each in content["parts"] if "functionResponse" in each]
            need(answered == waiting, "Function responses must come straight after their calls, and match them.")
            calls = [each for each in content["parts"] if "functionCall" in each]
            waiting = [each["functionCall"]["name"] for each in calls]
            for name in waiting:
                need_tool_name(name)
            if calls:
                need(signature := signature_of(calls[0]), "Function call is missing a thought_signature.")
                need(signature == SKIP or self.signed.get(signature) == waiting[0], "Corrupted thought signature.")

    def render(self, say, request):
        parts = [{"text": each} for each in pieces(say.text)]
        for at, (name, arguments) in enumerate(say.calls):
            parts.append({"functionCall": {"name": name, "args": arguments}})
            if at == 0:
                self.signed[signature := b"\xfb\xff" + (say.thought or "").encode()] = name
                parts[-1]["thoughtSignature"] = base64.b64encode(signature).decode()
        head = {"modelVersion": "gemini-3.8-flash", "responseId": "r1"}
        events = [{**head, "candidates": [{"content": {"role": "model", "parts": [each]}}]} for each in parts]
        if not say.broken:
            usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
            usage |= {"cachedContentTokenCount": CACHED_TOKENS, "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS}
            last = {"content": {"role": "model", "parts": [{"text": ""}]}}
            last["finishReason"] = "SAFETY" if say.declined else "MAX_TOKENS" if say.cut else "STOP"
            events.append({**head, "candidates": [last], "usageMetadata": usage})
        return stream(events)

    def history(self, request):
        return [request["systemInstruction"], *request["contents"]]

    def reasoning(self, request):
        signatures = [signature_of(part) for each in request["contents"] for part in each["parts"]]
        return [each[2:].decode() for each in signatures if each[2:] and each != SKIP]
