"""A web site and a search engine on loopback, so that the tasks need no network. The search answers as SearXNG does."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

HOST = "127.0.0.1:9912"
URL = f"http://{HOST}"


@contextmanager
def serving(pages: Mapping[str, tuple[str, str]]) -> Iterator[None]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            path = urlsplit(self.path).path.strip("/")
            if path == "search":
                found = [{"url": f"{URL}/{at}", "title": x[0], "content": x[1]} for at, x in pages.items()]
                self._send("application/json", json.dumps({"results": found}))
            elif path in pages:
                title, text = map(escape, pages[path])
                self._send(
                    "text/html", f"<html><title>{title}</title><body><h1>{title}</h1><p>{text}</p></body></html>"
                )
            else:
                self.send_error(404)

        def _send(self, kind: str, text: str) -> None:
            self.send_response(200)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(body := text.encode())))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    host, _, port = HOST.partition(":")
    with ThreadingHTTPServer((host, int(port)), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
