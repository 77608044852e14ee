"""The one scripted model that every agent is given. It speaks OpenAI's Chat Completions, on loopback.

It keeps no place in a script. The request itself shows how far a script has come, so a call that an agent makes in the
background cannot use up a step.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

PORT = 9911
URL = f"http://127.0.0.1:{PORT}/v1"
UNASKED = "Nothing to do."


@dataclass(frozen=True)
class Script:
    """The calls are made one at a time, and then the reply is given."""

    reply: str
    calls: tuple[tuple[str, dict[str, str]], ...] = ()
    seconds: float = 0


@dataclass(frozen=True)
class Asked:
    at: float
    body: bytes
    message: dict[str, Any]
    is_scripted: bool


@dataclass
class Model:
    tools: Mapping[str, str] = field(default_factory=dict)
    """What the agent calls `read` and `write`."""
    scripts: dict[str, Script] = field(default_factory=dict)
    """By the owner's message."""
    log: list[Asked] = field(default_factory=list)

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        app = web.Application(client_max_size=2**26)
        app.add_routes([web.post("/v1/chat/completions", self._complete), web.get("/v1/models", self._list)])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", PORT, backlog=1024).start()
        try:
            yield
        finally:
            await runner.cleanup()

    async def _list(self, request: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [{"id": "mock", "object": "model"}]})

    def _next(self, asked: dict[str, Any]) -> tuple[dict[str, Any], Script | None]:
        step = 0
        for message in reversed(asked["messages"] if asked.get("tools") else []):
            if message["role"] == "assistant":
                if not message.get("tool_calls"):
                    break
                step += 1
            elif message["role"] == "user" and (script := self._script_of(message["content"])):
                if step >= len(script.calls):
                    return {"content": script.reply}, script
                name, arguments = script.calls[step]
                function = {"name": self.tools[name], "arguments": json.dumps(arguments, ensure_ascii=False)}
                call = {"index": 0, "id": f"call_{len(self.log)}", "type": "function", "function": function}
                return {"content": None, "tool_calls": [call]}, script
        return {"content": UNASKED}, None

    def _script_of(self, content: str | list[dict[str, str]]) -> Script | None:
        text = content if isinstance(content, str) else "".join(each.get("text", "") for each in content)
        return next((script for words, script in self.scripts.items() if words in text), None)

    async def _complete(self, request: web.Request) -> web.Response:
        at, body = time.perf_counter(), await request.read()
        asked = json.loads(body)
        message, script = self._next(asked)
        self.log.append(Asked(at, body, message, bool(script)))
        if script and script.seconds:
            await asyncio.sleep(script.seconds)
        message, reason = {"role": "assistant", **message}, "tool_calls" if "tool_calls" in message else "stop"
        head = {"id": f"chatcmpl-{len(self.log)}", "created": int(time.time()), "model": asked["model"]}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 10, "total_tokens": len(body) // 4 + 10}
        if not asked.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": reason}
            return web.json_response({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
        chunks = [
            {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
            {"choices": [], "usage": usage},
        ]
        lines = [json.dumps({**head, "object": "chat.completion.chunk", **each}) for each in chunks]
        text = "".join(f"data: {each}\n\n" for each in [*lines, "[DONE]"])
        return web.Response(text=text, content_type="text/event-stream")
