"""`yabby calendars`: adds, tries and removes calendars."""

import getpass
import sys
from typing import Annotated, Any

from yabby.core.errors import UsageError
from yabby.core.notices import Notice
from yabby.features.calendar.setup import AccountReport, CalendarSetup
from yabby.ui.terminal.command import Json, argument, command, option
from yabby.ui.terminal.output import print_result, translated, warn

CalendarName = Annotated[str, argument("NAME", "Your name for it, such as home.")]


@command("calendars list")
async def list_calendars(setup: CalendarSetup, as_json: Json = False) -> int:
    """Try each calendar, and say what it holds."""
    reports = await setup.try_all()
    if as_json or reports:
        print_result(as_json, list(map(_as_json, reports)), Notice.lines(each.in_words for each in reports))
    if not reports:
        warn(Notice("There are no calendars. `yabby calendars add NAME` adds one."))
    return int(any(each.problem for each in reports))


@command("calendars add")
async def add_calendar(
    setup: CalendarSetup,
    name: CalendarName,
    url: Annotated[
        str | None, argument("[URL]", "An ICS feed, or a CalDAV server. Leave a secret one out, and it is asked for.")
    ] = None,
    username: Annotated[
        str | None, option("--username -u", "NAME", "For CalDAV. The password is asked for, or read from stdin.")
    ] = None,
    email: Annotated[str | None, option("--email", "ADDRESS", "Your own address in invitations.")] = None,
    as_json: Json = False,
) -> None:
    """Try a calendar, and add it to the settings."""
    name = setup.new_name(name)
    if not (url := url or _ask(Notice("The calendar's address: "))):
        raise UsageError(Notice("Nothing was saved: the calendar's address is needed."))
    password = _ask(Notice("The password: ")) if username else ""
    print_added(await setup.add(name, url, username, password, email), as_json)


@command("calendars remove", "rm")
def remove_calendar(setup: CalendarSetup, name: CalendarName, as_json: Json = False) -> None:
    """Take a calendar and its secrets out of the settings. Its events stay where they are."""
    setup.remove(name)
    print_result(as_json, {"name": name.lower()}, Notice("Removed {name}.", name=name.lower()))


def print_added(report: AccountReport, as_json: bool = False) -> None:
    print_result(as_json, _as_json(report), report.in_words)
    warn(Notice("Added the calendar {name}.", name=report.name))
    if sum(each.writable for each in report.calendars) > 1:
        template = "To choose where new events go, run: yabby config set calendars.{name}.default TITLE"
        warn(Notice(template, name=report.name))


def _ask(question: str) -> str:
    answer = getpass.getpass(translated(question)) if sys.stdin.isatty() else sys.stdin.readline()
    return answer.lstrip("\ufeff").strip()


def _as_json(report: AccountReport) -> dict[str, Any]:
    fields = {"name": report.name, "host": report.host, "ready": not report.problem, "reason": report.problem}
    return {**fields, "calendars": list(map(vars, report.calendars))}
