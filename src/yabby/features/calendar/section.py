"""`CalendarSettings`: asks for a calendar's address or password, and tries one that the `settings` tool changes."""

from dataclasses import dataclass
from itertools import count

from yabby.config.schema import CalendarTable
from yabby.config.sections import SecretWanted, SettingEdits, SettingsDraft, SettingsSection
from yabby.config.setting_keys import KeyPath
from yabby.config.source import ConfigSource
from yabby.core.errors import UsageError, YabbyError
from yabby.core.notices import Notice
from yabby.features.calendar.servers.account import CalendarAccount, accounts_in
from yabby.features.calendar.setup import CalendarSetup

_WHERE_THE_ADDRESS_IS = Notice(
    "Google calls it “Secret address in iCal format”. In iCloud and Outlook, it is the link of a published calendar."
)


@dataclass
class CalendarSettings(SettingsSection):
    _config: ConfigSource
    _setup: CalendarSetup

    def rewrite(self, path: KeyPath, value: object) -> tuple[KeyPath, object]:
        """Take an address by itself, and put in a name where a model has left it out."""
        if path[:1] not in (("calendars",), ("calendar",)):
            return path, value
        if len(path) <= 2 and isinstance(value, str):
            value = {"url": value}
        if not path[1:] and (value is None or _is_one_calendar(value)):
            names = (f"calendar{n if n > 1 else ''}" for n in count(1))
            return ("calendars", next(x for x in names if x not in self._config.current.settings.calendars)), value
        return ("calendars", *path[1:]), value

    def complete(self, edits: SettingEdits) -> None:
        for name in edits.names_in("calendars"):
            old, table = self._config.current.settings.calendars.get(name), ("calendars", name)
            if edits.get((*table, "google")) and not (old and old.google):
                template = "Google's sign-in needs `yabby google login --calendar` on yabby's computer. {advice}"
                advice = Notice("To only read it, add it without any keys, and yabby asks for its address.")
                raise UsageError(Notice(template, advice=advice))
            if edits.get((*table, "url"), old or "ask") == "ask":
                what = Notice("the address of the calendar {name}", name=name)
                edits[(*table, "url")] = SecretWanted(what, [_WHERE_THE_ADDRESS_IS])
            if (username := edits.get((*table, "username"))) and not (old and (old.password or old.google)):
                what = Notice("the password of {address}", address=username)
                edits.setdefault((*table, "password"), SecretWanted(what))

    async def check(self, draft: SettingsDraft) -> list[Notice]:
        """Name the host where the card cannot show the address, since that is a secret."""
        hidden = [x for x in _changed(draft) if "${" in str(draft.edits.get(("calendars", x.name, "url")))]
        return [Notice("the calendar {name} is at {host}", name=each.name, host=each.host) for each in hidden]

    async def try_out(self, draft: SettingsDraft) -> list[Notice]:
        lines = []
        for account in _changed(draft):
            if (report := await self._setup.try_account(account, draft.after)).problem:
                raise YabbyError(report.problem)
            lines.append(report.in_words)
        return lines


def _is_one_calendar(value: object) -> bool:
    return isinstance(value, dict) and value.keys() <= CalendarTable.model_fields.keys()


def _changed(draft: SettingsDraft) -> list[CalendarAccount]:
    old, new = draft.before.settings.calendars, draft.after.settings.calendars
    return [each for each in accounts_in(draft.after) if new[each.name] != old.get(each.name)]
