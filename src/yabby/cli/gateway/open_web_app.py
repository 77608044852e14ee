"""`yabby open`: gets a login link from the gateway, and opens it in a browser."""

import asyncio
import os
import sys
import webbrowser
from typing import Annotated
from urllib.parse import urlsplit

from yabby.app.remote import Remote
from yabby.cli.gateway import detached
from yabby.cli.gateway.control import ask_gateway
from yabby.config import loader
from yabby.config.gateway_endpoint import OlderGatewayError
from yabby.config.home import Home
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.ui.terminal.command import Json, command, option
from yabby.ui.terminal.output import out, print_json, warn


@command("open", opens_home=False)
def run(
    home: Home,
    only_print: Annotated[bool, option("--print", help="Print the link, and open no browser.")] = False,
    at: Annotated[
        str | None, option("--at", "ADDRESS", "Print a link for a device that reaches the gateway there.")
    ] = None,
    as_json: Json = False,
) -> None:
    was_running = bool(found := Remote.find(home))
    remote = found or detached.start(home)
    address = _address(at, remote.port, home) if at else remote.url
    try:
        link = address + asyncio.run(ask_gateway(remote, "login"))["path"]
    except UsageError:
        raise YabbyError(Notice.of(OlderGatewayError())) from None
    if as_json:
        print_json({"url": link, "pid": remote.pid, "started": not was_running})
        return
    if not was_running:
        warn(
            Notice(
                "Started the gateway, as process {pid}. `yabby service install` keeps it running for good.",
                pid=remote.pid,
            )
        )
    out(link)
    sys.stdout.flush()
    if only_print or at or not (_has_a_screen() and webbrowser.open(link)):
        warn(Notice("Open that link in a browser. It works once, within ten minutes."))


def _address(given: str, port: int, home: Home) -> str:
    """Return the URL for `--at`. A host name alone gets the gateway's own port."""
    try:
        parts = urlsplit(given.strip() if "://" in given else f"//{given.strip()}")
        own_port = "" if parts.scheme or parts.port else f":{port}"
        if not parts.hostname or parts.scheme not in ("", "http", "https"):
            raise ValueError
    except ValueError:
        raise UsageError(Notice("--at takes an address such as 192.168.1.5 or https://yabby.example.")) from None
    address = f"{parts.scheme or 'http'}://{parts.netloc}{own_port}".lower()
    settings = loader.load(home, os.environ).settings.gateway
    if settings.host in ("127.0.0.1", "localhost", "::1") and address not in settings.allow_origins:
        advice = Notice("Set gateway.host or, behind a proxy, add {address} to gateway.allow_origins.", address=address)
        warn(Notice("The gateway listens only on this computer. {advice}", advice=advice))
    return address


def _has_a_screen() -> bool:
    """Without a screen, `webbrowser` might start a text browser, which would use the link up."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
