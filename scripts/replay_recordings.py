"""Replays replies that were recorded from model vendors through yabby's adapters.

.venv/bin/python scripts/replay_recordings.py FOLDER

FOLDER holds VCR cassettes, such as those in pydantic-ai's repository under tests/models/cassettes. Each recorded reply
is served on loopback to the provider whose host it came from. The text, the calls and the token counts that yabby reads
must be those in the recording, and yabby must be able to send the reply back in a second request. A recorded error must
become a plain sentence that has the vendor's own words.
"""

import asyncio
import json
import re
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from yabby.core.prompt.request import AssistantMessage, Piece, Request, ToolMessage, UserMessage
from yabby.core.protocols import ModelError, Reply
from yabby.core.values import Call, Fault, Label, Section, Thought, ToolSpec, Words
from yabby.models.built_in_providers import BUILT_IN
from yabby.models.providers import Api, Provider
from yabby.models.remote import RemoteModel

_APIS: dict[str, Api] = {
    "/chat/completions": "openai-chat",
    "/responses": "openai-responses",
    "/messages": "anthropic",
    "/count_tokens": "anthropic",  # yabby never asks this, but its errors have the same form
    ":streamGenerateContent": "gemini",
}


@dataclass
class Recorded:
    provider: Provider
    model: str
    tools: list[str]
    status: int
    body: str

    @property
    def events(self) -> list[dict[str, Any]]:
        return [json.loads(x[5:]) for x in self.body.splitlines() if re.match(r"data: ?\{", x)]

    @property
    def error(self) -> dict[str, Any] | None:
        answers = self.events if self.status == 200 else [json.loads(self.body)]
        return next((each["error"] for each in answers if each.get("error")), None)


@dataclass
class Expected:
    """What a recording holds, read without any of yabby's code or its libraries."""

    text: str = ""
    calls: list[str] = field(default_factory=list)
    has_reasoning: bool = False
    input_tokens: int = 0

    def add(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "response.output_text.delta", "delta": text} | {
                "delta": {"type": "text_delta", "text": text}
            }:
                self.text += text
            case {"type": "response.output_item.done", "item": {"type": "function_call", "name": name}}:
                self.calls.append(name)
            case {"content_block": {"type": kind, **block}}:
                self.calls += [block["name"]] if kind == "tool_use" else []
                self.has_reasoning |= "thinking" in kind
            case {"candidates": [{"content": {"parts": parts}}]}:
                self.text += "".join(each.get("text", "") for each in parts if not each.get("thought"))
                self.calls += [each["functionCall"]["name"] for each in parts if "functionCall" in each]
            case {"choices": [{"delta": delta}]}:
                parts = [{"text": text}] if isinstance(text := delta.get("content") or "", str) else text
                self.text += "".join(each.get("text", "") for each in parts)
                self.calls += [name for x in delta.get("tool_calls") or [] if (name := x["function"].get("name"))]
                self.has_reasoning |= any(map(delta.get, ("reasoning", "reasoning_content"))) or "thinking" in parts[0]
        usage = event.get("usage") or (event.get("response") or {}).get("usage") or event.get("usageMetadata") or {}
        counts = (usage.get(each) for each in ("prompt_tokens", "input_tokens", "promptTokenCount"))
        self.input_tokens = next(filter(None, counts), self.input_tokens)


class Monitor:
    shown = ""

    def text(self, delta: str) -> None:
        self.shown += delta

    def __getattr__(self, name: str) -> Any:
        return lambda *_: None


def recordings_in(cassette: Path) -> Iterator[Recorded | None]:
    """Yield each reply, or None for a request of a kind that yabby never makes."""
    for each in yaml.safe_load(cassette.read_bytes())["interactions"]:
        address, asked, answer = (
            urlsplit(each["request"]["uri"]),
            each["request"].get("parsed_body") or {},
            each["response"],
        )
        api = next((api for ending, api in _APIS.items() if address.path.endswith(ending)), None)
        if not api or each["request"]["method"] != "POST":
            yield None
            continue
        provider = next(x for x in BUILT_IN.values() if urlsplit(x.base_url).hostname == address.hostname)
        model = asked.get("model") or address.path.rpartition("/")[2].partition(":")[0]
        tools, status = re.findall(r'"name": "(\w+)"', json.dumps(asked.get("tools", []))), answer["status"]["code"]
        body = answer["body"]["string"] if "body" in answer else json.dumps(answer["parsed_body"])
        if status == 200 and "parsed_body" in answer:
            body = _as_a_stream(answer["parsed_body"])
        yield Recorded(replace(provider, api=api, api_key="replay"), model, tools, status, body)


def _as_a_stream(completion: dict[str, Any]) -> str:
    """yabby always streams, so a whole chat completion is served as one chunk."""
    choice = completion["choices"][0]
    delta = choice.pop("message")
    delta["tool_calls"] = [{"index": at, **each} for at, each in enumerate(delta.get("tool_calls") or [])]
    return f"data: {json.dumps(completion | {'choices': [choice | {'delta': delta}]})}\n\ndata: [DONE]\n\n"


async def replay(recorded: Recorded) -> list[str]:
    """Return what is wrong."""
    requests: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            requests.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(recorded.status)
            self.send_header("Content-Type", "text/event-stream" if recorded.status == 200 else "application/json")
            self.end_headers()
            self.wfile.write(recorded.body.encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        model = RemoteModel(
            replace(recorded.provider, base_url=f"http://127.0.0.1:{server.server_port}"), recorded.model
        )
        try:
            return await _problems(recorded, model, requests)
        finally:
            await model.close()
            server.shutdown()


async def _problems(recorded: Recorded, model: RemoteModel, requests: list[str]) -> list[str]:
    system = Section(kind="instructions", name="instructions", text="Be brief.", label=Label.OWNER)
    tools = tuple(ToolSpec(name=x, description=x, parameters={"type": "object"}) for x in {*recorded.tools, "read"})
    question, monitor = UserMessage((Piece("message", "Hello"),)), Monitor()
    request, error = Request((system,), tools, (question,), (), Label.OWNER), recorded.error
    try:
        reply = await model.complete(request, monitor)
    except ModelError as failure:
        words = error and ((error.get("metadata") or {}).get("raw") or error["message"])
        is_plain = words and words in str(failure) and not re.search(r"status_code|\{'", str(failure))
        if error and "failed_generation" in error:  # the server has refused words in place of a call: ask again
            is_plain = failure.fault is Fault.EMPTY and "{" not in error["failed_generation"]
        return [] if is_plain else [f"it failed: {failure}"]
    if error:
        written = error.get("failed_generation")
        is_taken = written and _calls(reply) and all(each.name in written for each in _calls(reply))
        return [] if is_taken else ["the recorded error went unnoticed"]
    problems = list(_differences(recorded, reply, monitor.shown))
    said = AssistantMessage(reply.parts, f"{recorded.provider.name}/{recorded.model}")
    results = [ToolMessage(each, "A result.") for each in _calls(reply)]
    try:
        await model.complete(replace(request, messages=(question, said, *(results or [question]))), Monitor())
    except ModelError as failure:
        return [*problems, f"the second request failed: {failure}"]
    signatures = [each.state["signature"] for each in reply.parts if each.state.get("signature")]
    lost = [x for x in (*signatures, *(each.name for each in _calls(reply))) if json.dumps(x) not in requests[-1]]
    return [*problems, *(f"the second request lacks {each[:40]}" for each in lost)]


def _differences(recorded: Recorded, reply: Reply, shown: str) -> Iterator[str]:
    expected = Expected()
    for event in recorded.events:
        expected.add(event)
    if not (expected.text or expected.calls):
        yield "this script finds neither text nor a call in the recording"
    for name, text in (("stored", _text(reply)), ("streamed", shown)):
        if "".join(text.split()) != "".join(expected.text.split()):
            yield f"the {name} text is {text[:80]!r}, not {expected.text[:80]!r}"
    if (calls := [each.name for each in _calls(reply)]) != expected.calls:
        yield f"the calls are {calls}, not {expected.calls}"
    if expected.has_reasoning and not any(isinstance(each, Thought) for each in reply.parts):
        yield "the reasoning is lost"
    if expected.input_tokens and reply.usage.input_tokens < expected.input_tokens:
        yield f"{reply.usage.input_tokens} tokens were counted, not {expected.input_tokens}"


def _text(reply: Reply) -> str:
    return "".join(each.text for each in reply.parts if isinstance(each, Words))


def _calls(reply: Reply) -> list[Call]:
    return [each for each in reply.parts if isinstance(each, Call)]


async def main(folder: Path) -> int:
    counts: Counter[str] = Counter()
    for cassette in (cassettes := sorted(folder.rglob("*.yaml"))):
        for number, recorded in enumerate(recordings_in(cassette), 1):
            problems = await replay(recorded) if recorded else []
            counts["wrong" if problems else "right" if recorded else "never asked for by yabby"] += 1
            for each in problems:
                print(f"{cassette.relative_to(folder)}, reply {number}: {each}")
    print(f"{len(cassettes)} cassettes. Replies: {', '.join(f'{n} {name}' for name, n in counts.items())}")
    return int(bool(counts["wrong"]) or not counts["right"])


if __name__ == "__main__":
    sys.exit(asyncio.run(main(Path(sys.argv[1]))) if len(sys.argv) == 2 else __doc__)
