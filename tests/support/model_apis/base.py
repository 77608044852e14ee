"""What the fake model APIs share: scripted replies, streaming and key checks."""

import itertools
import json
import re
import time
from dataclasses import dataclass, field

from support.servers.loopback_server import LoopbackServer, RawResponse, RefusedError, need

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 600, 50


@dataclass
class ApiReply:
    """A reply, in no API's format yet. Each call is a name and arguments; string arguments are sent unchanged."""

    text: str = ""
    calls: list = field(default_factory=list)
    thought: str | None = None
    cut: bool = False
    """Whether the reply ends at the output limit."""
    broken: bool = False
    """Whether the stream ends cleanly before its closing event."""
    declined: bool = False
    """Whether the provider's content filter ends the reply."""


@dataclass
class EndlessReply:
    """A stream that begins as `say` does, and then repeats the event that holds AGAIN until the client hangs up."""

    say: ApiReply
    pause: float = 0.001
    filler: bytes | None = None
    """Bytes to repeat in place of the event that holds AGAIN."""


AGAIN = "~again~"
"""Marks the event that an `EndlessReply` repeats. It is exactly as long as one streamed piece."""


def use(tool, /, **arguments):
    return ApiReply(calls=[(tool, arguments)])


def error(status, message, code="error", **headers):
    body = {"type": "error", "error": {"type": code, "code": code, "status": code, "message": message}}
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return RawResponse(json.dumps(body).encode(), status, {"Content-Type": "application/json", **headers})


def stream(events, named=False):
    lines = [
        (f"event: {each['type']}\n" if named else "")
        + f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n"
        for each in events
    ]
    return RawResponse("".join(lines).encode(), 200, {"Content-Type": "text/event-stream"})


def pieces(value):
    text = value if isinstance(value, str) else json.dumps(value)
    return [text[at : at + 7] for at in range(0, len(text), 7)]


def need_tool_name(name):
    need(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"Invalid tool name {name!r}.")


class ModelApi(LoopbackServer):
    """A fake model API. Subclasses define `path`, `key_header`, `check(request)` and `render(say, request)`."""

    def __init__(self, key):
        super().__init__()
        self.key = key
        self.requests, self.refused, self.keys_seen, self.steps = [], [], [], []
        self.looks, self.look_steps = [], []
        """The second looks, which take no step of the script, and the texts that answer the next of them."""
        self.signed = {}
        """The reasoning that the server has issued and expects back unchanged, by signature or id."""
        self.serial = itertools.count(1)
        self.repeats, self._is_closed = 0, False
        self.models = []
        """The names in its list of models. With none, it has no such list."""
        self.documents = {}
        """The JSON that it answers a GET with, by path. These come before the list of models."""

    def close(self):
        self._is_closed = True
        super().close()

    def _endless(self, step, request):
        events = [each + b"\n\n" for each in self.render(step.say, request).body.split(b"\n\n")]
        at = next(at for at, each in enumerate(events) if AGAIN.encode() in each)
        again = events[at].replace(AGAIN.encode(), b"and so on " * 20) if step.filler is None else step.filler

        def more():
            while not self._is_closed:
                self.repeats += 1
                yield again
                time.sleep(step.pause)

        return RawResponse(b"".join(events[:at]), 200, {"Content-Type": "text/event-stream"}, more=more())

    def script(self, *steps):
        self.steps += [ApiReply(each) if isinstance(each, str) else each for each in steps]

    def _list_models(self, path, headers):
        is_gemini = self.key_header == "x-goog-api-key"
        if not self.models or not path.endswith("/v1beta/models" if is_gemini else "/v1/models"):
            return error(404, "Not found")
        if self.key and self.key not in (
            headers.get(x, "").removeprefix("Bearer ") for x in (self.key_header, "x-api-key")
        ):
            return error(401, "Incorrect API key provided.")
        listed = {"data": [{"id": each} for each in self.models]}
        if is_gemini:
            methods = {"supportedGenerationMethods": ["generateContent"]}
            listed = {"models": [{"name": f"models/{each}", **methods} for each in self.models]}
        return RawResponse(json.dumps(listed).encode(), 200, {"Content-Type": "application/json"})

    def answer(self, path, headers, body):
        if not body and (document := self.documents.get(path.partition("?")[0])):
            return RawResponse(json.dumps(document).encode(), 200, {"Content-Type": "application/json"})
        if path.startswith("/api/"):  # Ollama's own routes
            return error(404, "Not found")
        if not body:
            return self._list_models(path.partition("?")[0], headers)
        request = json.loads(body)
        if is_look := b" are data" in body and not request.get("tools"):
            self.looks.append(request)
        else:
            self.requests.append(request)
        self.keys_seen.append(headers.get(self.key_header, "").removeprefix("Bearer "))
        if self.key and self.keys_seen[-1] != self.key:
            return error(401, f"Incorrect API key provided: {self.keys_seen[-1]}")
        try:
            need(re.fullmatch(self.path, path), f"Unknown path {path}.")
            self.check(request)
        except RefusedError as refusal:
            self.refused.append(str(refusal))
            return error(400, str(refusal), "invalid_request_error")
        if is_look:  # as `ScriptedModel` does, it lets interrupted work go on, and is of no use for any other question
            answer = self.look_steps.pop(0) if self.look_steps else '{"wants": "continue"}'
            return self.render(ApiReply(answer), request)
        step = self.steps.pop(0) if self.steps else ApiReply("OK.")
        if isinstance(step, EndlessReply):
            return self._endless(step, request)
        return step if isinstance(step, RawResponse) else self.render(step, request)
