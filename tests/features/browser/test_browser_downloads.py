"""A download gives the file, or an error that says what came."""

import pytest

from support.agent_browser import AgentBrowser
from support.servers.loopback_server import RawResponse
from support.servers.sites import redirect
from yabby.core.events import Outcome, ToolFinished
from yabby.features.browser.session import BrowserHooks

APP = """<title>Notebook</title><a href=/private download=note.txt>Private</a><a href=/gone download>Gone</a>
<a href=/first>First</a><a href=/second>Second</a><button>Select</button>"""


def attached(text):
    return RawResponse(text.encode(), 200, {"Content-Disposition": f'attachment; filename="{text}.txt"'})


@pytest.fixture
def site(sites):
    [site] = sites(1)
    site.pages = {
        **dict.fromkeys(("/", "/tree/note.txt"), APP),
        "/private": redirect("/login"),
        "/login": "<title>Sign in</title>",
        "/gone": RawResponse(b"No such file", 404, {"Content-Type": "text/plain"}),
        "/plain": RawResponse(b"the note", 200, {"Content-Type": "text/plain"}),
        "/first": attached("first"),
        "/second": attached("second"),
    }
    return site


@pytest.fixture
def agent_browser(home, site, monkeypatch):
    monkeypatch.setattr("yabby.features.browser.downloads.SECONDS_TO_BEGIN", 1.5)
    (agent_browser := AgentBrowser(home, site)).grant(site)
    return agent_browser


async def test_an_apps_own_page_is_not_saved_as_the_file(home, site, agent_browser):
    result = await agent_browser.do("download", url=f"{site.url}/tree/note.txt", path="note.txt")
    assert "gave the web page “Notebook”, not a file" in result
    assert home.events(ToolFinished)[-1].outcome is Outcome.ERROR
    assert home.text("note.txt") is None


@pytest.mark.slow
async def test_whatever_comes_in_the_files_place_is_an_error_and_replaces_nothing(home, site, agent_browser):
    home.put("note.txt", "as it was")
    await agent_browser.visit(site.url)
    for name, arguments, said in [
        (None, {}, "web page “Notebook”"),
        ("Private", {}, "web page “Sign in”"),
        ("Gone", {}, "failed"),
        ("Select", {}, "Nothing was downloaded"),
        (None, {"url": f"{site.url}/gone"}, "HTTP 404"),
    ]:
        assert said in await agent_browser.do("download", name, path="note.txt", **arguments)
        assert home.events(ToolFinished)[-1].outcome is Outcome.ERROR
        assert home.text("note.txt") == "as it was"


@pytest.mark.slow
async def test_a_shown_file_and_a_page_that_is_asked_for_as_html_are_saved(home, site, agent_browser):
    await agent_browser.do("download", url=f"{site.url}/plain", path="note.txt")
    assert home.text("note.txt") == "the note"
    assert "HTML of the page" in await agent_browser.do("download", url=site.url, path="page.html")
    assert "Notebook" in home.text("page.html")


@pytest.mark.slow
async def test_an_earlier_download_does_not_take_the_path_of_this_one(home, site, agent_browser):
    await agent_browser.visit(site.url)
    [tab] = home.session.services[BrowserHooks].browser.tabs
    async with tab.page.expect_download():
        await tab.page.click("text=First")  # as a page's own timer would
    await agent_browser.do("download", "Second", path="wanted.txt")
    assert home.text("wanted.txt") == "second"
    assert home.text("downloads/first.txt") == "first"
