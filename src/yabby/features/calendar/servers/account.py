"""`CalendarAccount`: one `[calendars.NAME]` table, with its secrets."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from yabby.config.loader import Config
from yabby.features.calendar.servers.google import GoogleLogin


@dataclass(frozen=True)
class CalendarAccount:
    name: str
    url: str = field(repr=False)
    """Empty if the variable that should hold it is not set."""
    is_feed: bool
    username: str | None
    password: str = field(repr=False)
    google: GoogleLogin | None
    addresses: tuple[str, ...]
    """The owner's mail addresses, as far as the settings tell."""
    default: str | None

    @property
    def host(self) -> str:
        """The only part of the address that may be shown."""
        return urlsplit(self.url).hostname or ""


def accounts_in(config: Config) -> list[CalendarAccount]:
    accounts = []
    for name, table in config.settings.calendars.items():
        google = GoogleLogin.saved_in(config.saved) if table.google else None
        addresses = (table.email, table.username, config.settings.mail.address)
        account = CalendarAccount(
            name=name,
            url=google.caldav_url(table.username or "") if google else table.http_url,
            is_feed=table.is_feed,
            username=table.username,
            password=table.password or "",
            google=google,
            addresses=tuple(each.lower() for each in addresses if each and "@" in each),
            default=table.default,
        )
        accounts.append(account)
    return accounts
