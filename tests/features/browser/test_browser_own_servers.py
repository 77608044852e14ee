"""The browser on a server that the agent has started, and the owner's browser on the link to it."""

import re

import pytest

from support.agent_browser import AgentBrowser, paths
from support.own_servers import start_server
from support.skips import first_by_default, require_sandbox

PAGE = """<h1>Tides</h1><img src="{site}/picture"><button onclick="remove_it()">Delete</button><p id=said></p>
<script>
async function remove_it() {{ said.textContent = await (await fetch("/page.txt")).text() }}
fetch("{site}/fetch").catch(() => {{}}); new WebSocket("{site}/socket".replace("http", "ws"))
</script>"""


@pytest.mark.parametrize("kind", first_by_default("bubblewrap", "landlock"))
async def test_the_agent_tries_its_own_page_with_no_card_and_the_page_reaches_nothing_else(home, sites, kind):
    require_sandbox(kind)
    home.sandbox, (listed, unlisted) = kind, sites(2)
    agent_browser = AgentBrowser(home, listed)
    home.put("index.html", PAGE.format(site=listed.url))
    home.put("page.txt", "PELICAN")
    port, _ = await start_server(home)

    page = await agent_browser.do("open", url=f"http://localhost:{port}/")
    assert "Tides" in page
    assert "has no network" in page
    assert "PELICAN" in await agent_browser.do("click", "Delete")
    assert "private address" in await agent_browser.do("open", url=unlisted.url)
    assert paths(listed) == []
    assert paths(unlisted) == []
    assert "use the browser, or curl" in await home.use("web_fetch", url=f"http://localhost:{port}/")


@pytest.mark.slow
async def test_the_owners_link_gets_nothing_of_the_web_apps_login(gateway_home, owner_browser):
    require_sandbox()
    page = await owner_browser.open()
    gateway_home.put("index.html", "<h1>Tides</h1>")
    _, result = await start_server(gateway_home)
    cookies = await page.context.cookies(page.url)
    assert cookies

    response = await page.goto(re.search(r"http://\w+\.localhost:\d+/", result)[0])
    assert await page.inner_text("h1") == "Tides"
    assert "cookie" not in await response.request.all_headers()
    assert await page.evaluate("localStorage.length") == 0
