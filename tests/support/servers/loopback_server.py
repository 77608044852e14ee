"""The threaded HTTP server on loopback that most fake services are built on."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class RawResponse:
    body: bytes
    status: int = 200
    headers: dict = field(default_factory=dict)
    seconds: float = 0
    """The time over which the body's lines are sent."""
    more: Iterator[bytes] | None = None
    """More chunks to send after the body."""


class RefusedError(Exception):
    pass


def need(holds, message):
    """Refuse the current request with `message` unless `holds` is true."""
    if not holds:
        raise RefusedError(message)


class LoopbackServer:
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
