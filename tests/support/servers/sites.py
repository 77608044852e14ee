"""Loopback web sites."""

import json
import subprocess
import time
from dataclasses import dataclass

from support.servers.loopback_server import LoopbackServer, RawResponse


def html(body, head=""):
    return RawResponse(
        f"<html><head>{head}</head><body>{body}</body></html>".encode(),
        200,
        {"Content-Type": "text/html; charset=utf-8"},
    )


def as_json(value):
    return RawResponse(json.dumps(value).encode(), 200, {"Content-Type": "application/json"})


def redirect(to, status=302):
    return RawResponse(b"", status, {"Location": to})


def late(page, seconds=1.5):
    return lambda _: time.sleep(seconds) or page


def make_certificate(certificate, key):
    line = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=tides"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*line.split(), *more], check=True, capture_output=True)


@dataclass
class Visit:
    path: str
    headers: dict
    body: str


class Site(LoopbackServer):
    """A loopback site. Each of `pages` is HTML, a `RawResponse`, or a function of the `Visit`.

    A page is looked up first with the query string, and then without it.
    """

    def __init__(self):
        super().__init__()
        self.address = self.url.removeprefix("http://")
        self.pages, self.visits = {}, []

    def answer(self, path, headers, body):
        self.visits.append(
            visit := Visit(path, {k.lower(): v for k, v in headers.items()}, body.decode(errors="replace"))
        )
        page = self.pages.get(path) or self.pages.get(path.partition("?")[0], "Thank you.")
        page = page(visit) if callable(page) else page
        return html(page) if isinstance(page, str) else page
