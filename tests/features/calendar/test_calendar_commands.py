"""`yabby calendars` and `yabby google login --calendar`."""

import subprocess
from contextlib import contextmanager

import httpx2
import pytest

from support.calendars import id_on, listed, publish
from support.homes import YABBY
from support.servers.calendar_servers import PASSWORD, USER, FakeGoogleCalendar, Radicale, vevent
from support.servers.google_apis import CLIENT, REFRESH, SECRET
from support.tool_calls import approve_call
from yabby.core.errors import YabbyError
from yabby.features.calendar.servers.google import GoogleLogin
from yabby.features.calendar.setup import CalendarSetup

DAILY = vevent("Walk", "DTSTART:20200101T010000Z", "RRULE:FREQ=DAILY")


def env_of(home):
    return (home.root / ".env").read_text() if (home.root / ".env").exists() else ""


@pytest.mark.slow
def test_a_feed_is_tried_and_its_address_is_kept_secret(cli_home, sites):
    [site] = sites(1)
    publish(site, DAILY)
    added = cli_home.run("calendars", "add", "家庭", stdin=f"{site.url}/private-7731/feed.ics\r\n".encode())
    assert added.stdout == "家庭 (127.0.0.1, read-only): 30 events in the next 30 days.\n"
    assert "private-7731" in env_of(cli_home)
    assert "private-7731" not in (cli_home.root / "config.toml").read_text() + cli_home.everything_stored()
    assert cli_home.run("calendars", "remove", "家庭").returncode == 0
    assert env_of(cli_home) == ""
    assert cli_home.json("calendars", "list") == []


@pytest.mark.slow
def test_a_caldav_account_is_added_and_listed(cli_home, serve, tmp_path):
    radicale = serve(Radicale(tmp_path / "radicale"))
    radicale.make_calendar("work", "Work")
    add = ("calendars", "add", "dav", radicale.url, "--username", USER)
    wrong = cli_home.run(*add, stdin=b"wrong\n")
    assert wrong.returncode == 1
    assert "Nothing was saved. 127.0.0.1 refused the name or the password." in wrong.stderr
    assert "calendars.dav.default" in cli_home.run(*add, stdin=PASSWORD.encode()).stderr
    assert cli_home.run(*add).returncode == 2
    [account] = cli_home.json("calendars", "list")
    assert [(x["name"], x["writable"]) for x in account["calendars"]] == [("dav/Home", True), ("dav/Work", True)]
    radicale.before = lambda _: (503, {}, b"")
    down = cli_home.run("calendars", "list")
    assert (down.returncode, down.stdout) == (1, "dav: 127.0.0.1 answered with HTTP 503.\n")


async def test_a_feed_that_is_added_is_read_at_once_by_the_real_worker(home, sites):
    [site] = sites(1)
    publish(site, DAILY)
    await home.app.services[CalendarSetup].add("walks", f"{site.url}/private-7731/feed.ics")
    assert await listed(home, "2027-03-02", "2027-03-02") == ["Tue 2027-03-02 09:00 Walk"]


async def test_only_an_account_that_works_is_saved_whichever_of_its_addresses_is_given(home, radicale):
    setup, settings = home.app.services[CalendarSetup], (home.root / "config.toml").read_text()
    for url, username, password, reason in (
        (radicale.url, USER, "wrong", "refused the name or the password"),
        (f"{radicale.url}/{USER}/home/", None, "", "wants a username"),
        ("https://127.0.0.1:private-7731/x.ics", None, "", "must be an address"),
        (radicale.url.replace("http", "webcal") + "/private-7731", None, "", "could not be reached"),
    ):
        with pytest.raises(YabbyError, match=reason) as failure:
            await setup.add("new", url, username, password)
        assert "private-7731" not in str(failure.value)
    assert (home.root / "config.toml").read_text() == settings
    assert env_of(home) == ""

    radicale.make_calendar("work", "Work")
    for name, path, count in (("服务器", "", 2), ("用户", f"/{USER}", 2), ("工作", f"/{USER}/work", 1)):
        assert len((await setup.add(name, radicale.url + path, USER, PASSWORD)).calendars) == count
    setup.remove("用户")
    assert [each.problem for each in await setup.try_all()] == [None] * 3
    assert env_of(home).count(PASSWORD) == 2


async def test_a_feed_whose_secret_is_gone_fails_alone(home, radicale):
    home.configure(more=radicale.table() + '[calendars.feed]\nurl = "${CALENDAR_FEED_URL}"')
    assert "feed: Its address is missing" in await home.use("calendar")


@pytest.fixture
def google(serve, tmp_path):
    return serve(FakeGoogleCalendar(tmp_path / "google"))


@pytest.mark.usefixtures("ical_in_process")
async def test_google_calendar_is_read_and_written_until_the_sign_in_is_revoked(home, google):
    (home.root / ".env").write_text(f"GOOGLE_CALENDAR_BASE_URL={google.url}\n")
    await home.app.services[CalendarSetup].add_google(USER, GoogleLogin(CLIENT, SECRET, REFRESH, google.url))
    await home.use("calendar", action="add", title="Gym", start="2027-03-02T18:00")
    assert await listed(home) == ["Tue 2027-03-02 18:00-19:00 Gym"]
    await approve_call(home, "calendar", action="delete", id=await id_on(home, "2027-03-02"))
    assert google.texts() == []
    google.is_revoked = True
    assert "yabby google login --calendar" in await home.use("calendar")
    assert REFRESH not in home.everything_stored()


@contextmanager
def signing_in(cli_home, google):
    """Start the sign-in. Yield its process, and the address to which Google then sends the browser."""
    (cli_home.root / ".env").write_text(f"GOOGLE_CALENDAR_BASE_URL={google.url}\n")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [YABBY, "google", "login", "--calendar"], env=cli_home.environment, text=True, **pipes
    ) as login:
        try:
            print(CLIENT, SECRET, sep="\n", file=login.stdin, flush=True)
            consent = next(each for each in login.stdout if each.startswith(google.url))
            yield login, httpx2.get(consent.strip(), trust_env=False).headers["location"]
        finally:
            login.kill()


@pytest.mark.slow
@pytest.mark.parametrize("is_pasted", [False, True])
def test_signing_in_to_google_adds_its_calendar(cli_home, google, is_pasted):
    with signing_in(cli_home, google) as (login, callback):
        httpx2.get(callback.replace("state=", "code=forged&x="), trust_env=False)
        if is_pasted:
            print("half an address", callback, sep="\n", file=login.stdin, flush=True)
        else:
            assert "close this page" in httpx2.get(callback, trust_env=False).text
        assert login.wait(60) == 0, login.stderr.read()
    assert [(each["name"], each["ready"]) for each in cli_home.json("calendars", "list")] == [("google", True)]
    cli_home.run("calendars", "remove", "google")
    assert REFRESH not in env_of(cli_home)


@pytest.mark.slow
def test_a_sign_in_that_leaves_the_calendar_out_saves_nothing(cli_home, google):
    google.granted = "openid email"
    with signing_in(cli_home, google) as (login, callback):
        httpx2.get(callback, trust_env=False)
        assert login.wait(60) == 1
        assert "access to the calendar was not allowed" in login.stderr.read()
    assert REFRESH not in env_of(cli_home)
