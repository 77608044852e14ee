"""Fixtures and helpers for the tests of the `calendar` tool."""

import json
import re
import signal

import pytest

from support.servers.calendar_servers import Radicale, vcalendar
from support.servers.loopback_server import RawResponse
from yabby.features.calendar.ical import worker


class _WorkerInProcess:
    def __init__(self, _module):
        pass

    async def ask(self, request, _idle_seconds):
        return worker.answer(json.loads(json.dumps(request)))

    async def close(self):
        signal.signal(signal.SIGPROF, signal.SIG_DFL)


@pytest.fixture
def ical_in_process(monkeypatch):
    """Saves the start of the iCalendar worker's process. The tests of the commands start the real one."""
    monkeypatch.setattr("yabby.features.calendar.ical.client.Worker", _WorkerInProcess)


@pytest.fixture
def radicale(home, serve, tmp_path, ical_in_process):
    """A Radicale that `home` has as its calendar "dav"."""
    radicale = serve(Radicale(tmp_path / "radicale"))
    home.configure(more=radicale.table())
    return radicale


def publish(site, *parts, name="feed"):
    """Serve a feed from a loopback site, and return its table of settings."""
    site.pages[f"/private-7731/{name}.ics"] = RawResponse(vcalendar(*parts).encode())
    return f'[calendars.{name}]\nurl = "{site.url}/private-7731/{name}.ics"\n'


async def listed(home, start="2027-03-01", end="2027-04-30", **more):
    """Return the time and the title of each event that the tool lists."""
    lines = (await home.use("calendar", action="list", start=start, end=end, **more)).splitlines()
    return [" ".join(each.split(" · ")[:2]) for each in lines if not each.startswith("[")]


async def id_on(home, day, title=""):
    [found] = re.findall(r" id (\S+)$", await home.use("calendar", action="list", start=day, query=title), re.M)
    return found
