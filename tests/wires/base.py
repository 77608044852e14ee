import itertools
import json
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 600, 50


@dataclass
class Say:
    """A reply, in no format yet. Each call is a name and arguments; arguments in a string are sent as they are."""

    text: str = ""
    calls: list = field(default_factory=list)
    thought: str | None = None
    cut: bool = False
    """It ends at the output limit."""
    broken: bool = False
    """The stream ends, cleanly, before its closing event."""
    declined: bool = False
    """The provider's filter ends it."""


@dataclass
class Raw:
    body: bytes
    status: int = 200
    headers: dict = field(default_factory=dict)
    seconds: float = 0
    """Its lines are spread over this time."""
    more: Iterator[bytes] | None = None
    """What follows the body."""


@dataclass
class Endless:
    """A stream that begins as `say` does, and then repeats the event that holds AGAIN until the client hangs up."""

    say: Say
    pause: float = 0.001
    filler: bytes | None = None
    """Sent in place of that event."""


AGAIN = "~again~"
"""It is as long as a piece."""


def use(tool, /, **arguments):
    return Say(calls=[(tool, arguments)])


def error(status, message, code="error", **headers):
    body = {"type": "error", "error": {"type": code, "code": code, "status": code, "message": message}}
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Raw(json.dumps(body).encode(), status, {"Content-Type": "application/json", **headers})


def stream(events, named=False):
    lines = [
        (f"event: {each['type']}\n" if named else "")
        + f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n"
        for each in events
    ]
    return Raw("".join(lines).encode(), 200, {"Content-Type": "text/event-stream"})


def pieces(value):
    text = value if isinstance(value, str) else json.dumps(value)
    return [text[at : at + 7] for at in range(0, len(text), 7)]


class RefusedError(Exception):
    pass


def need(holds, message):
    if not holds:
        raise RefusedError(message)


def need_tool_name(name):
    need(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"Invalid tool name {name!r}.")


class Server:
    def __init__(self):
        answer = self.answer

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                reply = answer(self.path, self.headers, self.rfile.read(int(self.headers.get("Content-Length", 0))))
                if reply is None:  # it hangs up without an answer
                    self.close_connection = True
                    return
                self.send_response(reply.status)
                length = 2**40 if getattr(reply, "more", None) else len(reply.body)
                for name, value in {**reply.headers, "Content-Length": length}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                body = b"" if self.command == "HEAD" else reply.body
                for line in (lines := body.splitlines(keepends=True) if reply.seconds else [body]):
                    self.wfile.write(line)
                    time.sleep(reply.seconds / len(lines))
                for chunk in getattr(reply, "more", None) or ():
                    self.wfile.write(chunk)

            do_GET = do_HEAD = do_PUT = do_POST

            def log_message(self, *_):
                pass

        class Listener(ThreadingHTTPServer):
            request_queue_size = 256

            def handle_error(self, *_):
                pass  # tests kill their clients

        self._listener = Listener(("127.0.0.1", 0), Handler)
        self.port = self._listener.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, path, headers, body):
        raise NotImplementedError

    def close(self):
        self._listener.shutdown()
        self._listener.server_close()


class Wire(Server):
    """Subclasses give `path`, `key_header`, `check(request)` and `render(say, request)`."""

    def __init__(self, key):
        super().__init__()
        self.key = key
        self.requests, self.refused, self.keys_seen, self.steps = [], [], [], []
        self.signed = {}
        """What it has handed out and wants back, by signature or id."""
        self.serial = itertools.count(1)
        self.repeats, self._is_closed = 0, False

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

        return Raw(b"".join(events[:at]), 200, {"Content-Type": "text/event-stream"}, more=more())

    def script(self, *steps):
        self.steps += [Say(each) if isinstance(each, str) else each for each in steps]

    def answer(self, path, headers, body):
        if path.startswith("/api/"):  # Ollama's own routes
            return error(404, "Not found")
        request = json.loads(body)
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
        step = self.steps.pop(0) if self.steps else Say("OK.")
        if isinstance(step, Endless):
            return self._endless(step, request)
        return step if isinstance(step, Raw) else self.render(step, request)
