"""`GoogleLogin`: the OAuth keys with which Google Calendar is reached, through its CalDAV interface."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from yabby.core.notices import Notice
from yabby.features.calendar.model import CalendarError
from yabby.net.http_clients import service_client

_PREFIX = "GOOGLE_CALENDAR_"


@dataclass(frozen=True)
class GoogleLogin:
    client_id: str
    client_secret: str = field(repr=False)
    refresh_token: str = field(repr=False)
    base_url: str
    """One server in place of all of Google's, or empty."""

    @classmethod
    def saved_in(cls, variables: Mapping[str, str]) -> "GoogleLogin":
        names = ("CLIENT_ID", "CLIENT_SECRET", "REFRESH_TOKEN", "BASE_URL")
        return cls(*(variables.get(_PREFIX + each, "") for each in names))

    @property
    def variables(self) -> dict[str, str]:
        """The keys as .env holds them."""
        keys = {"CLIENT_ID": self.client_id, "CLIENT_SECRET": self.client_secret, "REFRESH_TOKEN": self.refresh_token}
        return {_PREFIX + name: value for name, value in keys.items()}

    @property
    def consent_url(self) -> str:
        return f"{self.base_url or 'https://accounts.google.com'}/o/oauth2/v2/auth"

    def caldav_url(self, address: str) -> str:
        return f"{self.base_url or 'https://apidata.googleusercontent.com'}/caldav/v2/{quote(address)}/user"

    async def access_token(self) -> str:
        if not self.refresh_token:
            raise CalendarError(Notice("Nobody has signed in to Google. Run: yabby google login --calendar"))
        return str((await self.tokens(grant_type="refresh_token", refresh_token=self.refresh_token))["access_token"])

    async def tokens(self, **grant: str) -> dict[str, Any]:
        """Exchange a grant for tokens. Raises `CalendarError`."""
        import httpx2

        url = f"{self.base_url or 'https://oauth2.googleapis.com'}/token"
        try:
            async with service_client(url, timeout=30) as http:
                form = {"client_id": self.client_id, "client_secret": self.client_secret, **grant}
                answer = dict((await http.post(url, data=form)).json())
        except (httpx2.HTTPError, ValueError) as error:
            raise CalendarError(Notice("Google could not be reached: {why}", why=error)) from None
        if "access_token" not in answer:
            template = "Google refused the sign-in ({why}). Run: yabby google login --calendar"
            raise CalendarError(Notice(template, why=answer.get("error", "?")))
        return answer
