"""`yabby google login --calendar`: signs the owner in to Google Calendar with OAuth's loopback flow (RFC 8252).

Google's sign-in with a code documents no scope for calendars. It is also meant for the agent's own account, while the
calendar is the owner's, so the two sign-ins keep separate keys.
"""

import asyncio
import json
import os
import secrets
import sys
import threading
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from hashlib import sha256
from urllib.parse import parse_qsl, urlencode

from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.features.calendar.commands import print_added
from yabby.features.calendar.servers.google import GoogleLogin
from yabby.features.calendar.setup import CalendarSetup
from yabby.ui.terminal.output import out, translated, warn

CALENDAR_SCOPE = "https://www.googleapis.com/auth/calendar"
MAX_MINUTES = 10

_HOW_TO_GET_A_CLIENT = Notice(
    "At https://console.cloud.google.com, turn on the CalDAV API, and make an OAuth client of the type “Desktop app”."
)
_PAGE_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n"


async def sign_in_to_calendar(config: ConfigSource, setup: CalendarSetup, ask: Callable[[str], str]) -> None:
    """Sign in, try the account's calendars, and save it. `ask` gets a secret from the owner."""
    login = GoogleLogin.saved_in(config.current.saved)
    if not (login.client_id and login.client_secret):
        warn(_HOW_TO_GET_A_CLIENT)
        login = replace(
            login, client_id=ask(Notice("The client's ID: ")), client_secret=ask(Notice("The client's secret: "))
        )
    verifier = secrets.token_urlsafe(64)
    code, redirect = await _consent(login, verifier)
    tokens = await login.tokens(
        grant_type="authorization_code", code=code, redirect_uri=redirect, code_verifier=verifier
    )
    if CALENDAR_SCOPE not in tokens.get("scope", "").split() or not {"refresh_token", "id_token"} <= tokens.keys():
        raise YabbyError(Notice("Nothing was saved: access to the calendar was not allowed."))
    # The token came straight from Google, so its signature needs no check.
    address = json.loads(urlsafe_b64decode(tokens["id_token"].split(".")[1] + "=="))["email"]
    print_added(await setup.add_google(address, replace(login, refresh_token=tokens["refresh_token"])))


async def _consent(login: GoogleLogin, verifier: str) -> tuple[str, str]:
    """Send the owner to Google's consent page. Return the code that it gives, and the address that it was sent to."""
    state, loop, addresses = secrets.token_urlsafe(16), asyncio.get_running_loop(), asyncio.Queue[str]()

    async def answer_browser(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, IndexError, asyncio.LimitOverrunError):
            target = (await reader.readuntil(b"\r\n\r\n")).decode(errors="replace").split()[1]
            writer.write(
                _PAGE_HEAD + translated(Notice("You can close this page, and go back to the terminal.")).encode()
            )
            await writer.drain()
            if state in target:  # browsers also ask for an icon
                addresses.put_nowait(target)

    with closing(await asyncio.start_server(answer_browser, "127.0.0.1", 0)) as server:
        redirect = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        query = {
            "client_id": login.client_id,
            "redirect_uri": redirect,
            "response_type": "code",
            "scope": f"openid email {CALENDAR_SCOPE}",
            "state": state,
            "code_challenge": urlsafe_b64encode(sha256(verifier.encode()).digest()).decode().rstrip("="),
            "code_challenge_method": "S256",
            "access_type": "offline",
            "prompt": "consent",
        }
        template = (
            "Open this address, and sign in with the account whose calendar it is:\n{url}\n"
            "If the browser is on another computer, its last page fails to load. Paste that page's address here."
        )
        out(Notice(template, url=f"{login.consent_url}?{urlencode(query)}"))
        sys.stdout.flush()
        _on_each_input_line(lambda line: loop.call_soon_threadsafe(addresses.put_nowait, line))
        try:
            async with asyncio.timeout(MAX_MINUTES * 60):
                while (fields := dict(parse_qsl((await addresses.get()).partition("?")[2]))).get("state") != state:
                    warn(Notice("That is not the address that this sign-in has led to. Paste all of it."))
        except TimeoutError:
            raise YabbyError(Notice("Nothing was saved: nobody signed in within {n} minutes.", n=MAX_MINUTES)) from None
    if "code" not in fields:
        raise YabbyError(Notice("Nothing was saved: access to the calendar was not allowed."))
    return fields["code"], redirect


def _on_each_input_line(use: Callable[[str], object]) -> None:
    """Read standard input in a thread. It bypasses `sys.stdin`, whose lock would keep Python from exiting."""

    def read() -> None:
        with suppress(OSError, RuntimeError), os.fdopen(0, "rb", buffering=0, closefd=False) as lines:
            for line in filter(None, map(bytes.strip, lines)):
                use(line.decode(errors="replace"))

    threading.Thread(target=read, daemon=True).start()
