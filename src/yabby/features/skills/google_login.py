"""`yabby google login`: gets the keys that the built-in skill for YouTube and Google Drive needs.

With `--calendar` it signs in to Google Calendar instead.
"""

import getpass
import sys
from typing import Annotated, Any

from yabby.config.env_file import save_env
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.features.calendar.google_sign_in import sign_in_to_calendar
from yabby.features.calendar.setup import CalendarSetup
from yabby.net.http_clients import service_client
from yabby.store.store import Store
from yabby.ui.terminal.command import command, option
from yabby.ui.terminal.output import out, warn

GOOGLE_SKILL = "youtube-drive"

_OAUTH = "https://oauth2.googleapis.com"
# Google allows only a few scopes with a code. The second one reaches no file that yabby has not made.
_SCOPES = ("https://www.googleapis.com/auth/youtube", "https://www.googleapis.com/auth/drive.file")
_HOW_TO_GET_A_CLIENT = Notice(
    "At https://console.cloud.google.com, turn on the YouTube Data API and the Google Drive API, "
    "and make an OAuth client of the type “TVs and Limited Input devices”."
)


@command("google login")
async def login(
    config: ConfigSource,
    store: Store,
    clock: Clock,
    calendar_setup: CalendarSetup,
    for_calendar: Annotated[bool, option("--calendar", help="Sign in to your Google Calendar, in a browser.")] = False,
) -> None:
    """Sign in with a code, and save the keys."""
    if for_calendar:
        await sign_in_to_calendar(config, calendar_setup, _ask_for)
        store.audit.record("", Notice("sign in to Google"))
        return
    # The code is typed on any device, so this also works on a computer with no screen.
    saved, entry = config.current.saved, config.current.settings.skills.entries.get(GOOGLE_SKILL)
    base = (entry and entry.env.get("GOOGLE_API_URL")) or _OAUTH
    if not (saved.get("GOOGLE_CLIENT_ID") and saved.get("GOOGLE_CLIENT_SECRET")):
        warn(_HOW_TO_GET_A_CLIENT)
    client = {
        "client_id": saved.get("GOOGLE_CLIENT_ID") or _ask_for(Notice("The client's ID: ")),
        "client_secret": saved.get("GOOGLE_CLIENT_SECRET") or _ask_for(Notice("The client's secret: ")),
    }
    code = await _post(f"{base}/device/code", {"client_id": client["client_id"], "scope": " ".join(_SCOPES)})
    out(
        Notice(
            "Open {verification_url}, sign in with the agent's own account, and enter {user_code}",
            verification_url=code["verification_url"],
            user_code=code["user_code"],
        )
    )
    sys.stdout.flush()
    poll = {**client, "device_code": code["device_code"], "grant_type": "urn:ietf:params:oauth:grant-type:device_code"}
    pause, answer = code.get("interval", 5), {"error": "authorization_pending"}
    while "error" in answer:
        pause += 5 if answer["error"] == "slow_down" else 0
        await clock.sleep(pause)
        answer = await _post(f"{base}/token", poll)
    for name, value in {**client, "refresh_token": answer["refresh_token"]}.items():
        save_env(config.home.env, f"GOOGLE_{name.upper()}", value)
    store.audit.record("", Notice("sign in to Google"))
    out(
        Notice(
            "Signed in. The skill asks you at its first use, unless you run: yabby skills approve {name}",
            name=GOOGLE_SKILL,
        )
    )


def _ask_for(question: str) -> str:
    if not (answer := (getpass.getpass(question) if sys.stdin.isatty() else sys.stdin.readline()).strip()):
        raise UsageError(Notice("Nothing was saved: the client's ID and secret are both needed."))
    return answer


async def _post(url: str, fields: dict[str, str]) -> dict[str, Any]:
    import httpx2

    try:
        async with service_client(url, timeout=30) as http:
            answer = dict((await http.post(url, data=fields)).json())
    except (httpx2.HTTPError, ValueError) as error:
        raise YabbyError(Notice("Google could not be reached: {why}", why=error)) from None
    if (problem := answer.get("error") or answer.get("error_code")) not in (None, "authorization_pending", "slow_down"):
        raise YabbyError(
            Notice(
                "Nothing was saved. Google says: {why}. {answer}",
                why=problem,
                answer=answer.get("error_description", ""),
            )
        )
    return answer
