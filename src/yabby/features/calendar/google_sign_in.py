"""`yabby google login --calendar`: signs the owner in to Google Calendar with OAuth's loopback flow (RFC 8252).

Google's sign-in with a code documents no scope for calendars. It is also meant for the agent's own account, while the
calendar is the owner's, so the two sign-ins keep separate keys.
"""

import json
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from dataclasses import replace
from hashlib import sha256
from urllib.parse import urlencode

from yabby.config.source import ConfigSource
from yabby.core.errors import YabbyError
from yabby.core.notices import Notice
from yabby.features.calendar.commands import print_added
from yabby.features.calendar.servers.google import GoogleLogin
from yabby.features.calendar.setup import CalendarSetup
from yabby.net.redirect_listener import LAST_PAGE, listening
from yabby.ui.terminal.output import translated, warn
from yabby.ui.terminal.sign_in import terminal_sign_in

CALENDAR_SCOPE = "https://www.googleapis.com/auth/calendar"

_HOW_TO_GET_A_CLIENT = Notice(
    "At https://console.cloud.google.com, turn on the CalDAV API, and make an OAuth client of the type “Desktop app”."
)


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
    async with listening(translated(LAST_PAGE)) as listener:
        listener.state = secrets.token_urlsafe(16)
        query = {
            "client_id": login.client_id,
            "redirect_uri": listener.origin,
            "response_type": "code",
            "scope": f"openid email {CALENDAR_SCOPE}",
            "state": listener.state,
            "code_challenge": urlsafe_b64encode(sha256(verifier.encode()).digest()).decode().rstrip("="),
            "code_challenge_method": "S256",
            "access_type": "offline",
            "prompt": "consent",
        }
        warn(Notice("Use the account whose calendar it is."))
        with terminal_sign_in() as show:
            show(f"{login.consent_url}?{urlencode(query)}", listener)
            fields = await listener.fields()
    if "code" not in fields:
        raise YabbyError(Notice("Nothing was saved: access to the calendar was not allowed."))
    return fields["code"], listener.origin
