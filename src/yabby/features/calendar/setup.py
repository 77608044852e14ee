"""`CalendarSetup`: tries calendar accounts, and adds and removes them. Nothing is saved that has not worked."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import count

from yabby.config import loader
from yabby.config.env_file import save_env
from yabby.config.loader import Config
from yabby.config.source import ConfigSource
from yabby.config.toml_edits import remove_table, save_table, with_table
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.core.protocols import Clock
from yabby.features.calendar.ical.client import IcalWorker
from yabby.features.calendar.model import CalendarError, TimeSpan
from yabby.features.calendar.servers.account import CalendarAccount, accounts_in
from yabby.features.calendar.servers.google import GoogleLogin
from yabby.features.calendar.source import CalendarSource

DAYS_TRIED = 30


@dataclass(frozen=True)
class CalendarReport:
    name: str
    writable: bool
    events: int
    """How many it has in the next `DAYS_TRIED` days."""
    warning: str | None


@dataclass(frozen=True)
class AccountReport:
    """What trying an account has shown. It holds no secret."""

    name: str
    host: str
    calendars: list[CalendarReport] = field(default_factory=list)
    problem: str | None = None

    @property
    def in_words(self) -> Notice:
        if self.problem:
            return Notice("{name}: {why}", name=self.name, why=self.problem)
        return Notice.lines(Notice.sentences(self._line(each), each.warning) for each in self.calendars)

    def _line(self, calendar: CalendarReport) -> Notice:
        return Notice.plural(
            "{name} ({host}, {access}): {n} event in the next {days} days.",
            "{name} ({host}, {access}): {n} events in the next {days} days.",
            calendar.events,
            name=calendar.name,
            host=self.host,
            access=Notice("writable") if calendar.writable else Notice("read-only"),
            days=DAYS_TRIED,
        )


@dataclass
class CalendarSetup:
    _config: ConfigSource
    _worker: IcalWorker
    _clock: Clock

    async def try_all(self) -> list[AccountReport]:
        config = self._config.current
        return await asyncio.gather(*(self.try_account(each, config) for each in accounts_in(config)))

    def new_name(self, name: str) -> str:
        """Return the name as the settings spell it, or raise `UsageError` if a new account cannot have it."""
        if not re.fullmatch(r"\w[\w-]{0,63}", name := name.strip().lower()):
            raise UsageError(Notice("A calendar's name has only letters, digits, - and _."))
        if name in self._config.current.settings.calendars:
            raise UsageError(Notice("There is a calendar {name} already. Remove it first.", name=name))
        return name

    async def add(
        self, name: str, url: str, username: str | None = None, password: str = "", email: str | None = None
    ) -> AccountReport:
        """Try a feed or a CalDAV account, and save it. Raises `YabbyError` if it does not work."""
        name, url = self.new_name(name), url.strip()
        fields, secrets = {"url": url, "username": username, "email": email, "password": password}, {}
        for key in ("url", "password"):
            is_secret = key == "password" or not username or re.search(r"[?@]|\.ics$", url)
            if (value := fields[key]) and is_secret:
                secrets[variable := self._free_variable(name, key)] = value
                fields[key] = f"${{{variable}}}"
        return await self._try_and_save(name, {key: value for key, value in fields.items() if value}, secrets)

    async def add_google(self, address: str, login: GoogleLogin) -> AccountReport:
        """Try a Google account, and save it in place of any earlier one."""
        tables = self._config.current.settings.calendars
        unused = (name for n in count(1) if (name := "google" if n == 1 else f"google{n}") not in tables)
        name = next((name for name, table in tables.items() if table.google), None) or next(unused)
        return await self._try_and_save(name, {"google": True, "username": address}, login.variables)

    def remove(self, name: str) -> None:
        """Take an account out of the settings, with the secrets that were saved for it alone."""
        config, name = self._config, name.strip().lower()
        if not (table := (before := config.current).settings.calendars.get(name)):
            raise UsageError(Notice("There is no calendar {name}. `yabby calendars list` shows them.", name=repr(name)))
        remove_table(config.home.config, "calendars", name)
        config.refresh()
        unused = [x.upper() for x in before.variables - config.current.variables if x.upper().startswith("CALENDAR_")]
        if table.google and not any(each.google for each in config.current.settings.calendars.values()):
            unused += GoogleLogin.saved_in(before.saved).variables
        for variable in before.saved.keys() & unused:
            save_env(config.home.env, variable, None)

    def _free_variable(self, name: str, key: str) -> str:
        """Name a variable for a secret. Two accounts' names can come to the same letters, as Chinese ones do."""
        stem = "_".join(["CALENDAR", *re.findall(r"[A-Z0-9]+", name.upper())])
        taken = {*self._config.current.saved, *self._config.environment}
        return next(each for n in count(1) if (each := f"{stem}{f'_{n}' if n > 1 else ''}_{key.upper()}") not in taken)

    async def _try_and_save(self, name: str, fields: Mapping[str, object], secrets: dict[str, str]) -> AccountReport:
        source, table = self._config, ("calendars", name)
        text = with_table(source.home.config, table, fields)
        trial = loader.load(source.home, {**source.environment, **secrets}, text)
        trial = replace(trial, saved=trial.saved | secrets)
        report = await self.try_account(next(each for each in accounts_in(trial) if each.name == name), trial)
        if report.problem:
            raise YabbyError(Notice("Nothing was saved. {reason}", reason=report.problem))
        for variable, value in secrets.items():
            save_env(source.home.env, variable, value)
        save_table(source.home.config, table, fields, source.check)
        source.refresh()
        return report

    async def try_account(self, account: CalendarAccount, config: Config) -> AccountReport:
        """Read each of the account's calendars. The account has a problem if none of them can be read."""
        span = TimeSpan(start=(now := self._clock.now()), end=now + timedelta(days=DAYS_TRIED))
        reports, failures = [], []
        source = CalendarSource(account, self._worker, config.timezone)
        try:
            calendars = await source.calendars()
        except CalendarError as error:
            return AccountReport(account.name, account.host, problem=config.secrets.mask(Notice.of(error)))
        for each in calendars:
            try:
                agenda = await source.agenda(each, span)
                events, warning = len(agenda.events), next(iter(agenda.problems), None)
            except CalendarError as error:
                failures.append(warning := config.secrets.mask(Notice.of(error)))
                events = 0
            reports.append(CalendarReport(each.name, each.is_writable, events, warning))
        if len(failures) == len(calendars):
            return AccountReport(account.name, account.host, problem=failures[0])
        return AccountReport(account.name, account.host, reports)
