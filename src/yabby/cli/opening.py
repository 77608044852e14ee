"""`yabby open`."""

import asyncio
import os
import sys
import webbrowser
from urllib.parse import urlsplit

from yabby.app import config
from yabby.app.endpoint import OlderGatewayError
from yabby.app.home import Home
from yabby.app.remote import Remote
from yabby.cli import detached, running
from yabby.cli.output import out, print_json, warn
from yabby.core.errors import UsageError, YabbyError


def run(only_print: bool, at: str | None, as_json: bool) -> None:
    home = Home.of(os.environ)
    was_running = bool(found := Remote.find(home))
    remote = found or detached.start(home)
    address = _address(at, remote.port, home) if at else remote.url
    try:
        link = address + asyncio.run(running.ask(remote, "login"))["path"]
    except UsageError:
        raise YabbyError(str(OlderGatewayError())) from None
    if as_json:
        print_json({"url": link, "pid": remote.pid, "started": not was_running})
        return
    if not was_running:
        warn(f"Started the gateway, as process {remote.pid}. `yabby service install` keeps it running for good.")
    out(link)
    sys.stdout.flush()
    if only_print or at or not (_has_a_screen() and webbrowser.open(link)):
        warn("Open that link in a browser. It works once, within ten minutes.")


def _address(given: str, port: int, home: Home) -> str:
    """A name alone means the gateway's own port there."""
    try:
        parts = urlsplit(given.strip() if "://" in given else f"//{given.strip()}")
        own_port = f":{port}" * (not parts.scheme and not parts.port)
        if not parts.hostname or parts.scheme not in ("", "http", "https"):
            raise ValueError
    except ValueError:
        raise UsageError("--at takes an address such as 192.168.1.5 or https://yabby.example.") from None
    address, table = (
        f"{parts.scheme or 'http'}://{parts.netloc}{own_port}".lower(),
        config.load(home, os.environ).settings.gateway,
    )
    if table.host in ("127.0.0.1", "localhost", "::1") and address not in table.allow_origins:
        warn(
            f"The gateway listens only on this computer. Set gateway.host or, "
            f"behind a proxy, add {address} to gateway.allow_origins."
        )
    return address


def _has_a_screen() -> bool:
    """Without one, a text browser might be started, and use the link up."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
