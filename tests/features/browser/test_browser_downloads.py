"""A download gives the file, or an error that says what came."""

import pytest

from support.agent_browser import AgentBrowser, paths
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


SHOWN_FILES = {
    "prices.txt": ("潮汐,3\r\n".encode("gbk"), {"Content-Type": "text/plain; charset=gbk"}),
    "data.json": (b'{"a":  1}', {"Content-Type": "application/json", "Content-Disposition": "inline"}),
    "feed.xml": (b"<feed/>", {"Content-Type": "text/xml"}),
    "run.py": (
        b"if a:\n\tb\n",
        {"Content-Type": "text/plain", "Content-Security-Policy": "default-src 'none'; sandbox"},
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("is_granted", "target"), [(True, "_self"), (True, "_blank"), (False, "_self")])
async def test_a_link_to_a_file_that_would_be_shown_is_saved_byte_for_byte(home, site, is_granted, target):
    site.pages = {f"/{name}": RawResponse(data, 200, headers) for name, (data, headers) in SHOWN_FILES.items()}
    site.pages["/"] = " ".join(f"<a href=/{name} target={target}>{name}</a>" for name in SHOWN_FILES)
    agent_browser = AgentBrowser(home, site)
    if is_granted:
        agent_browser.grant(site)
    await agent_browser.visit(site.url)
    for name, (data, _) in SHOWN_FILES.items():
        assert f"Saved downloads/{name}" in await agent_browser.do("download", name)
        assert (home.workspace / "downloads" / name).read_bytes() == data
    assert paths(site) == ["/", *(f"/{name}" for name in SHOWN_FILES)]


@pytest.mark.slow
async def test_a_file_that_is_shown_already_is_saved_too(home, site, agent_browser):
    for name, (data, headers) in SHOWN_FILES.items():
        site.pages[f"/{name}"] = RawResponse(data, 200, headers)
        await agent_browser.visit(f"{site.url}/{name}")
        assert "Saved" in await agent_browser.do("download", path=name)
        assert (home.workspace / name).read_bytes() == data
